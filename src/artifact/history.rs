//! Commits: listing, comparing, undoing and dropping them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::job::{Reads, Run};
use super::line::View;
use super::record::{data, digest};
use super::{Context, Error, Field, Job, Key, Record, fields};
use crate::domain::Digest;
use crate::domain::clock::Timestamp;
use crate::domain::text::quote;

/// One atomic step of a context.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Commit {
    /// Its place in its line, from 1.
    pub number: u64,
    /// When it was made, if the context is stored.
    pub at: Option<Timestamp>,
    /// What made it.
    pub cause: Cause,
    /// The context's hash before it.
    pub parent: Digest,
    /// The context's hash after it.
    pub hash: Digest,
    /// The digest of each artifact or listing that a reaction or an update read, or `None` where it found nothing.
    pub reads: BTreeMap<Key, Option<Digest>>,
    /// How many artifacts it changed.
    pub changed: usize,
}

/// What made a commit. It prints on one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Cause {
    /// A patch from outside, with its note.
    Input { note: String },
    /// A job, run by this revision of its producer.
    Reaction { job: Job, revision: u32 },
    /// A rollback to this commit.
    Rollback { to: u64 },
    /// The merge of this branch.
    Merge { branch: String },
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input { note } if note.is_empty() => write!(f, "input"),
            Self::Input { note } => write!(f, "input {}", quote(note, 200)),
            Self::Reaction { job, .. } => write!(f, "{job}"),
            Self::Rollback { to } => write!(f, "rollback to {to}"),
            Self::Merge { branch } => write!(f, "merge of {branch}"),
        }
    }
}

/// What became of one artifact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The commit that made it, or the last of several.
    pub commit: u64,
    /// The artifact.
    pub key: Key,
    /// What it was, unless it was created.
    pub before: Option<Arc<Record>>,
    /// What it became, unless it was removed.
    pub after: Option<Arc<Record>>,
}

impl Change {
    /// The fields that differ.
    pub fn fields(&self) -> Vec<Field> {
        fields::diff("", data(&self.before), data(&self.after))
    }

    pub(super) fn is_real(&self) -> bool {
        digest(&self.before) != digest(&self.after)
    }
}

/// What became of one job's run.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rerun {
    pub(super) job: Job,
    pub(super) before: Option<Arc<Run>>,
    pub(super) after: Option<Arc<Run>>,
}

/// Numbers sort as text.
fn padded(number: u64) -> String {
    format!("{number:020}")
}

pub(super) fn numbered(folder: &str, number: u64) -> String {
    format!("{folder}/{number:020}")
}

impl View<'_> {
    fn check_kept(&self, number: u64) -> Result<(), Error> {
        let kept = self.line.oldest..=self.line.commit;
        if kept.contains(&number) { Ok(()) } else { Err(Error::UnknownCommit(number)) }
    }

    /// What the commits after `from` and up to `to` did, all told.
    pub(super) async fn between(
        &self,
        from: u64,
        to: u64,
    ) -> Result<(BTreeMap<Key, Change>, BTreeMap<Job, Rerun>), Error> {
        self.check_kept(from).and(self.check_kept(to))?;
        let (first, end) = (padded(from + 1), padded(to + 1));
        let range = (first.as_str(), Some(end.as_str()));
        let (mut changes, mut reruns) = (BTreeMap::<Key, Change>::new(), BTreeMap::<Job, Rerun>::new());
        for change in self.scan::<Change>("change", range, usize::MAX).await? {
            let net = changes.entry(change.key.clone()).or_insert_with(|| Change::clone(&change));
            (net.commit, net.after) = (change.commit, change.after.clone());
        }
        for rerun in self.scan::<Rerun>("rerun", range, usize::MAX).await? {
            reruns.entry(rerun.job.clone()).or_insert_with(|| Rerun::clone(&rerun)).after =
                rerun.after.clone();
        }
        Ok((changes, reruns))
    }
}

impl Context {
    /// The last commits that are kept, or the last before the one with this number. The newest comes first.
    pub async fn history(&self, before: Option<u64>, limit: usize) -> Result<Vec<Commit>, Error> {
        let view = self.view().await?;
        let numbers = view.line.oldest + 1..before.unwrap_or(u64::MAX).min(view.line.commit + 1);
        let paths = Vec::from_iter(numbers.rev().take(limit).map(|number| numbered("commit", number)));
        Ok(view.get_many(paths).await?.into_iter().flatten().map(Arc::unwrap_or_clone).collect())
    }

    /// The changes to one artifact that are kept. The newest comes first.
    pub async fn versions(&self, key: &Key) -> Result<Vec<Change>, Error> {
        let view = self.view().await?;
        let paths = (view.line.oldest + 1..=view.line.commit).rev();
        let paths = Vec::from_iter(paths.map(|number| format!("{}/{key}", numbered("change", number))));
        Ok(view.get_many(paths).await?.into_iter().flatten().map(Arc::unwrap_or_clone).collect())
    }

    /// How the artifacts after commit `to` differ from those after commit `from`. Commit 0 is the empty context.
    pub async fn diff(&self, from: u64, to: u64) -> Result<Vec<Change>, Error> {
        let (changes, _) = self.view().await?.between(from.min(to), from.max(to)).await?;
        let turned =
            |it: Change| if from <= to { it } else { Change { before: it.after, after: it.before, ..it } };
        Ok(changes.into_values().filter(Change::is_real).map(turned).collect())
    }

    /// Brings back the artifacts as they were after commit `to`, in a new commit whose number it returns.
    ///
    /// Work that was done by then is not done again. Acts that went out since stay done, and never go out again.
    pub async fn rollback(&self, to: u64) -> Result<u64, Error> {
        loop {
            let mut transaction = self.begin().await?;
            let (changes, reruns) = transaction.between(to, transaction.line.commit).await?;
            let artifacts = BTreeMap::from_iter(changes.into_values().map(|it| (it.key, it.before)));
            let runs = BTreeMap::from_iter(reruns.into_values().map(|it| (it.job, it.before)));
            transaction.restore(artifacts, runs).await?;
            transaction.seal(Cause::Rollback { to }, Reads::new());
            let number = transaction.number();
            if transaction.end().await? {
                return Ok(number);
            }
        }
    }

    /// Drops all but the last `keep` commits. A branch keeps its own, which its merge needs.
    pub async fn prune(&self, keep: u64) -> Result<(), Error> {
        loop {
            let mut transaction = self.begin().await?;
            let line = transaction.line.clone();
            let oldest = line.commit.saturating_sub(keep).min(line.fork.unwrap_or(u64::MAX)).max(line.oldest);
            for folder in ["commit", "change", "rerun", "tape"] {
                transaction.delete_all(folder, Some(&padded(oldest + 1))).await?;
            }
            transaction.next.oldest = oldest;
            if transaction.end().await? {
                return Ok(());
            }
        }
    }
}
