//! A run's stream. It is read from the journal, so it resumes in any process.

use std::time::Duration;

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse as _, Response};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::{Instant, sleep_until};

use super::{RUN, read, replies};
use crate::Kernel;
use crate::domain::event::Kind;
use crate::server::api::asked::Asked;
use crate::server::api::sse::{self, Message, Reader, Resume};
use crate::server::api::tasks::{Live, Tasks};
use crate::server::problem::Problem;
use crate::server::view::{Event, Happening, Run, RunState};
use crate::store::Scope;

/// How often to look for steps that another process has written.
const POLL: Duration = Duration::from_millis(250);

/// Streams a run's steps as server-sent events, each with its index as its id, until the run ends.
///
/// A run that is live in this process adds its model's words, as events with no id.
#[utoipa::path(get, context_path = RUN, path = "/events", params(Resume), responses(
    (status = 200, content_type = "text/event-stream", body = Event),
    (status = 204, description = "The run has ended, and all of its steps were read."),
))]
pub(super) async fn stream_run(
    asked: Asked,
    Extension(tasks): Extension<Tasks>,
    resume: Resume,
) -> Result<Response, Problem> {
    let (kernel, id) = (asked.kernel()?.clone(), asked.segment("run").to_owned());
    let scope = kernel.runs()?.clone();
    let live = tasks.listen(scope.agent(), &id);
    let run = read(&kernel, &id).await?;
    let sent = match resume.last_event_id.map(|id| id.parse::<usize>()) {
        None => 0,
        Some(Ok(index)) if index < run.journal.steps.len() => index + 1,
        Some(_) => {
            return Err(Problem::invalid("the last event's id is not the index of a step of this run"));
        }
    };
    // This is what stops a browser from reconnecting.
    if run.state == RunState::Ended && sent == run.journal.steps.len() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let look_at = Instant::now();
    let mut follower =
        Follower { kernel, scope, id, tasks, live, look_at, seen: None, sent, replies: 0, ended: false };
    let first = follower.news(run);
    sse::respond(&asked.app, &asked.caller, first, follower)
}

struct Follower {
    kernel: Kernel,
    scope: Scope,
    id: String,
    tasks: Tasks,
    live: Option<broadcast::Receiver<Live>>,
    look_at: Instant,
    /// How many entries the journal had at the last look, and whether the run's lease was held.
    seen: Option<(u64, bool)>,
    /// How many steps the client has, and how many of those are the model's replies.
    sent: usize,
    replies: usize,
    ended: bool,
}

impl Reader for Follower {
    async fn more(&mut self) -> Option<Vec<Message>> {
        if self.ended {
            return None;
        }
        if Instant::now() >= self.look_at {
            // A client that reconnects is told what went wrong.
            return self.look().await.ok();
        }
        let Some(live) = &mut self.live else {
            sleep_until(self.look_at).await;
            return Some(Vec::new());
        };
        match tokio::time::timeout_at(self.look_at, live.recv()).await {
            Ok(Ok(Live { event, replies })) if matches!(event.kind, Kind::Wrote(_) | Kind::Reasoned(_)) => {
                // The reply that these words are from may have been sent whole already.
                let words = self.message(None, Event::from(&*event).what);
                return Some(Vec::from_iter((replies >= self.replies).then_some(words)));
            }
            Ok(Err(RecvError::Closed)) => self.live = None,
            _ => {}
        }
        self.look_at = Instant::now();
        Some(Vec::new())
    }
}

impl Follower {
    /// Reads the journal only if something has changed.
    async fn look(&mut self) -> Result<Vec<Message>, Problem> {
        self.live = self.live.take().or_else(|| self.tasks.listen(self.scope.agent(), &self.id));
        let entity = self.scope.read(&self.id, |_| Vec::new()).await?.entity;
        let seen = Some((entity.journals.entries, RunState::is_held(&entity, self.scope.now())));
        let run = if seen == self.seen { None } else { Some(read(&self.kernel, &self.id).await?) };
        (self.seen, self.look_at) = (seen, Instant::now() + POLL);
        Ok(run.map(|run| self.news(run)).unwrap_or_default())
    }

    fn news(&mut self, Run { state, journal, .. }: Run) -> Vec<Message> {
        let sent = std::mem::replace(&mut self.sent, journal.steps.len());
        (self.replies, self.ended) = (replies(&journal.steps), state == RunState::Ended);
        let steps = journal.steps.into_iter().skip(sent);
        let steps = steps
            .map(|step| self.message(Some(step.index.to_string()), Happening::Stepped { step: step.into() }));
        let ending = journal.ending.filter(|_| self.ended);
        steps
            .chain(ending.map(|it| self.message(None, Happening::RunEnded { message: it.message })))
            .collect()
    }

    fn message(&self, id: Option<String>, what: Happening) -> Message {
        Message { id, event: Some(Event::new(self.scope.now(), self.scope.agent(), Some(&self.id), what)) }
    }
}
