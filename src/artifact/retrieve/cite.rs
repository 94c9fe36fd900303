//! Citations in a text: checking them when it is written, and resolving them when it is shown.

use std::collections::BTreeMap;

use super::index::{Haul, Index};
use super::origin::Document;
use super::{Error, Origin, Passage, Reference, passage};
use crate::artifact::key::tag;
use crate::artifact::{Artifact, Context, Item, Key, Reaction};
use crate::domain::BoxError;
use crate::tool::Fetch;

const OPENING: &str = "[@";

impl Key {
    /// How a text cites it: `[@kind/id]`.
    pub fn citation(&self) -> String {
        format!("{OPENING}{self}]")
    }
}

impl Reaction {
    /// Checks that each citation in `text` names something retrieved, and links `from` to those with `cites`. It
    /// returns their keys, each once. The job runs again if one of them changes, and not if it only moves.
    pub async fn cite(&self, from: &Key, text: &str) -> Result<Vec<Key>, Error> {
        let (_, references) = Finder::of(self)?.resolve(text).await?;
        for Reference { key, .. } in &references {
            let is_written = self.effects().patch.writes.contains_key(key);
            if !is_written && self.read(key).await?.is_none() {
                return Err(Error::Citation(key.to_string()));
            }
            self.link(from, "cites", key)?;
        }
        Ok(references.into_iter().map(|it| it.key).collect())
    }

    /// Gets a page as an [observation](Reaction::observe), and puts its passages, which the producer must declare
    /// that it produces. They are withdrawn with the job's other work, and stay as they are when the page changes.
    pub async fn fetch(&self, fetch: &Fetch, url: &str) -> Result<Vec<Item<Passage>>, BoxError> {
        self.may_write(Passage::KIND)?;
        let origin = Origin::whole_url(fetch, url);
        let pages: Vec<Document> = self.observe(url, async { Ok(origin.read(&[]).await?) }).await?;
        let mut passages = Vec::new();
        for page in pages {
            // Two jobs may see the page differently.
            let mut haul = Haul::new(&tag(&format!("{url}\n{}", page.text))[..12]);
            passages.extend(passage::split(&page, &mut haul)?);
            let patch = haul.into_patch(url)?;
            self.effects().patch.writes.extend(patch.writes);
        }
        Ok(passages)
    }
}

impl Context {
    /// Where a retrieved artifact stands now.
    pub async fn reference(&self, key: &Key) -> Result<Reference, Error> {
        Finder::new(self).find(key.as_str()).await
    }

    /// The text with numbers for its citations, and below it a line for each, such as `[1] spend.csv, row 7`.
    pub async fn footnoted(&self, text: &str) -> Result<String, Error> {
        let (text, references) = Finder::new(self).resolve(text).await?;
        let notes = (1..).zip(&references).map(|(number, it)| format!("\n[{number}] {it}"));
        Ok(if references.is_empty() { text } else { format!("{text}\n{}", String::from_iter(notes)) })
    }
}

struct Finder<'a> {
    context: &'a Context,
    /// The indexes that a reaction has not committed yet.
    written: BTreeMap<Key, Index>,
}

impl<'a> Finder<'a> {
    fn new(context: &'a Context) -> Self {
        Self { context, written: BTreeMap::new() }
    }

    fn of(reaction: &'a Reaction) -> Result<Self, Error> {
        let (effects, mut finder) = (reaction.effects(), Self::new(reaction.context()));
        let from_indexes = effects.patch.writes.range(Key::listing(Index::KIND)..);
        for (key, data) in from_indexes.take_while(|(key, _)| key.kind() == Index::KIND) {
            if let Some(data) = data {
                finder.written.insert(key.clone(), Item::<Index>::parse(key, data)?.value);
            }
        }
        Ok(finder)
    }

    /// The text with its citations numbered from 1, and what those stand for.
    async fn resolve(&self, text: &str) -> Result<(String, Vec<Reference>), Error> {
        let mut parts = text.split(OPENING);
        let mut numbered = parts.next().unwrap_or_default().to_owned();
        let (mut references, mut numbers) = (Vec::new(), BTreeMap::new());
        for part in parts {
            let (names, rest) = part.split_once(']').ok_or_else(|| Error::Citation(part.into()))?;
            for name in names.split(';') {
                let name = name.trim().trim_start_matches('@');
                let number = *numbers.entry(name).or_insert(references.len() + 1);
                if number > references.len() {
                    references.push(self.find(name).await?);
                }
                numbered += &format!("[{number}]");
            }
            numbered += rest;
        }
        Ok((numbered, references))
    }

    async fn find(&self, name: &str) -> Result<Reference, Error> {
        let unknown = || Error::Citation(name.into());
        let key: Key = name.parse().map_err(|_| unknown())?;
        let index = Index::key_for(&key).ok_or_else(unknown)?;
        let found = match self.written.get(&index) {
            Some(written) => written.find(&key),
            None => Index::load(self.context, &index).await?.and_then(|stored| stored.find(&key)),
        };
        found.ok_or_else(unknown)
    }
}
