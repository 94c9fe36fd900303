//! Whether work that is left may yet change an act, which can't be taken back once it is out.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::{Due, Run};
use super::line::View;
use super::{Error, Failure, Job, Key, Producer, Reactor};

/// The jobs that are due or have failed.
pub(super) struct Backlog(BTreeSet<Job>);

impl Backlog {
    pub(super) async fn of(view: &View<'_>) -> Result<Self, Error> {
        let (due, failed) = (view.all::<Due>("due").await?, view.all::<Failure>("failed").await?);
        let jobs = due.iter().map(|it| it.job.clone()).chain(failed.iter().map(|it| it.job.clone()));
        Ok(Self(jobs.collect()))
    }

    /// Whether one of them made something that this job rests on, or may add to what it listed or found absent.
    pub(super) async fn may_change(
        &self,
        job: &Job,
        reactor: &Reactor,
        view: &View<'_>,
    ) -> Result<bool, Error> {
        if self.0.is_empty() {
            return Ok(false);
        }
        let (mut seen, mut queue) = (BTreeSet::from([job.clone()]), vec![job.clone()]);
        let (mut ids, mut awaited) = (BTreeSet::new(), Vec::new());
        while let Some(job) = queue.pop() {
            if self.0.contains(&job) {
                return Ok(true);
            }
            let Some(run) = view.get::<Run>(job.path("run")).await? else { continue };
            let keys = Vec::from_iter(run.watches.keys().cloned());
            for (key, slot) in keys.iter().zip(view.slots(&keys).await?) {
                ids.insert(key.id().to_owned());
                if let Some(record) = slot {
                    queue.extend(record.by.clone().filter(|maker| seen.insert(maker.clone())));
                    continue;
                }
                let feeders = reactor.feeders(key.kind(), &job.producer);
                if key.is_listing() && self.0.iter().any(|it| feeders.iter().any(|by| by.name == it.producer))
                {
                    return Ok(true);
                }
                awaited.extend(feeders);
            }
        }
        // Nobody knows which job would put an absent artifact. To wait for all would let one bad subject stop the rest.
        Ok(awaited.iter().any(|producer| {
            let subjects =
                ids.iter().map(String::as_str).chain([""]).map(|id| Key::ours(&producer.wiring.kind, id));
            subjects
                .map(|subject| Job { producer: producer.name.clone(), subject })
                .any(|it| self.0.contains(&it))
        }))
    }
}

impl Reactor {
    /// The producers of a kind, those that feed them and so on, without the one that reads it.
    fn feeders(&self, kind: &str, reader: &str) -> Vec<&Arc<Producer>> {
        let (mut kinds, mut found) = (vec![kind], Vec::new());
        let mut rest = Vec::from_iter(self.parts.producers.iter().filter(|it| &*it.name != reader));
        while let Some(kind) = kinds.pop() {
            for producer in rest.extract_if(.., |it| it.produces.contains(kind)) {
                kinds.extend(producer.consumes.iter().copied());
                found.push(producer);
            }
        }
        found
    }
}
