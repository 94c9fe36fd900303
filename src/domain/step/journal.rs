//! Writing to a wake's journal.

use std::sync::Arc;

use serde_json::Value;

use super::{Rule, Setting};
use crate::domain::journal::JournalRecord;
use crate::domain::wake::Lease;
use crate::domain::{Dossier, Error};

/// Adds entries to a run's journal. It is fenced, so two attempts can't both write the same step.
pub(crate) struct AppendIfHeld {
    pub(crate) lease: Lease,
    pub(crate) run: String,
    /// The index of the first entry.
    pub(crate) from: usize,
    pub(crate) entries: Vec<Arc<Value>>,
    pub(crate) mark: Arc<Value>,
    /// Set for a run that has the entity to itself.
    pub(crate) headline: Option<Value>,
}

impl Rule for AppendIfHeld {
    type Answer = ();

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, _: Setting<'_>) -> Result<(), Error> {
        let (Dossier { entity, journal, .. }, wake) = (dossier, self.lease.wake);
        entity.held_by(&self.lease)?;
        let journals = &mut entity.journals;
        // A standalone run's sub-agents write among its entries, and must not start a new journal either.
        journals.open(wake, self.headline.is_some() || !journals.headline.is_null(), journal);
        for (entry, index) in self.entries.iter().zip(self.from..) {
            journals.entries += 1;
            journal.put(JournalRecord {
                number: journals.entries,
                wake,
                run: self.run.clone(),
                index,
                entry: entry.clone(),
                mark: (index + 1 == self.from + self.entries.len()).then(|| self.mark.clone()),
            });
        }
        self.headline.iter().for_each(|headline| journals.headline = headline.clone());
        Ok(())
    }
}
