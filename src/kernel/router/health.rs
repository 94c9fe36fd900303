//! Whether a model is out. All the runs of a kernel share this.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::domain::clock::{Moment as _, Timestamp};
use crate::model::Error;

const MOST_DOUBLINGS: u32 = 4;

pub(super) struct Health {
    rest: Duration,
    latest: Mutex<Option<Outage>>,
}

#[derive(Clone, Debug)]
pub(super) struct Outage {
    pub(super) error: Error,
    pub(super) until: Timestamp,
    /// How many rests in a row have begun with no reply between them.
    rests: u32,
}

impl Health {
    pub(super) fn new(rest: Duration) -> Self {
        Self { rest, latest: Mutex::default() }
    }

    /// The latest outage, which may be over.
    pub(super) fn latest(&self) -> Option<Outage> {
        self.lock().clone()
    }

    /// Takes note of an error, and says whether it is an outage.
    pub(super) fn failed(&self, error: &Error, now: Timestamp) -> bool {
        let asked = match error {
            Error::RateLimited { retry_after, .. } => *retry_after,
            Error::Account(_) | Error::Transient(_) | Error::Unfinished(_) => None,
            Error::OverBudget { .. } | Error::Unreserved(_) | Error::BadRequest(_) => return false,
        };
        let mut latest = self.lock();
        // Calls that were under way together fail together, and count once.
        let rests = latest.as_ref().map_or(1, |it| it.rests.saturating_add((it.until <= now).into()).max(1));
        let until = now.plus(asked.unwrap_or(self.rest.saturating_mul(1 << (rests - 1).min(MOST_DOUBLINGS))));
        if latest.as_ref().is_none_or(|it| it.until <= until) {
            *latest = Some(Outage { error: error.clone(), until, rests });
        }
        true
    }

    /// This ends no rest, since the call may have begun before it.
    pub(super) fn replied(&self) {
        self.lock().iter_mut().for_each(|outage| outage.rests = 0);
    }

    fn lock(&self) -> MutexGuard<'_, Option<Outage>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Outage {
    /// An error of its kind with these words, and with what is left of its `Retry-After`.
    pub(super) fn as_error(&self, message: String, now: Timestamp) -> Error {
        match self.error {
            Error::RateLimited { retry_after, .. } => {
                Error::RateLimited { retry_after: retry_after.map(|_| self.until.past(now)), message }
            }
            Error::Account(_) => Error::Account(message),
            _ => Error::Transient(message),
        }
    }
}
