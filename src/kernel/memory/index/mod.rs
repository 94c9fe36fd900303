//! An entity's index: a head, and the segments that it names.
//!
//! Every write changes the head, and holds only if nobody else has. So the index and the memories always agree, and
//! a process that has the segments learns from one small read that they are current.

mod cache;
mod segment;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub(super) use self::cache::Cache;
pub(super) use self::segment::{Row, Segment, Unpacked};

use self::segment::ROWS;
use crate::domain::Error;
use crate::store::{Batch, Shelf};

const HEAD: &str = "head";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    /// The latest memory's number.
    pub(super) last: u64,
    pub(super) capacity: Option<usize>,
    /// How many runs have ended.
    pub(super) runs: u64,
    /// Hashes of the latest of those, so that one that is resumed does not count twice.
    pub(super) latest_runs: Vec<i64>,
    pub(super) consolidated: Progress,
    /// Each one's stamp, by its first number.
    segments: Vec<(u64, i64)>,
}

/// How far consolidation has come.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The number of the last memory that it has read.
    pub(super) through: u64,
    /// How many runs must have ended before it tries again.
    pub(super) not_before: u64,
    /// How many replies in a row were of no use.
    pub(super) misfires: u32,
}

/// The index as it was at one moment.
#[derive(Default)]
pub(super) struct Index {
    pub(super) head: Head,
    pub(super) segments: Vec<Arc<Segment>>,
    version: Option<u64>,
}

fn key(first: u64) -> String {
    format!("index/{first:012}")
}

impl Index {
    pub(super) async fn load(shelf: &Shelf, cache: &Cache) -> Result<Self, Error> {
        // What another writer keeps changing stays among these, and so comes with the head that names it.
        let mut wanted = BTreeSet::from([HEAD.to_owned()]);
        let mut held = BTreeMap::new();
        loop {
            let documents = shelf.get_many(&wanted).await?;
            let documents = BTreeMap::from_iter(documents.iter().map(|it| (it.key.as_str(), it)));
            let Some(found) = documents.get(HEAD) else { return Ok(Self::default()) };
            let head: Head = shelf.parse(found)?;
            let mut segments = Vec::with_capacity(head.segments.len());
            for &(first, stamp) in &head.segments {
                let known = held.get(&stamp).cloned().or_else(|| cache.get(shelf.entity(), first, stamp));
                let segment = match known {
                    Some(segment) => segment,
                    None if wanted.insert(key(first)) => continue,
                    None => {
                        let text = documents.get(&*key(first)).and_then(|document| document.body.as_str());
                        let segment = text.and_then(|text| Segment::decode(stamp, text));
                        let segment = Arc::new(segment.ok_or_else(|| damaged(shelf))?);
                        cache.put(shelf.entity(), segment.clone());
                        segment
                    }
                };
                held.insert(stamp, segment.clone());
                segments.push(segment);
            }
            if segments.len() == head.segments.len() {
                return Ok(Self { head, segments, version: Some(found.version) });
            }
        }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.version == other.version
    }

    /// Oldest first.
    pub(super) fn rows(&self) -> impl DoubleEndedIterator<Item = &Row> {
        self.segments.iter().flat_map(|segment| &segment.rows)
    }

    /// Writes the batch with these changes to the index, unless the index has changed since it was loaded.
    pub(super) async fn write(
        mut self,
        changes: BTreeMap<u64, Option<Unpacked>>,
        mut batch: Batch,
        shelf: &Shelf,
        cache: &Cache,
    ) -> Result<bool, Error> {
        let segments = changed(&self.segments, changes);
        let mut before = BTreeMap::from_iter(self.head.segments);
        let new = Vec::from_iter(segments.iter().filter(|it| before.remove(&it.first()) != Some(it.stamp)));
        before.into_keys().for_each(|first| _ = batch.delete(key(first)));
        new.iter().for_each(|segment| _ = batch.put(key(segment.first()), json!(segment.encode())));
        self.head.segments = segments.iter().map(|segment| (segment.first(), segment.stamp)).collect();
        batch.expect(HEAD, self.version).put(HEAD, json!(self.head));
        let written = shelf.write(batch).await?.is_some();
        if written {
            new.into_iter().for_each(|segment| cache.put(shelf.entity(), segment.clone()));
        }
        Ok(written)
    }
}

/// Neighbours that fit in one segment are joined, so that they stay half full however many memories are deleted.
fn changed(segments: &[Arc<Segment>], mut changes: BTreeMap<u64, Option<Unpacked>>) -> Vec<Arc<Segment>> {
    let (mut out, none) = (Vec::<Arc<Segment>>::new(), [Arc::default()]);
    let segments = if segments.is_empty() { &none } else { segments };
    for (at, segment) in segments.iter().enumerate() {
        let later = changes.split_off(&segments.get(at + 1).map_or(u64::MAX, |next| next.first()));
        let own = std::mem::replace(&mut changes, later);
        let pieces = if own.is_empty() {
            vec![segment.clone()]
        } else {
            let mut rows =
                BTreeMap::from_iter(segment.unpack().into_iter().map(|it| (it.0.number, Some(it))));
            rows.extend(own);
            let rows = Vec::from_iter(rows.into_values().flatten());
            rows.chunks(ROWS).map(|rows| Segment::pack(rows).into()).collect()
        };
        for piece in pieces.into_iter().filter(|piece| !piece.rows.is_empty()) {
            match out.last_mut().filter(|last| last.rows.len() + piece.rows.len() <= ROWS) {
                Some(last) => {
                    *last = Segment::pack(&Vec::from_iter(last.unpack().into_iter().chain(piece.unpack())))
                        .into();
                }
                None => out.push(piece),
            }
        }
    }
    out
}

fn damaged(shelf: &Shelf) -> Error {
    Error::Damaged { entity: shelf.entity().to_string(), cause: "the index of its memories".into() }
}
