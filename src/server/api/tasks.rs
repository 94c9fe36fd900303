//! Work that a request begins, and that must not die with it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::StatusCode;
use futures_util::StreamExt as _;
use tokio::sync::{Semaphore, broadcast};

use crate::domain::event::{Event, Kind};
use crate::domain::{Error, Id};
use crate::kernel::Running;
use crate::server::problem::Problem;

const MAX_TASKS: usize = 64;
/// A reader that is further behind loses words, and still gets every step.
const BACKLOG: usize = 1_024;

#[derive(Clone)]
pub(super) struct Tasks {
    slots: Arc<Semaphore>,
    /// By agent and run.
    runs: Arc<Mutex<Channels>>,
}

type Channels = BTreeMap<(Id, String), broadcast::WeakSender<Live>>;

/// An event of a run that is live in this process.
#[derive(Clone)]
pub(super) struct Live {
    pub(super) event: Arc<Event>,
    /// How many of the model's replies were whole by then.
    pub(super) replies: usize,
}

impl Default for Tasks {
    fn default() -> Self {
        Self { slots: Semaphore::new(MAX_TASKS).into(), runs: Arc::default() }
    }
}

impl Tasks {
    /// Sets work going, whether or not its result is awaited.
    pub(super) fn spawn<T, F>(
        &self,
        work: F,
    ) -> Result<impl Future<Output = Result<T, Problem>> + use<T, F>, Problem>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Error>> + Send + 'static,
    {
        let refusal =
            |_| Problem::too_many(format!("{MAX_TASKS} runs and previews are underway in this process"));
        let slot = self.slots.clone().try_acquire_owned().map_err(refusal)?;
        let task = tokio::spawn(async move {
            let _slot = slot;
            work.await
        });
        let lost = |_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "failed", "the work was cut off");
        Ok(async move { Ok(task.await.map_err(lost)??) })
    }

    /// The same for a run, whose events can then be listened to. `replies` is how many it has had.
    pub(super) fn spawn_run(
        &self,
        agent: &Id,
        running: Running,
        mut replies: usize,
    ) -> Result<impl Future<Output = Result<(), Problem>> + use<>, Problem> {
        let channel = self.channel(agent, running.id());
        self.spawn(async move {
            let mut stream = running.stream();
            while let Some(event) = stream.next().await {
                replies += usize::from(matches!(event.kind, Kind::Replied(_)));
                _ = channel.send(Live { event: event.into(), replies });
            }
            stream.finish().await.map(drop)
        })
    }

    /// A run's events from now on, if it is live here.
    pub(super) fn listen(&self, agent: &Id, run: &str) -> Option<broadcast::Receiver<Live>> {
        Some(self.channels().get(&(agent.clone(), run.into()))?.upgrade()?.subscribe())
    }

    /// Two that resume a run at once share its channel, since either may win the lease.
    fn channel(&self, agent: &Id, run: &str) -> broadcast::Sender<Live> {
        let (mut channels, key) = (self.channels(), (agent.clone(), run.to_owned()));
        channels.retain(|_, channel| channel.strong_count() > 0);
        let channel = channels.get(&key).and_then(broadcast::WeakSender::upgrade);
        let channel = channel.unwrap_or_else(|| broadcast::Sender::new(BACKLOG));
        channels.insert(key, channel.downgrade());
        channel
    }

    fn channels(&self) -> MutexGuard<'_, Channels> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
