//! Reading and writing documents.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;

use super::Scope;
use crate::domain::document::{Batch, Document, PAGE};
use crate::domain::step::WriteIfUnchanged;
use crate::domain::text::{check_json, check_name, quote};
use crate::domain::wake::Lease;
use crate::domain::{Error, Id, Need, Table};

const MAX_DOCUMENT: usize = 4 << 20;

/// The [documents](Document) of one entity, or of an agent as a whole, whose keys have one prefix.
///
/// An entity's are exported and forgotten with it. A shelf that comes from a wake writes behind that wake's fence,
/// and in a preview writes nothing. A key with its prefix has 512 bytes at most, and a document 4 MiB.
#[derive(Clone, Debug)]
pub struct Shelf {
    scope: Scope,
    entity: Id,
    lease: Option<Lease>,
    prefix: String,
    pretends: bool,
}

impl Scope {
    /// An entity's documents. Writing one creates the entity, and does not start it.
    pub fn shelf(&self, entity: &str) -> Result<Shelf, Error> {
        Ok(Shelf { entity: Id::new(entity)?, ..self.shared_shelf() })
    }

    /// The documents that belong to no one entity.
    pub fn shared_shelf(&self) -> Shelf {
        Shelf {
            scope: self.clone(),
            entity: Id::shared(),
            lease: None,
            prefix: String::new(),
            pretends: false,
        }
    }

    pub(crate) fn shelf_in(&self, lease: &Lease) -> Shelf {
        Shelf { entity: lease.entity.clone(), lease: Some(lease.clone()), ..self.shared_shelf() }
    }
}

impl Shelf {
    /// The part of it whose keys begin with `name` and a slash. Keys are then given and returned without those.
    pub fn within(&self, name: &str) -> Self {
        Self { prefix: format!("{}{name}/", self.prefix), ..self.clone() }
    }

    /// The agent's part of the store.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// Whose documents these are.
    pub fn entity(&self) -> &Id {
        &self.entity
    }

    /// The same shelf, which drops what is written to it if `pretends` is set.
    pub(crate) fn pretending(self, pretends: bool) -> Self {
        Self { pretends, ..self }
    }

    /// The document with this key.
    pub async fn get(&self, key: &str) -> Result<Option<Document>, Error> {
        Ok(self.get_many([key]).await?.pop())
    }

    /// Those with these keys that exist, as they all were at one moment, in the order given.
    pub async fn get_many(&self, keys: impl IntoIterator<Item: AsRef<str>>) -> Result<Vec<Document>, Error> {
        let keys = Vec::from_iter(keys.into_iter().map(|key| self.key(key.as_ref())));
        let found = self.read(keys.iter().cloned().map(Need::Document).collect()).await?;
        Ok(keys.iter().filter_map(|key| found.get(key)).map(|it| self.bare(it)).collect())
    }

    /// The first 256 documents whose keys come after `after`, in the byte order of their keys.
    pub async fn page(&self, after: &str) -> Result<Vec<Document>, Error> {
        let (after, before) = (self.key(after), self.key(&char::MAX.to_string()));
        let found = self.read(vec![Need::Documents { after: after.clone(), before: before.clone() }]).await?;
        Ok(found.between(&after, &before).take(PAGE).map(|it| self.bare(it)).collect())
    }

    /// Every document, page by page.
    pub async fn all(&self) -> Result<Vec<Document>, Error> {
        let mut all = Vec::<Document>::new();
        loop {
            let page = self.page(all.last().map_or("", |last| &last.key)).await?;
            let is_last = page.len() < PAGE;
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
    }

    /// Makes the changes, and returns their version. If a document is not as the batch
    /// [expects](Batch::expect), it makes none and returns `None`.
    pub async fn write(&self, Batch { expected, changes }: Batch) -> Result<Option<u64>, Error> {
        let batch = Batch { expected: self.keyed(expected), changes: self.keyed(changes) };
        for (key, body) in batch.changes.iter().filter_map(|(key, body)| Some((key, body.as_ref()?))) {
            check_name("a document's key", key)?;
            check_json("a document", body, MAX_DOCUMENT)?;
        }
        if self.pretends {
            return Ok(Some(0));
        }
        let expects_nothing = batch.expected.values().all(Option::is_none);
        match self.scope.apply(&self.entity, WriteIfUnchanged { lease: self.lease.clone(), batch }).await {
            Err(Error::UnknownEntity(_)) if self.lease.is_some() => Err(Error::LeaseLost),
            Err(Error::UnknownEntity(_)) => Ok(expects_nothing.then_some(0)),
            written => written,
        }
    }

    /// A document's body as a `T`. If it is not one, the document is damaged.
    pub fn parse<T: DeserializeOwned>(&self, document: &Document) -> Result<T, Error> {
        T::deserialize(&*document.body).map_err(|_| Error::Damaged {
            entity: self.entity.to_string(),
            cause: format!("its document {}", quote(&self.key(&document.key), 200)),
        })
    }

    async fn read(&self, needs: Vec<Need>) -> Result<Table<Document>, Error> {
        match self.scope.store().read(self.scope.agent(), &self.entity, &|_| needs.clone()).await {
            Err(Error::UnknownEntity(_)) => Ok(Table::default()),
            read => Ok(read?.documents),
        }
    }

    fn key(&self, bare: &str) -> String {
        format!("{}{bare}", self.prefix)
    }

    fn keyed<T>(&self, by_bare_key: BTreeMap<String, T>) -> BTreeMap<String, T> {
        by_bare_key.into_iter().map(|(key, it)| (self.key(&key), it)).collect()
    }

    fn bare(&self, Document { key, version, body }: &Document) -> Document {
        Document { key: key[self.prefix.len()..].into(), version: *version, body: body.clone() }
    }
}
