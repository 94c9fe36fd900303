//! Checking a context against its history, with and without its producers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::history::{Rerun, numbered};
use super::job::{Due, Reads};
use super::line::{Line, MAIN, Root, View, within};
use super::record::Slot;
use super::rows::{Cells, ROOT, Rows};
use super::tape::{Entry, Tape};
use super::{Cause, Change, Commit, Context, Error, Key, Producer, Reaction, Reactor, Record};
use crate::domain::Digest;
use crate::domain::text::{describe, one_line};

const MAX_COPIES: usize = 5;

/// A history that holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// The context's hash.
    pub hash: Digest,
    /// How many commits were checked: all that are kept.
    pub commits: usize,
    /// How many reactions were run again, and had the same effects.
    pub replayed: usize,
    /// How many were taken as they were recorded, for want of that revision of their producer.
    pub skipped: usize,
}

impl Context {
    /// Checks the stored history, with no producers: that the artifacts have the context's hash, that undoing each
    /// commit leads to the hash before it, and that each reaction's reads held. It writes nothing.
    pub async fn verify(&self) -> Result<Verified, Error> {
        self.copy().await?.audit().await
    }

    /// This line's artifacts, runs and history as they were at one moment, in memory.
    async fn copy(&self) -> Result<Self, Error> {
        for _ in 0..MAX_COPIES {
            let (view, mut cells) = (self.view().await?, Cells::new());
            for folder in ["artifact", "run", "commit", "change", "rerun", "tape"] {
                let (rows, folder) =
                    (view.range(folder, ("", None), usize::MAX).await?, within(MAIN, folder));
                cells.extend(rows.into_iter().map(|(path, row)| (within(&folder, &path), Some(row))));
            }
            if self.view().await?.line == view.line {
                cells.insert(ROOT.into(), Some(Arc::new(Root { main: view.line, ..Root::default() })));
                return Ok(Self::on(Rows::new(None, Some(cells))));
            }
        }
        Err(Error::Restless)
    }

    /// Walks back from the artifacts, and trusts no stored digest.
    async fn audit(&self) -> Result<Verified, Error> {
        let view = self.view().await?;
        let mut state = State::default();
        for record in view.all::<Record>("artifact").await? {
            state.set(&record.key.clone(), &Some(record));
        }
        let mut verified = Verified { hash: view.line.hash(), commits: 0, replayed: 0, skipped: 0 };
        require(state.line.hash() == verified.hash, view.line.commit, "the artifacts have another hash")?;
        for number in (view.line.oldest + 1..=view.line.commit).rev() {
            let commit = view.commit(number).await?;
            require(state.line.hash() == commit.hash, number, "it led to another hash")?;
            for change in view.all::<Change>(&numbered("change", number)).await? {
                let after = state.set(&change.key, &change.before);
                require(
                    after == digest_anew(&change.after),
                    number,
                    &format!("it left {} otherwise", change.key),
                )?;
            }
            require(state.line.hash() == commit.parent, number, "it began from another hash")?;
            require(state.holds(&commit.reads), number, "it read what was not there")?;
            verified.commits += 1;
            verified.skipped += usize::from(matches!(commit.cause, Cause::Reaction { .. }));
        }
        Ok(verified)
    }
}

impl Reactor {
    /// [Verifies](Context::verify) a context, and then runs each kept reaction again on a copy, with the model replies
    /// and observations that it had. Every commit must lead to its recorded hash. Nothing is called, sent or written.
    pub async fn replay(&self, context: &Context) -> Result<Verified, Error> {
        let recorded = context.copy().await?;
        let (mut verified, stage, view) =
            (recorded.audit().await?, recorded.copy().await?, recorded.view().await?);
        stage.rollback(view.line.oldest).await?;
        for number in view.line.oldest + 1..=view.line.commit {
            let commit = view.commit(number).await?;
            let changes = view.all::<Change>(&numbered("change", number)).await?;
            if let Some((producer, due)) = self.producer_of(&commit) {
                let tape = view.all::<Entry>(&numbered("tape", number)).await?;
                let tape = Tape::replaying(tape.into_iter().map(Arc::unwrap_or_clone).collect());
                let (effects, result) = Reaction::run(&stage, producer, &due.job, None, tape).await;
                result.map_err(|error| {
                    diverged(number, &format!("{} failed: {}", due.job, describe(&*error)))
                })?;
                let mut trial = stage.begin().await?;
                let (run, began) = (trial.get(due.job.path("run")).await?, trial.line.commit);
                trial.react(&due, producer.wiring.revision, run, &effects).await?;
                if trial.next.hash() != commit.hash {
                    trial.end().await?;
                    let on = first_difference(&changes, &stage.diff(began, began + 1).await?);
                    return Err(diverged(number, &format!("{} now has another effect{on}", commit.cause)));
                }
                (verified.replayed, verified.skipped) = (verified.replayed + 1, verified.skipped - 1);
            }
            // Which job came to own an artifact depends on the producers of that day, which only the record knows.
            let reruns = view.all::<Rerun>(&numbered("rerun", number)).await?;
            let artifacts = BTreeMap::from_iter(changes.iter().map(|it| (it.key.clone(), it.after.clone())));
            let runs = BTreeMap::from_iter(reruns.iter().map(|it| (it.job.clone(), it.after.clone())));
            let mut transaction = stage.begin().await?;
            transaction.restore(artifacts, runs).await?;
            transaction.seal(commit.cause.clone(), Reads::new());
            transaction.end().await?;
        }
        Ok(verified)
    }

    fn producer_of(&self, commit: &Commit) -> Option<(&Arc<Producer>, Due)> {
        let Cause::Reaction { job, revision } = &commit.cause else { return None };
        let is_it = |it: &&Arc<Producer>| it.name == job.producer && it.wiring.revision == *revision;
        Some((self.parts.producers.iter().find(is_it)?, Due { job: job.clone(), depth: 0 }))
    }
}

fn first_difference(recorded: &[Arc<Change>], made: &[Change]) -> String {
    let effect = |change: &Change| (change.key.clone(), digest_anew(&change.after));
    let recorded = BTreeSet::from_iter(recorded.iter().map(|change| effect(change)));
    let made = made.iter().map(effect).collect();
    recorded.symmetric_difference(&made).next().map(|(key, _)| format!(" on {key}")).unwrap_or_default()
}

impl View<'_> {
    async fn commit(&self, number: u64) -> Result<Arc<Commit>, Error> {
        self.get(numbered("commit", number)).await?.ok_or_else(|| diverged(number, "it is missing"))
    }
}

#[derive(Default)]
struct State {
    digests: BTreeMap<Key, Option<Digest>>,
    line: Line,
}

impl State {
    /// Returns the digest that was there.
    fn set(&mut self, key: &Key, slot: &Slot) -> Option<Digest> {
        let new = digest_anew(slot);
        let old = self.digests.insert(key.clone(), new).flatten();
        self.line.tally(key.kind()).swap(old, new);
        old
    }

    fn holds(&self, reads: &Reads) -> bool {
        reads.iter().all(|(key, seen)| match key.is_listing() {
            true => self.line.listing(key.kind()) == *seen,
            false => self.digests.get(key).copied().flatten() == *seen,
        })
    }
}

fn digest_anew(slot: &Slot) -> Option<Digest> {
    slot.as_ref().map(|record| Record::digest_of(&record.key, &record.data))
}

fn require(holds: bool, commit: u64, why: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(diverged(commit, why)) }
}

fn diverged(commit: u64, why: &str) -> Error {
    Error::Diverged { commit, why: one_line(why, 1_000) }
}
