//! Writing an entity's documents.

use super::{Rule, Setting};
use crate::domain::document::{Batch, Document};
use crate::domain::entity::Entity;
use crate::domain::wake::Lease;
use crate::domain::{Dossier, Error, Need, Policy};

/// Makes a batch's changes if what it expects still holds. With a lease it is fenced.
pub(crate) struct WriteIfUnchanged {
    pub(crate) lease: Option<Lease>,
    pub(crate) batch: Batch,
}

impl Rule for WriteIfUnchanged {
    /// The version of what was written, or `None` if something had changed.
    type Answer = Option<u64>;

    fn creates(&self) -> bool {
        self.lease.is_none() && self.batch.changes.values().any(Option::is_some)
    }

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        self.batch.expected.keys().cloned().map(Need::Document).collect()
    }

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, _: Setting<'_>) -> Result<Option<u64>, Error> {
        let (Dossier { entity, documents, .. }, Batch { expected, changes }) = (dossier, &self.batch);
        self.lease.as_ref().map(|lease| entity.held_by(lease)).transpose()?;
        if expected.iter().any(|(key, version)| documents.get(key).map(|it| it.version) != *version) {
            return Ok(None);
        }
        entity.document_writes += 1;
        let version = entity.document_writes;
        for (key, body) in changes.clone() {
            match body {
                Some(body) => documents.put(Document { key, version, body }),
                None => documents.remove_unseen(key),
            }
        }
        Ok(Some(version))
    }
}
