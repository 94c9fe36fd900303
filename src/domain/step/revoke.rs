//! Revoking a link of a delegation.

use std::time::Duration;

use serde_json::json;

use super::{Rule, Setting};
use crate::domain::clock::Moment;
use crate::domain::document::Document;
use crate::domain::entity::Entity;
use crate::domain::mandate::LinkId;
use crate::domain::{Dossier, Error, Need, Policy};

/// How long a revocation outlasts its link, in case the clock is set back.
const MARGIN: Duration = Duration::from_hours(24);

/// Keeps the link's id as a document, and clears away a page of those whose links have expired.
pub(crate) struct Revoke(pub(crate) LinkId);

impl Rule for Revoke {
    type Answer = ();

    fn creates(&self) -> bool {
        true
    }

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::Documents { after: String::new(), before: char::MAX.into() }]
    }

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, setting: Setting<'_>) -> Result<(), Error> {
        let Dossier { entity, documents, .. } = dossier;
        let is_spent = |link: LinkId| link.expires.plus(MARGIN) <= setting.now;
        documents.remove_if(|document| document.key.parse().is_ok_and(is_spent));
        entity.document_writes += 1;
        let body = json!({"at": setting.now}).into();
        documents.put(Document { key: self.0.to_string(), version: entity.document_writes, body });
        Ok(())
    }
}
