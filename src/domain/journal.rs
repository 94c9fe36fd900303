//! What an agent writes down as it works, so that another attempt can go on from there.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Page, Record, Table, is_default};

/// An entity keeps the journals of this many wakes. The ledger has the gist of older ones.
const WAKES_KEPT: usize = 5;

/// One entry of one run's journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JournalRecord {
    /// Its place among all the entity's entries, from 1.
    pub number: u64,
    /// The wake that wrote it.
    pub wake: u64,
    /// Which of the wake's runs it belongs to.
    pub run: String,
    /// Its place in that run, from 0. An entry whose write was retried can be there twice.
    pub index: usize,
    /// The entry.
    pub entry: Arc<Value>,
    /// On the last entry of a write, where the run then stood.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mark: Option<Arc<Value>>,
}

impl Record for JournalRecord {
    type Key = u64;

    fn key(&self) -> u64 {
        self.number
    }
}

/// Where an entity's journals are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Journals {
    pub(crate) entries: u64,
    /// For each journal that is kept: the last wake that wrote to it, and its first entry.
    pub(crate) kept: Vec<(u64, u64)>,
    /// What a listing shows of a run that has the entity to itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) headline: Value,
}

impl Journals {
    /// Makes room for a wake's entries. The wakes of a standalone run all write to one journal, since it may pause.
    pub(crate) fn open(&mut self, wake: u64, standalone: bool, records: &mut Table<JournalRecord>) {
        match self.kept.last_mut() {
            Some((last, _)) if *last == wake || standalone => *last = wake,
            _ => self.kept.push((wake, self.entries + 1)),
        }
        self.drop_oldest(self.kept.len().saturating_sub(WAKES_KEPT), records);
    }

    /// Drops the journals of the wakes before this one.
    pub(crate) fn prune(&mut self, oldest_wake: u64, records: &mut Table<JournalRecord>) {
        self.drop_oldest(self.kept.partition_point(|(wake, _)| *wake < oldest_wake), records);
    }

    fn drop_oldest(&mut self, journals: usize, records: &mut Table<JournalRecord>) {
        (self.first_of(0)..self.first_of(journals)).for_each(|number| records.remove_unseen(number));
        self.kept.drain(..journals);
    }

    fn first_of(&self, journal: usize) -> u64 {
        self.kept.get(journal).map_or(self.entries + 1, |(_, first)| *first)
    }

    /// The entries of the journal that this wake wrote to, if it is kept.
    pub(crate) fn page(&self, wake: u64) -> Page {
        let at = self.kept.partition_point(|(last, _)| *last < wake).min(self.kept.len().saturating_sub(1));
        Page { first: self.first_of(at), last: self.first_of(at + 1) - 1 }
    }
}
