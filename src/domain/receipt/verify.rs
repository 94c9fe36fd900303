use std::fmt;

use super::{DetailHashes, PublicKey, Receipt, VERSION, hash_action, hash_wake};
use crate::domain::action::ActionRecord;
use crate::domain::entity::Entity;
use crate::domain::wake::WakeRecord;
use crate::domain::{Digest, Id};

/// What a verifier takes on trust. It never comes from the store that is being checked.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    keys: Vec<PublicKey>,
    signed_from: u64,
    witnessed: Option<(u64, Digest)>,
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

    /// Requires signatures only from this wake on, for a key that came later than the entity.
    pub fn signed_from(self, wake: u64) -> Self {
        Self { signed_from: wake, ..self }
    }

    /// Requires the chain to hold this receipt, which you kept elsewhere. That shows up a rollback.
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

/// Walks a chain from its oldest wake, a page at a time.
pub(crate) struct Verifier<'a> {
    trust: &'a Trust,
    agent: &'a Id,
    entity: &'a Entity,
    head: Option<(Receipt, Digest)>,
}

impl<'a> Verifier<'a> {
    pub(crate) fn new(trust: &'a Trust, agent: &'a Id, entity: &'a Entity) -> Self {
        Self { trust, agent, entity, head: None }
    }

    /// The number of the wake that must come next.
    pub(crate) fn next(&self) -> u64 {
        self.head.as_ref().map_or(self.entity.ledger.oldest_wake, |(receipt, _)| receipt.wake + 1)
    }

    /// Checks the next wakes, which must reach `last`. `actions` holds at least theirs, in the stored order.
    pub(crate) fn page(
        &mut self,
        wakes: &[WakeRecord],
        actions: &[ActionRecord],
        last: u64,
    ) -> Result<(), Fault> {
        let mut rest = actions;
        for record in wakes {
            let wake = self.next();
            let fault = |problem| Fault { wake, action: None, problem };
            if record.number != wake {
                let elsewhere = wakes.iter().any(|other| other.number == wake);
                return Err(fault(if elsewhere { Problem::Reordered } else { Problem::Removed }));
            }
            let (receipt, hash) = self.link(record).map_err(fault)?;
            // The receipt is sound in itself, so it is the one before that no longer is what it was.
            if self.head.as_ref().is_some_and(|(_, head)| receipt.previous != Some(*head)) {
                return Err(Fault { wake: wake - 1, ..fault(Problem::Altered) });
            }
            rest = check_actions(receipt, rest, self.head.is_none())?;
            self.head = Some((receipt.clone(), hash));
        }
        if self.next() <= last {
            return Err(Fault { wake: self.next(), action: None, problem: Problem::Removed });
        }
        match rest.iter().find(|action| action.wake <= last && action.wake >= self.entity.ledger.oldest_wake)
        {
            Some(stray) => {
                Err(Fault { wake: stray.wake, action: Some(stray.number), problem: Problem::Added })
            }
            None => Ok(()),
        }
    }

    fn link<'r>(&self, record: &'r WakeRecord) -> Result<(&'r Receipt, Digest), Problem> {
        let (Some(receipt), Some(detail)) = (&record.receipt, &record.detail) else {
            return Err(Problem::Altered);
        };
        let (body, Trust { keys, signed_from, witnessed }) = (receipt.body(), self.trust);
        let hash = Digest::of_text(&body);
        let is_signed = || receipt.signature.is_some_and(|it| keys.iter().any(|key| key.signed(&body, &it)));
        if (&receipt.agent, &receipt.entity, receipt.wake) != (self.agent, &self.entity.id, record.number) {
            Err(Problem::Reordered)
        } else if (receipt.version, receipt.record, receipt.detail)
            != (VERSION, hash_wake(record), DetailHashes::of(detail))
            || witnessed.is_some_and(|(wake, seen)| wake == record.number && seen != hash)
        {
            Err(Problem::Altered)
        } else if !keys.is_empty() && record.number >= *signed_from && !is_signed() {
            Err(Problem::Untrusted)
        } else {
            Ok((receipt, hash))
        }
    }

    /// Checks that neither end of the chain is missing.
    pub(crate) fn finish(self) -> Result<Verified, Fault> {
        let (ledger, next) = (&self.entity.ledger, self.next());
        let fault = |wake, problem| Err(Fault { wake, action: None, problem });
        let oldest_kept = self.head.as_ref().map_or(1, |(receipt, _)| receipt.oldest_kept);
        if oldest_kept < ledger.oldest_wake {
            fault(oldest_kept, Problem::Removed)
        } else if self.trust.witnessed.is_some_and(|(wake, _)| wake >= next) {
            fault(next, Problem::Removed)
        } else if self.head.as_ref().map(|head| head.1) != ledger.head {
            fault(next.saturating_sub(1), Problem::Altered)
        } else {
            Ok(Verified { wakes: next - ledger.oldest_wake, head: self.head.map(|head| head.0) })
        }
    }
}

/// Checks one wake's rows at the start of `trail`, and returns the rows after them.
fn check_actions<'t>(
    receipt: &Receipt,
    trail: &'t [ActionRecord],
    oldest: bool,
) -> Result<&'t [ActionRecord], Fault> {
    // Before the oldest wake come the rows that retention spared, which no receipt covers any more.
    let spared = trail
        .iter()
        .take_while(|action| oldest && action.wake < receipt.wake && action.number < receipt.first_action);
    let mut rows = trail[spared.count()..].iter();
    for (number, hash) in (receipt.first_action..).zip(&receipt.actions) {
        let problem = match rows.next() {
            Some(row) if row.number == number && hash_action(row) == *hash => continue,
            Some(row) if row.number == number => Problem::Altered,
            Some(row) if row.number < number => Problem::Added,
            _ if trail.iter().any(|row| row.number == number) => Problem::Reordered,
            _ => Problem::Removed,
        };
        return Err(Fault { wake: receipt.wake, action: Some(number), problem });
    }
    Ok(rows.as_slice())
}
