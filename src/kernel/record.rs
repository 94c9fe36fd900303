//! A run as the store has it, which any process can read with no kernel.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Entry, Phase, Receipt, State};
use crate::agent::Journal;
use crate::domain::Error;
use crate::domain::journal::JournalRecord;

/// A stored run, ended or not.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// Its journal.
    pub state: State,
    /// The phase that it is in, or was in when it lost its process. `None` once it has ended.
    pub phase: Option<Phase>,
    /// Its receipt, as it was signed when it ended.
    pub receipt: Option<Receipt>,
}

/// Where a run stood at a write. The entries can't say, since that takes its strategy, tools and key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mark<R> {
    Entered(Phase),
    Ended(R),
}

impl Record {
    /// The runs among an entity's records, in the order of their starts.
    pub(crate) fn all(entity: &str, records: &[JournalRecord]) -> Result<Vec<Self>, Error> {
        let mut seen = BTreeSet::new();
        let names = records.iter().map(|record| &record.run);
        let names = names.filter(|name| !name.starts_with(Journal::OTHER) && seen.insert(*name));
        names.map(|name| Self::of(entity, records, name)).collect()
    }

    fn of(entity: &str, records: &[JournalRecord], run: &str) -> Result<Self, Error> {
        let state = Journal::entries::<Entry>(entity, records, run)?.into();
        let last = records.iter().filter(|record| record.run == run).max_by_key(|record| record.index);
        let mark = last.and_then(|record| record.mark.as_deref()).map(Mark::deserialize).transpose();
        let damaged = |_| Error::Damaged { entity: entity.into(), cause: "the end of its journal".into() };
        Ok(match mark.map_err(damaged)? {
            Some(Mark::Entered(phase)) => Self { state, phase: Some(phase), receipt: None },
            Some(Mark::Ended(receipt)) => Self { state, phase: None, receipt: Some(receipt) },
            None => Self { state, ..Self::default() },
        })
    }
}
