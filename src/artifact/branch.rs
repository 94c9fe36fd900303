//! Branches, and merging them back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::history::{Rerun, numbered};
use super::job::{Reads, Run};
use super::key::check_word;
use super::line::{Line, View, branch_folder, within};
use super::record::{Slot, data};
use super::transaction::Transaction;
use super::{Cause, Commit, Context, Error, Job, Key, Record, fields};
use crate::domain;
use crate::domain::text::one_line;

/// A write on the main line costs a little for each.
const MAX_BRANCHES: usize = 32;

/// A field that both sides of a merge changed. A value is `None` where it is absent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Conflict {
    /// The artifact.
    pub key: Key,
    /// The field, as a JSON pointer. It is empty for the whole artifact.
    pub path: String,
    /// Its value at the fork.
    pub base: Option<Value>,
    /// Its value on the main line.
    pub main: Option<Value>,
    /// Its value on the branch.
    pub branch: Option<Value>,
}

impl Conflict {
    pub(super) fn listed(conflicts: &[Self]) -> String {
        let each = conflicts.iter().map(|it| format!("{} {}", it.key, it.path).trim_end().to_owned());
        one_line(&Vec::from_iter(each).join(", "), 1_000)
    }
}

/// The side of a merge that wins its conflicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The main line.
    Main,
    /// The branch.
    Branch,
}

impl Context {
    /// Makes a branch of the main line, at no cost that grows with it. Neither then sees the other's changes.
    pub async fn branch(&self, name: &str) -> Result<Self, Error> {
        check_word("a branch's name", name)?;
        loop {
            let mut transaction = self.begin_on_main().await?;
            let line = Line { fork: Some(transaction.line.commit), ..transaction.next.clone() };
            if transaction.branches.insert(name.into(), line.into()).is_some() {
                return Err(Error::BranchExists(name.into()));
            }
            if transaction.branches.len() > MAX_BRANCHES {
                return Err(domain::Error::Full { what: "branches", limit: MAX_BRANCHES }.into());
            }
            if transaction.end().await? {
                return Ok(self.on_branch(name));
            }
        }
    }

    /// The branch with this name. If there is none, each call on it fails.
    pub fn on_branch(&self, name: &str) -> Self {
        Self { branch: Some(name.into()), ..self.clone() }
    }

    /// Deletes a branch.
    pub async fn discard(&self, branch: &str) -> Result<(), Error> {
        loop {
            let mut transaction = self.begin_on_main().await?;
            transaction.close(branch).await?;
            if transaction.end().await? {
                return Ok(());
            }
        }
    }

    /// Merges a branch into the main line, field by field, as one commit, and deletes it.
    ///
    /// With no side to `prefer`, a conflict fails with [`Error::Conflicts`] and nothing changes. With one, the
    /// conflicts that it won are returned. What one job derived from other inputs on each side is no conflict: the
    /// job runs again.
    pub async fn merge(&self, branch: &str, prefer: Option<Side>) -> Result<Vec<Conflict>, Error> {
        loop {
            let mut transaction = self.begin_on_main().await?;
            let conflicts = transaction.merge(branch, prefer == Some(Side::Branch)).await?;
            if prefer.is_none() && !conflicts.is_empty() {
                return Err(Error::Conflicts(conflicts));
            }
            transaction.seal(Cause::Merge { branch: branch.into() }, Reads::new());
            transaction.close(branch).await?;
            if transaction.end().await? {
                return Ok(conflicts);
            }
        }
    }

    async fn begin_on_main(&self) -> Result<Transaction<'_>, Error> {
        match &self.branch {
            Some(name) => Err(Error::OnBranch(name.to_string())),
            None => self.begin().await,
        }
    }
}

impl Transaction<'_> {
    async fn close(&mut self, branch: &str) -> Result<(), Error> {
        self.branches.remove(branch).ok_or_else(|| Error::UnknownBranch(branch.into()))?;
        let (folder, mut next) = (branch_folder(branch), Some(String::new()));
        while let Some(after) = next {
            let page = self.rows.page(&folder, &after).await?;
            self.outside.extend(page.cells.keys().map(|path| (within(&folder, path), None)));
            next = page.end;
        }
        Ok(())
    }

    async fn merge(&mut self, branch: &str, branch_wins: bool) -> Result<Vec<Conflict>, Error> {
        let side = View::open(self.rows, Some(branch)).await?;
        let (changes, reruns) = side.between(side.line.fork.unwrap_or(0), side.line.commit).await?;

        let paths = Vec::from_iter(reruns.keys().map(|job| job.path("run")));
        let (mut runs, mut outdated) = (BTreeMap::<Job, _>::new(), BTreeSet::new());
        // What was updated by a job that the main line has not run on the same inputs.
        let mut apart = BTreeSet::new();
        for (rerun, ours) in reruns.into_values().zip(self.get_many(paths).await?) {
            if ours != rerun.after {
                // What it still watches, it only derived beside another job.
                let updates = rerun
                    .after
                    .iter()
                    .flat_map(|run| run.updated.iter().filter(|key| !run.watches.contains_key(*key)));
                apart.extend(updates.cloned());
            }
            runs.insert(rerun.job.clone(), merge_runs(rerun, ours, &mut outdated));
        }

        let slots = self.slots(&Vec::from_iter(changes.keys().cloned())).await?;
        let (mut artifacts, mut conflicts) = (BTreeMap::new(), Vec::new());
        for (change, ours) in changes.into_values().zip(slots) {
            let (key, theirs) = (change.key, change.after);
            let to_derive = |record: &Arc<Record>| {
                record.by.clone().is_some_and(|job| outdated.contains(&(job, key.clone())))
            };
            if ours.iter().chain(&theirs).all(to_derive) {
                continue;
            }
            // Two sides that each added one to a counter agree on its value, and both are wrong.
            let [our_job, their_job] = [&ours, &theirs].map(|side| side.as_ref()?.by.as_ref());
            let updates =
                |job| !runs.get(job).and_then(Option::as_ref).is_some_and(|run| run.owns.contains(&key));
            let is_same_work = their_job.is_some_and(|job| our_job == their_job || !updates(job));
            let may_agree = (is_same_work && !apart.contains(&key))
                || side.was_put(&theirs).await?
                || self.was_put(&ours).await?;
            let three = [&change.before, &ours, &theirs].map(data);
            let merged = fields::merge("", three, may_agree, &mut |path, three| {
                let [base, main, branch] = three.map(|side| side.cloned());
                conflicts.push(Conflict { key: key.clone(), path: path.into(), base, main, branch });
                three[if branch_wins { 2 } else { 1 }].cloned()
            });
            let whole = [&ours, &theirs].into_iter().find(|side| data(side) == merged.as_ref()).cloned();
            let mixed = || -> Slot { Some(Record::new(&key, 0, merged?.into(), ours.as_ref()?.by.clone())) };
            artifacts.insert(key.clone(), whole.unwrap_or_else(mixed));
        }
        self.restore(artifacts, runs).await?;
        Ok(conflicts)
    }
}

impl View<'_> {
    /// Whether it is known to have been put or removed from outside, with no look at what was there.
    async fn was_put(&self, slot: &Slot) -> Result<bool, Error> {
        let Some(record) = slot else { return Ok(true) };
        if record.by.is_some() {
            return Ok(false);
        }
        let commit = self.get::<Commit>(numbered("commit", record.version)).await?;
        Ok(commit.is_some_and(|it| matches!(it.cause, Cause::Input { .. }) && it.reads.is_empty()))
    }
}

/// A job's run after a merge. If it read other things on each side, what it owns is added to `outdated`.
fn merge_runs(
    theirs: Rerun,
    ours: Option<Arc<Run>>,
    outdated: &mut BTreeSet<(Job, Key)>,
) -> Option<Arc<Run>> {
    let Rerun { job, before, after } = theirs;
    let (ours, theirs) = match (ours, after) {
        (ours, theirs) if ours == before => return theirs,
        (ours, theirs) if theirs == before => return ours,
        (Some(ours), Some(theirs)) => (ours, theirs),
        (ours, theirs) => (ours.or(theirs)?, Arc::default()),
    };
    let mut run = Run { owns: &ours.owns | &theirs.owns, ..Run::clone(&ours) };
    if ours.watches != theirs.watches {
        outdated.extend(run.owns.iter().map(|key| (job.clone(), key.clone())));
        // No producer has this revision, so the run holds for none.
        run.revision = 0;
    }
    Some(run.into())
}
