use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;

use crate::domain::goal::Goal;
use crate::domain::observer::{self, Observer};
use crate::domain::signal::{Signal, Ticket};
use crate::domain::wake::WakeRecord;
use crate::domain::{Error, Profile};
use crate::heartbeat::Heartbeat;
use crate::schedule::{Scheduler, Worker};
use crate::store::Scope;

/// Under the 30 seconds that Kubernetes allows between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(25);
/// How long a shutdown waits for observers to catch up. It is real time, since they are real threads.
const FLUSH: Duration = Duration::from_secs(1);

/// A proactive agent: a [`Scope`], all of whose methods it has, and the worker that runs its wakes.
///
/// `resume`, and the methods that start or wake an entity, set this process working, unless it is
/// [control-only](super::Builder::control_only). It then runs every entity of the agent that is in the
/// store, until [`shutdown`](Handle::shutdown). Cloning is cheap, and dropping stops nothing.
#[derive(Clone, Debug)]
pub struct Handle {
    scope: Scope,
    heartbeat: Arc<Heartbeat>,
    state: Arc<Mutex<State>>,
}

#[derive(Debug)]
struct State {
    /// Taken when it is set working, or shut down.
    scheduler: Option<Scheduler>,
    worker: Option<Worker>,
    observers: Vec<oneshot::Receiver<()>>,
    shut_down: bool,
}

impl Handle {
    pub(super) fn new(
        scope: Scope,
        heartbeat: Heartbeat,
        scheduler: Option<Scheduler>,
        observers: Vec<Box<dyn Observer>>,
    ) -> Self {
        let observers =
            observers.into_iter().map(|observer| observer::attach(observer, scope.events())).collect();
        Self {
            scope,
            heartbeat: heartbeat.into(),
            state: Arc::new(Mutex::new(State { scheduler, worker: None, observers, shut_down: false })),
        }
    }

    /// Carries on with everything in the store, as after a restart. It takes as long for a million
    /// entities as for one.
    pub async fn resume(&self) -> Result<(), Error> {
        if self.state().shut_down {
            return Err(Error::ShutDown);
        }
        // An outage is reported to the caller, and the worker still starts and outlasts it.
        self.working(self.store().next_due(self.agent())).await.map(drop)
    }

    /// Gives an entity a loop, and never resets one. See [`Scope::start`].
    pub async fn start(&self, entity: impl Into<Profile>) -> Result<(), Error> {
        self.working(self.scope.start(entity)).await
    }

    /// Starts many entities, with their first wakes spread. See [`Scope::start_many`].
    pub async fn start_many(&self, entities: impl IntoIterator<Item: Into<Profile>>) -> Result<(), Error> {
        self.working(self.scope.start_many(entities)).await
    }

    /// Asks for a wake now. See [`Scope::wake`].
    pub async fn wake(&self, entity: &str) -> Result<Ticket, Error> {
        self.working(self.scope.wake(entity)).await
    }

    /// Stores a signal and asks for a wake. See [`Scope::wake_with`].
    pub async fn wake_with(&self, entity: &str, signal: Signal) -> Result<Ticket, Error> {
        self.working(self.scope.wake_with(entity, signal)).await
    }

    /// Adds a goal and, if it is new, asks for a wake. See [`Scope::add_goal_and_wake`].
    pub async fn add_goal_and_wake(&self, entity: &str, goal: Goal) -> Result<Goal, Error> {
        self.working(self.scope.add_goal_and_wake(entity, goal)).await
    }

    /// Runs a wake in this process to see what it would do, and changes nothing. See [`Heartbeat::preview`].
    pub async fn preview(&self, entity: &str) -> Result<WakeRecord, Error> {
        self.heartbeat.preview(&self.scope, entity).await
    }

    /// [`shutdown_within`](Handle::shutdown_within) 25 seconds.
    pub async fn shutdown(&self) {
        self.shutdown_within(GRACE).await;
    }

    /// Claims no more wakes, and gives those that are underway `grace` to finish. Any that are left go on
    /// in the next process that resumes. No entity is stopped, and the store can still be used.
    pub async fn shutdown_within(&self, grace: Duration) {
        let (worker, observers) = {
            let mut state = self.state();
            (state.scheduler, state.shut_down) = (None, true);
            (state.worker.clone(), std::mem::take(&mut state.observers))
        };
        if let Some(worker) = worker {
            worker.shutdown(grace).await;
        }
        self.scope.shut_down();
        _ = tokio::time::timeout(FLUSH, join_all(observers)).await;
    }

    /// Sets the worker going after the call, so that its first claim sees what the call changed.
    async fn working<T>(&self, call: impl Future<Output = T>) -> T {
        let result = call.await;
        let mut state = self.state();
        if let Some(scheduler) = state.scheduler.take() {
            state.worker = Some(scheduler.spawn());
        }
        result
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Deref for Handle {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}
