//! What goes into a verification, and what comes out.

use std::fmt;

use super::{PublicKey, Receipt};
use crate::domain::Digest;

/// What a verifier takes on trust. It never comes from the store that is being checked.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    pub(super) keys: Vec<PublicKey>,
    pub(super) signed_from: u64,
    pub(super) kept_from: Option<u64>,
    pub(super) witnessed: Option<(u64, Digest)>,
}

impl Trust {
    /// Trusts nothing, and checks the chain alone. That finds accidents, but not someone who rewrites it all.
    pub fn chain_only() -> Self {
        Self::default()
    }

    /// Requires every wake to be signed by this key.
    pub fn key(key: PublicKey) -> Self {
        Self::default().or_key(key)
    }

    /// Accepts this key too, as after a rotation.
    pub fn or_key(mut self, key: PublicKey) -> Self {
        self.keys.push(key);
        self
    }

    /// Whether it has a key, and so checks more than the chain.
    pub fn requires_signatures(&self) -> bool {
        !self.keys.is_empty()
    }

    /// Requires signatures only from this wake on, for a key that came later than the entity. The newest
    /// wake must be signed in any case, since it vouches for those before.
    pub fn signed_from(self, wake: u64) -> Self {
        Self { signed_from: wake, ..self }
    }

    /// Requires every wake from this one on to be there, whatever the ledger says of retention. For an agent
    /// that prunes nothing, pass 1.
    pub fn kept_from(self, wake: u64) -> Self {
        Self { kept_from: Some(wake), ..self }
    }

    /// Requires the chain to hold this receipt, which you kept elsewhere, or to go on directly from it.
    /// That shows up a rollback.
    pub fn witnessed(self, receipt: &Receipt) -> Self {
        Self { witnessed: Some((receipt.wake, receipt.hash())), ..self }
    }
}

/// A ledger that holds.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Verified {
    /// How many wakes were checked.
    pub wakes: u64,
    /// The newest receipt. Keep it for [`Trust::witnessed`].
    pub head: Option<Receipt>,
}

/// The first record that does not hold.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Fault {
    /// The wake's number.
    pub wake: u64,
    /// The action's number, if the fault is in one of that wake's actions.
    pub action: Option<u64>,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Problem {
    #[error("was altered")]
    Altered,
    #[error("was removed")]
    Removed,
    #[error("is out of its place")]
    Reordered,
    #[error("was added after the fact")]
    Added,
    #[error("is not signed by a trusted key")]
    Untrusted,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.action.iter().try_for_each(|action| write!(f, "action {action} of "))?;
        write!(f, "wake {} {}", self.wake, self.problem)
    }
}
