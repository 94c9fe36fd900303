//! A run that has been asked for: to await, or to watch as it goes.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, MaybeDone, maybe_done};
use futures_util::{FutureExt as _, Stream};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::driver::{Controls, Driver, Host};
use super::{Kernel, Run, State, Task};
use crate::domain::Error;
use crate::domain::event::Event;
use crate::domain::mandate::Mandate;

/// A run that starts when it is awaited. It is an error only if its store fails it. Every other way to end is a
/// [`Run`] with an [`Ending`](super::Ending).
#[must_use = "nothing happens until it is awaited"]
pub struct Running {
    pub(super) kernel: Kernel,
    pub(super) id: String,
    /// What has gone before. The store's journal counts instead, if it has one.
    pub(super) state: State,
    /// `None` resumes it.
    pub(super) task: Option<Task>,
    pub(super) controls: Controls,
}

impl Running {
    /// The id that the run will have.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Ends the run, as cancelled, once this token is. Dropping a durable run instead leaves it to be resumed.
    pub fn cancel_on(mut self, token: CancellationToken) -> Self {
        self.controls.cancel = token;
        self
    }

    /// Makes the run under a delegation, which takes a [store](super::Builder::store). The run keeps it from then on.
    /// Give one to a run that has begun only to renew its own: any other is [refused](Error::Refused).
    pub fn under(mut self, mandate: impl Into<Option<Mandate>>) -> Self {
        self.controls.mandate = mandate.into();
        self
    }

    /// Starts it as a stream of its events, with the model's words as they arrive.
    pub fn stream(mut self) -> RunStream {
        let (sender, events) = mpsc::unbounded_channel();
        self.controls.events = Some(sender);
        RunStream { run: maybe_done(self.into_future()), events }
    }
}

impl IntoFuture for Running {
    type Output = Result<Run, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { kernel, id, state, task, controls } = self;
        Box::pin(async move {
            if kernel.0.runs.is_some() || task.is_none() || controls.mandate.is_some() {
                return kernel.run_durably(&id, state, task, controls).await;
            }
            Ok(Driver::new(&kernel, id, Host::Plain, state, controls).run(task).await)
        })
    }
}

/// A run's events. The run advances only while this is polled, so keep reading.
#[must_use = "nothing happens until it is polled"]
pub struct RunStream {
    run: MaybeDone<BoxFuture<'static, Result<Run, Error>>>,
    events: mpsc::UnboundedReceiver<Event>,
}

impl RunStream {
    /// Lets the run end, and returns it.
    pub async fn finish(mut self) -> Result<Run, Error> {
        self.events.close();
        (&mut self.run).await;
        Pin::new(&mut self.run).take_output().unwrap_or(Err(Error::ShutDown))
    }
}

impl Stream for RunStream {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        // The events end once the run has dropped their sender.
        _ = self.run.poll_unpin(context);
        self.events.poll_recv(context)
    }
}

/// A conversation: each task sees the ones before it, with their results.
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) kernel: Kernel,
    pub(super) last: Option<Run>,
}

impl Session {
    /// Runs the next task.
    pub async fn send(&mut self, task: impl Into<Task>) -> Result<&Run, Error> {
        let running = match &self.last {
            Some(last) => self.kernel.chat(last, task),
            None => self.kernel.run(task),
        };
        Ok(self.last.insert(running.await?))
    }
}

impl std::fmt::Debug for Running {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Running").field("id", &self.id).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for RunStream {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RunStream").finish_non_exhaustive()
    }
}
