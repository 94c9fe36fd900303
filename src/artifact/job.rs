//! Jobs, and what is stored about each: its last run, that it is due, and that it failed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::line::View;
use super::{Error, Key};
use crate::domain::Digest;

/// What was read: the digest of each artifact or listing, or `None` if nothing was there.
pub(super) type Reads = BTreeMap<Key, Option<Digest>>;

/// One producer's work on one subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// The producer's name.
    pub producer: Arc<str>,
    /// The artifact that it runs for, or the listing if it runs for all of a kind.
    pub subject: Key,
}

impl Job {
    pub(super) fn path(&self, folder: &str) -> String {
        [folder, "/", &self.producer, "/", self.subject.as_str()].concat()
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject.is_listing() {
            true => write!(f, "{} on every {}", self.producer, self.subject.kind()),
            false => write!(f, "{} on {}", self.producer, self.subject),
        }
    }
}

/// What a producer runs for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Wiring {
    pub(super) kind: String,
    pub(super) each: bool,
    pub(super) revision: u32,
}

impl Wiring {
    /// The subject of the job that an artifact belongs to, if it belongs to one.
    pub(super) fn subject_for(&self, key: &Key) -> Option<Key> {
        (key.kind() == self.kind).then(|| if self.each { key.clone() } else { Key::listing(&self.kind) })
    }
}

/// A job's last success.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) revision: u32,
    /// The job runs again when one of these no longer holds.
    pub(super) watches: Reads,
    /// What it derived, and withdraws once it no longer does.
    pub(super) owns: BTreeSet<Key>,
    /// What else it wrote.
    pub(super) updated: BTreeSet<Key>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Due {
    pub(super) job: Job,
    /// How many reactions led here from a change outside.
    pub(super) depth: u32,
}

/// A job whose last try did not succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The job.
    pub job: Job,
    /// What went wrong.
    pub error: String,
    /// How many tries in a row have failed. Those that a budget, a rate limit or a refused account cut off don't count.
    pub count: u32,
    /// Whether it ended a cycle, and so waits for a change and not for its turn.
    pub parked: bool,
    pub(super) turn: u64,
    pub(super) depth: u32,
    pub(super) watches: BTreeSet<Key>,
}

impl Failure {
    /// Whether it has waited for long enough: 1, 2, 4, 8 and then 16 turns.
    pub(super) fn is_ripe(&self, turn: u64) -> bool {
        !self.parked && turn >= self.turn + (1 << self.count.saturating_sub(1).min(4))
    }
}

impl View<'_> {
    /// The jobs that these artifacts are the subject of, or that have read them or listed their kind.
    pub(super) async fn readers(&self, keys: &[Key]) -> Result<BTreeSet<Job>, Error> {
        let (mut jobs, mut watched) = (BTreeSet::new(), BTreeSet::new());
        for key in keys {
            for (producer, wiring) in self.line.producers.iter() {
                jobs.extend(
                    wiring.subject_for(key).map(|subject| Job { producer: producer.clone(), subject }),
                );
            }
            if self.line.kinds.get(key.kind()).is_some_and(|tally| tally.watched) {
                watched.extend([key.clone(), Key::listing(key.kind())]);
            }
        }
        for key in watched {
            let readers = self.all::<Job>(&format!("reader/{}", key.tag())).await?;
            jobs.extend(readers.into_iter().map(Arc::unwrap_or_clone));
        }
        Ok(jobs)
    }
}
