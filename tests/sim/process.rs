//! A worker process. It has a runtime of its own: to freeze it is not to run that, and to kill it is to drop it.

use std::sync::mpsc;
use std::time::Duration;

use tokio::runtime::{self, Runtime};
use tokio::task::JoinHandle;
use wakeloop::store::Hints;
use wakeloop::testing::ManualClock;
use wakeloop::{Builder, Event, Handle};

use crate::link::{Call, Link};

pub(crate) struct Process {
    runtime: Runtime,
    handle: Handle,
    calls: mpsc::Receiver<Call>,
    pub(crate) hints: Hints,
    pub(crate) frozen_until: Duration,
    /// Whether no fault has touched it since time last passed.
    pub(crate) unhindered: bool,
    shutdown: Option<JoinHandle<()>>,
    _stalls_the_observer: mpsc::Sender<()>,
}

impl Process {
    pub(crate) fn boot(builder: Builder, clock: &ManualClock, bad_observers: bool) -> Self {
        let runtime =
            runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let ((sender, calls), hints, (stall, stalled)) = (mpsc::channel(), Hints::default(), mpsc::channel());
        let mut builder = builder.store(Link { calls: sender, hints: hints.clone(), clock: clock.clone() });
        if bad_observers {
            builder = builder.observer(move |_: &Event| _ = stalled.recv());
            builder = builder.observer(|_: &Event| std::panic::resume_unwind(Box::new(())));
        }
        let handle = runtime.block_on(builder.build()).unwrap();
        let its_handle = handle.clone();
        runtime.spawn(async move { its_handle.resume().await });
        let frozen_until = Duration::ZERO;
        Self {
            runtime,
            handle,
            calls,
            hints,
            frozen_until,
            unhindered: false,
            shutdown: None,
            _stalls_the_observer: stall,
        }
    }

    /// Runs it until all its tasks wait, and returns the calls that they made.
    pub(crate) fn settle(&self) -> impl Iterator<Item = Call> {
        // Tokio's own paused clock moves only once the runtime is idle.
        self.runtime.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
        self.calls.try_iter()
    }

    pub(crate) fn shut_down(&mut self, grace: Duration) {
        let handle = self.handle.clone();
        self.shutdown
            .get_or_insert_with(|| self.runtime.spawn(async move { handle.shutdown_within(grace).await }));
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.shutdown.is_some()
    }

    pub(crate) fn has_exited(&self) -> bool {
        self.shutdown.as_ref().is_some_and(JoinHandle::is_finished)
    }
}
