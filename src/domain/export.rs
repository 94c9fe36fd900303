use serde::{Deserialize, Serialize};

use super::action::{ActionRecord, Tally};
use super::entity::Entity;
use super::goal::Goal;
use super::receipt::{Fault, Trust, Verified, Verifier};
use super::signal::SignalRecord;
use super::wake::WakeRecord;
use super::{Dossier, Id};

/// Everything that is stored about one entity. It serializes with serde, and verifies without the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Export {
    /// The agent's name.
    pub agent: Id,
    /// The entity, with the user's data.
    pub entity: Entity,
    /// Its goals.
    pub goals: Vec<Goal>,
    /// Its signals, oldest first.
    pub signals: Vec<SignalRecord>,
    /// Its audit trail, oldest first.
    pub actions: Vec<ActionRecord>,
    /// Its wakes, oldest first, with their details and receipts.
    pub wakes: Vec<WakeRecord>,
    /// The counts behind its rolling caps.
    pub tallies: Vec<Tally>,
}

impl Export {
    pub(crate) fn new(agent: Id, dossier: Dossier) -> Self {
        // No `..` here, so that a new kind of record does not compile until it is exported.
        let Dossier { entity, goals, signals, actions, wakes, tallies } = dossier;
        let (goals, signals, actions) = (goals.into_vec(), signals.into_vec(), actions.into_vec());
        Self { agent, entity, goals, signals, actions, wakes: wakes.into_vec(), tallies: tallies.into_vec() }
    }

    /// Checks its ledger, and names the first record that was altered, removed or reordered.
    pub fn verify(&self, trust: &Trust) -> Result<Verified, Fault> {
        let mut verifier = Verifier::new(trust, &self.agent, &self.entity);
        verifier.page(&self.wakes, &self.actions, self.entity.finished_wakes())?;
        verifier.finish()
    }
}
