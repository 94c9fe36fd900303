//! Every change to stored state, as a pure function that a store makes atomic.
//!
//! A step is named for what it does and when: `ClaimActionIfHeld`, `CommitIfHeld`. A store need not tell
//! them apart. It locks the entity, loads what the step [needs](Step::needs), [applies](Step::apply) it
//! and saves what changed.

mod action;
mod begin;
mod commit;
mod control;
mod goals;
mod signal;

use std::any::Any;

pub(crate) use action::{ClaimActionIfHeld, Settle, Verdict};
pub use begin::Begin;
pub(crate) use begin::{BeginIfFree, HandBackIfHeld, RenewIfHeld};
pub(crate) use commit::{CommitIfHeld, MAX_SUMMARY};
pub(crate) use control::{EditProfile, Start, Stop};
pub(crate) use goals::{ChangeGoal, Proposals};
pub(crate) use signal::{Ask, RetryParked};

use super::clock::Timestamp;
use super::entity::Entity;
use super::{Dossier, Error, Id, Need, Policy};

/// The circumstances of a step.
#[derive(Clone, Copy, Debug)]
pub struct Setting<'a> {
    /// The agent's name.
    pub agent: &'a Id,
    /// The agent's policy.
    pub policy: &'a Policy,
    /// The store's time, read once the entity is locked.
    pub now: Timestamp,
}

/// What a step returns. A store passes it on unopened.
pub type Answer = Box<dyn Any + Send>;

/// One change to one entity's records.
pub trait Step: Send + Sync + 'static {
    /// Whether a store creates the entity if it is missing, rather than answer [`Error::UnknownEntity`].
    fn creates(&self) -> bool;

    /// The records that [`apply`](Step::apply) must find in the dossier.
    fn needs(&self, entity: &Entity, policy: &Policy) -> Vec<Need>;

    /// Makes the change. On an error the dossier is as it was. It can be applied again after a rollback.
    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<Answer, Error>;
}

/// A [`Step`] as we write it, with the type of its answer.
pub(crate) trait Rule: Send + Sync + 'static {
    type Answer: Send + 'static;

    fn creates(&self) -> bool {
        false
    }

    fn needs(&self, _entity: &Entity, _policy: &Policy) -> Vec<Need> {
        Vec::new()
    }

    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<Self::Answer, Error>;
}

impl<R: Rule> Step for R {
    fn creates(&self) -> bool {
        Rule::creates(self)
    }

    fn needs(&self, entity: &Entity, policy: &Policy) -> Vec<Need> {
        Rule::needs(self, entity, policy)
    }

    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<Answer, Error> {
        Ok(Box::new(Rule::apply(self, dossier, setting)?))
    }
}
