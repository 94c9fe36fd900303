//! Acting under a delegation.

use std::sync::{MutexGuard, PoisonError};

use super::{Envelope, Error};
use crate::domain;
use crate::domain::action::{Action, ActionRecord, Denial};
use crate::domain::mandate::{LinkId, Mandate, Refused};

impl Envelope {
    /// Whom its actions are taken for, if they are delegated.
    pub fn mandate(&self) -> Option<&Mandate> {
        self.mandate.as_ref()
    }

    /// The same envelope, under this mandate if there is one.
    pub(crate) fn under(&self, mandate: Option<Mandate>) -> Self {
        let mut envelope = self.clone();
        envelope.mandate = mandate.or(envelope.mandate);
        envelope
    }

    /// Refuses a tool if the mandate leaves it out or has ended. A governed one needs no asking: its denial is audited.
    pub(crate) async fn lets_use(&self, tool: &str) -> Result<(), Error> {
        let (scope, Some(mandate)) = (&self.shared.scope, self.mandate()) else { return Ok(()) };
        let denied = |refused: Refused| Error::Denied(Denial::from(refused));
        mandate.covers(scope.agent(), self.entity(), Some(tool)).map_err(denied)?;
        scope.honours(mandate).await.map_err(|error| match error {
            domain::Error::Refused(refused) => denied(refused),
            outage => self.unrecorded(outage),
        })
    }

    /// The links that the action may depend on. One with no mandate may carry out what a delegate asked for.
    pub(super) fn links_behind(&self, action: &Action) -> Vec<LinkId> {
        action.mandate.as_ref().map_or_else(|| self.asked_under().clone(), |it| it.links().collect())
    }

    pub(super) fn note_request(&self, record: &ActionRecord) {
        for link in record.mandate.iter().filter(|_| record.is_request()).flat_map(Mandate::links) {
            let mut links = self.asked_under();
            if !links.contains(&link) {
                links.push(link);
            }
        }
    }

    fn asked_under(&self) -> MutexGuard<'_, Vec<LinkId>> {
        self.shared.asked_under.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
