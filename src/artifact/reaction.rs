//! One run of a job: what it may read, and the effects that it gathers.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt as _;
use serde::Serialize;
use serde_json::Value;

use super::job::Reads;
use super::key::tag;
use super::line::Tally;
use super::outbox::{ANSWER, Act, QUESTION};
use super::record::misfit;
use super::tape::Tape;
use super::{Artifact, Context, Error, Item, Job, Key, Patch, Producer, Record};
use crate::agent::Wake;
use crate::domain::clock::{Clock, Moment, SystemClock, human};
use crate::domain::{BoxError, Digest, Invalid};
use crate::govern::panic_message;

/// What a producer reads and writes through. Cloning is cheap.
///
/// Reads see the reaction's own writes. Those are committed together when the producer returns `Ok`, if all that it
/// read still holds. Otherwise it runs again.
#[derive(Clone)]
pub struct Reaction(Arc<Shared>);

struct Shared {
    context: Context,
    producer: Arc<Producer>,
    job: Job,
    wake: Option<Wake>,
    effects: Mutex<Effects>,
}

#[derive(Default)]
pub(super) struct Effects {
    pub(super) reads: Reads,
    /// Whether two reads of one key differed.
    pub(super) torn: bool,
    pub(super) patch: Patch,
    pub(super) tape: Tape,
}

#[derive(Debug, thiserror::Error)]
#[error("it took longer than {0}")]
pub(super) struct TimedOut(String);

impl Reaction {
    /// Runs a job. If its subject is gone, there is nothing to run and it has no effects.
    pub(super) async fn run(
        context: &Context,
        producer: &Arc<Producer>,
        job: &Job,
        wake: Option<&Wake>,
        tape: Tape,
    ) -> (Effects, Result<(), BoxError>) {
        let (context, producer, job, wake) = (context.clone(), producer.clone(), job.clone(), wake.cloned());
        let effects = Mutex::new(Effects { tape, ..Effects::default() });
        let reaction = Self(Arc::new(Shared { context, producer, job, wake, effects }));
        let Shared { producer, wake, .. } = &*reaction.0;
        let clock: &dyn Clock = wake.as_ref().map_or(&SystemClock, |wake| wake.envelope().clock());
        // If the wake ran out first, the job would stay first in line and fail every wake.
        let left = |wake: &Wake| {
            (wake.claim().bounds.timeout / 10 * 9).saturating_sub(wake.now().past(wake.claim().at))
        };
        let out_of_time = async {
            let limit = wake.as_ref().map_or(producer.timeout, |wake| producer.timeout.min(left(wake)));
            clock.sleep(limit).await;
            TimedOut(human(limit))
        };
        let result = tokio::select! {
            biased;
            result = AssertUnwindSafe(reaction.work()).catch_unwind() => {
                result.unwrap_or_else(|panic| Err(format!("it panicked: {}", panic_message(&*panic)).into()))
            }
            // Most reactions never wait, and so need no timer.
            error = out_of_time => Err(error.into()),
        };
        let effects = std::mem::take(&mut *reaction.effects());
        (effects, result)
    }

    async fn work(&self) -> Result<(), BoxError> {
        let Shared { producer, job: Job { subject, .. }, .. } = &*self.0;
        let records = match subject.is_listing() {
            true => self.read_all(subject.kind()).await?,
            false => Vec::from_iter(self.read(subject).await?),
        };
        let wiring = &producer.wiring;
        let is_wired = subject.kind() == wiring.kind && subject.is_listing() != wiring.each;
        if is_wired && !(wiring.each && records.is_empty()) {
            let work = (producer.body)(&records, self.clone())?;
            work.await?;
        }
        Ok(())
    }

    /// The `T` with this id. The job runs again if it changes, or if it was absent and appears.
    pub async fn get<T: Artifact>(&self, id: &str) -> Result<Option<Item<T>>, Error> {
        self.may_read(T::KIND)?;
        let key = Key::of::<T>(id)?;
        let written = self.effects().patch.writes.get(&key).cloned();
        let data = match written {
            Some(data) => data,
            None => self.read(&key).await?.map(|record| record.data.clone()),
        };
        data.map(|data| Item::parse(&key, &data)).transpose()
    }

    /// Every `T`, in the byte order of their ids. The job runs again if any appears, changes or is removed.
    pub async fn list<T: Artifact>(&self) -> Result<Vec<Item<T>>, Error> {
        self.may_read(T::KIND)?;
        let records = self.read_all(T::KIND).await?;
        let mut all = BTreeMap::from_iter(records.iter().map(|it| (it.key.clone(), Some(it.data.clone()))));
        let written = self.effects().patch.writes.clone();
        all.extend(written.into_iter().filter(|(key, _)| key.kind() == T::KIND));
        all.iter().filter_map(|(key, data)| Some(Item::parse(key, data.as_ref()?))).collect()
    }

    /// Creates or replaces the `T` with this id. One that the job creates without reading it is withdrawn when a later
    /// run neither puts nor reads it.
    pub fn put<T: Artifact>(&self, id: &str, value: &T) -> Result<Key, Error> {
        self.may_write(T::KIND)?;
        self.effects().patch.put(id, value)
    }

    /// Reads the `T` with this id and replaces it. No update is lost to another. The job does not run again for changes
    /// to it, and never withdraws it.
    pub async fn update<T: Artifact>(
        &self,
        id: &str,
        change: impl FnOnce(Option<T>) -> T,
    ) -> Result<Key, Error> {
        let old = self.get::<T>(id).await?;
        self.put(id, &change(old.map(|item| item.value)))
    }

    /// Removes an artifact, if it is there.
    pub fn remove(&self, key: &Key) -> Result<(), Error> {
        self.may_write(key.kind()).map(|()| self.effects().patch.remove(key))
    }

    /// Says that `from` rests on `to`, for as long as the job goes on saying so.
    pub fn link(&self, from: &Key, relation: &str, to: &Key) -> Result<Key, Error> {
        self.effects().patch.link(from, relation, to)
    }

    /// A person's answer. If there is none yet, the question is [put](Wake::ask) after the commit, and the job runs
    /// again when it is answered. An answer stands for as long as the words are the same.
    pub async fn ask(&self, question: &str) -> Result<Option<String>, Error> {
        let question = question.trim();
        Invalid::unless(!question.is_empty(), "a question", "more than spaces")?;
        let id = tag(question);
        self.effects().patch.put_json(&Key::ours(QUESTION, &id), question.into())?;
        let answer = self.read(&Key::ours(ANSWER, &id)).await?;
        Ok(answer.and_then(|answer| answer.data.as_str().map(Into::into)))
    }

    /// Has a [declared](Producer::tool) tool called after the commit, as a governed action. It happens once for this
    /// tool and id, whatever is run again, rolled back or merged. Its [`Outcome`](super::Outcome) has the id `tool/id`.
    pub fn act(&self, tool: &str, id: &str, arguments: impl Serialize) -> Result<Key, Error> {
        let producer = &self.0.producer;
        producer.require(producer.tools.iter().any(|it| it.name() == tool), tool, "tool")?;
        let key = Key::of::<Act>(&format!("{tool}/{id}"))?;
        let arguments: Value = serde_json::to_value(arguments).map_err(|error| misfit(&key, &error))?;
        self.effects().patch.put(key.id(), &Act { tool: tool.into(), arguments })
    }

    pub(super) async fn read(&self, key: &Key) -> Result<Option<Arc<Record>>, Error> {
        let record = self.0.context.record(key).await?;
        self.saw(key.clone(), record.as_ref().map(|it| it.digest));
        Ok(record)
    }

    async fn read_all(&self, kind: &str) -> Result<Vec<Arc<Record>>, Error> {
        let records = self.0.context.records(Some(kind), None, usize::MAX).await?;
        let mut tally = Tally::default();
        records.iter().for_each(|record| tally.swap(None, Some(record.digest)));
        self.saw(Key::listing(kind), tally.digest());
        Ok(records)
    }

    fn saw(&self, key: Key, digest: Option<Digest>) {
        let mut effects = self.effects();
        let earlier = effects.reads.insert(key, digest);
        effects.torn |= earlier.is_some_and(|earlier| earlier != digest);
    }

    fn may_read(&self, kind: &str) -> Result<(), Error> {
        let producer = &self.0.producer;
        producer.require(
            producer.consumes.contains(kind) || producer.produces.contains(kind),
            kind,
            "consumes",
        )
    }

    pub(super) fn may_write(&self, kind: &str) -> Result<(), Error> {
        self.0.producer.require(self.0.producer.produces.contains(kind), kind, "produces")
    }

    /// The job that is running.
    pub fn job(&self) -> &Job {
        &self.0.job
    }

    pub(super) fn context(&self) -> &Context {
        &self.0.context
    }

    pub(super) fn wake(&self) -> Option<&Wake> {
        self.0.wake.as_ref()
    }

    pub(super) fn effects(&self) -> MutexGuard<'_, Effects> {
        self.0.effects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Reaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reaction").field(self.job()).finish()
    }
}
