//! Changes to an entity's memories, which are made all together or not at all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::index::{Index, Unpacked};
use super::record::Stored;
use super::{Kind, Memories, Record, retention};
use crate::domain::Error;
use crate::domain::goal::Author;
use crate::store::Batch;

/// If its [commit](Edit::commit) fails, another writer's has held. Begin again.
pub(super) struct Edit<'a> {
    memories: &'a Memories,
    pub(super) index: Index,
    /// The latest memory's number when it began.
    last: u64,
    changes: BTreeMap<u64, Option<Stored>>,
}

impl<'a> Edit<'a> {
    pub(super) async fn begin(memories: &'a Memories) -> Result<Self, Error> {
        let mut index = memories.index().await?;
        index.head.capacity = memories.memory.capacity.or(index.head.capacity);
        Ok(Self { memories, last: index.head.last, index, changes: BTreeMap::new() })
    }

    /// Those of these memories that exist, as this edit has left them.
    pub(super) async fn get(&self, numbers: &[u64]) -> Result<Vec<Stored>, Error> {
        let (changed, unchanged): (Vec<u64>, Vec<u64>) =
            numbers.iter().partition(|number| self.changes.contains_key(number));
        let mut found = self.memories.read(&unchanged).await?;
        found.extend(changed.iter().filter_map(|number| self.changes.get(number)?.clone()));
        Ok(found)
    }

    pub(super) fn put(&mut self, stored: Stored) {
        self.changes.insert(stored.record.number, Some(stored));
    }

    pub(super) fn remove(&mut self, number: u64) {
        self.changes.insert(number, None);
    }

    /// Adds [drafts](Record::draft), and returns each as it is kept. One that is there already is stated anew.
    pub(super) async fn add(&mut self, drafts: &[Record]) -> Result<Vec<Record>, Error> {
        let prints = Vec::from_iter(drafts.iter().map(Record::fingerprint));
        let sought = BTreeSet::from_iter(&prints);
        let twins = self.index.rows().filter(|row| sought.contains(&row.fingerprint)).map(|row| row.number);
        let twins = Vec::from_iter(twins.chain(self.changes.keys().copied()));
        let twins = self.get(&twins).await?.into_iter().map(|twin| (twin.record.fingerprint(), twin));
        let mut known = BTreeMap::from_iter(twins);

        let (at, run, mut added) = (self.memories.shelf.scope().now(), self.index.head.runs, Vec::new());
        for (draft, print) in drafts.iter().zip(prints) {
            let stored = known.entry(print).or_insert_with(|| {
                self.index.head.last += 1;
                Stored { record: Record { number: self.index.head.last, ..draft.clone() }, run, vector: None }
            });
            let record = &mut stored.record;
            // Old episodes must not bring back what has been put right since, nor a model what a user has, nor
            // a stranger what either has.
            let is_settled = !draft.drawn_from.is_empty()
                || (record.by, draft.by) == (Author::User, Author::Model)
                || (draft.untrusted && !record.untrusted);
            if !(record.is_outdated() && is_settled) {
                (record.at, record.replaced_by, stored.run) = (at, None, run);
                record.by = if draft.by == Author::User { draft.by } else { record.by };
                record.untrusted &= draft.untrusted;
            }
            added.push(stored.record.clone());
            self.put(stored.clone());
        }
        Ok(added)
    }

    /// Lets a model's memory take the place of others. Returns whether it could take that of all.
    pub(super) async fn replace(&mut self, old: &[u64], new: &Record) -> Result<bool, Error> {
        let mut all = true;
        for mut stored in self.get(old).await?.into_iter().filter(|it| it.record.number != new.number) {
            let Record { kind, by, untrusted, .. } = stored.record;
            // A note runs out, and would leave nothing in a fact's place.
            let lasts = new.kind != Kind::Working || kind == Kind::Working;
            // Nor would an untrusted memory, for the runs that are not shown it.
            let lasts = lasts && (untrusted || !new.untrusted);
            if by == Author::User || kind == Kind::Episodic || new.is_outdated() || !lasts {
                all = false;
                continue;
            }
            stored.record.replaced_by = Some(new.number);
            self.put(stored);
        }
        Ok(all)
    }

    /// Drops what is over the bounds, and writes. Returns whether it did.
    pub(super) async fn commit(self) -> Result<bool, Error> {
        let Self { memories, index, last, mut changes } = self;
        let mut rows =
            BTreeMap::from_iter(changes.iter().map(|(number, it)| (*number, it.as_ref().map(Unpacked::of))));
        let unchanged = index.rows().filter(|row| !rows.contains_key(&row.number));
        let all = unchanged.chain(rows.values().flatten().map(|it| &it.0)).collect();
        for number in retention::surplus(all, &index.head, last)? {
            changes.insert(number, None);
            rows.insert(number, None);
        }
        let mut batch = Batch::default();
        for (number, stored) in changes {
            match stored {
                Some(stored) => batch.put(Stored::key(number), json!(stored)),
                None => batch.delete(Stored::key(number)),
            };
        }
        index.write(rows, batch, &memories.shelf, &memories.memory.cache).await
    }
}
