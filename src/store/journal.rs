//! Reading the journals of runs.

use super::Scope;
use crate::domain::journal::JournalRecord;
use crate::domain::{Error, Need};

impl Scope {
    /// The journal that this wake wrote to, oldest entry first. An entity keeps those of its latest five wakes.
    pub async fn journal(&self, entity: &str, wake: u64) -> Result<Vec<JournalRecord>, Error> {
        let records = self.journal_near(entity, wake).await?;
        Ok(if records.iter().any(|record| record.wake == wake) { records } else { Vec::new() })
    }

    /// The numbers of the finished wakes whose journals are kept, oldest first.
    pub async fn wakes_with_journals(&self, entity: &str) -> Result<Vec<u64>, Error> {
        let entity = self.read(entity, |_| Vec::new()).await?.entity;
        let kept = entity.journals.kept.iter().map(|(wake, _)| *wake);
        Ok(kept.filter(|wake| *wake <= entity.finished_wakes()).collect())
    }

    /// That journal, or else the one that the wake would go on with if it were direct.
    pub(crate) async fn journal_near(&self, entity: &str, wake: u64) -> Result<Vec<JournalRecord>, Error> {
        let dossier = self.read(entity, |entity| vec![Need::Journal(entity.journals.page(wake))]).await?;
        Ok(dossier.journal.on(dossier.entity.journals.page(wake)).cloned().collect())
    }
}
