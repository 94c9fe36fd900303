//! The agent whose wakes work off tasks.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use a2a::TaskState;
use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::context::{Context, forget_idle};
use super::task::Task;
use crate::agent::{Agent, Interrupted, Move, Transcript, Wake};
use crate::domain::BoxError;
use crate::domain::action::{ActionRecord, Denial, Effect, Status};
use crate::domain::clock::{Moment as _, Timestamp};
use crate::domain::text::cut;
use crate::domain::wake::Trigger;
use crate::govern::Gate;
use crate::store::Scope;
use crate::tool::Governed;

const MAX_OUTPUT: usize = 256_000;
const LOOK_FOR_CANCEL: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_hours(1);

/// Makes any agent one that [`Server::a2a`](crate::server::Server::a2a) can serve. Each wake gives it one task, as
/// its [input](Wake::input), and its output is the answer.
#[must_use]
pub struct Tasks {
    agent: Box<dyn Agent>,
    keep: Duration,
    tidied: Mutex<Option<Timestamp>>,
}

impl Tasks {
    /// The tasks go to `agent`.
    pub fn new(agent: impl Agent) -> Self {
        Self { agent: Box::new(agent), keep: Duration::from_hours(30 * 24), tidied: Mutex::default() }
    }

    /// Sets how long a context may be idle before it is forgotten, with its ledger. Default: 30 days.
    pub fn keep(self, idle_for: Duration) -> Self {
        Self { keep: idle_for, ..self }
    }

    /// Only tasks add to the store, so it is enough that they clear it too.
    fn tidy(&self, scope: &Scope) {
        let (mut tidied, now) = (self.tidied.lock().unwrap_or_else(PoisonError::into_inner), scope.now());
        if tidied.is_none_or(|at| now.past(at) >= TIDY_EVERY) {
            *tidied = Some(now);
            let (scope, keep) = (scope.clone(), self.keep);
            tokio::spawn(async move {
                if let Err(error) = forget_idle(&scope, keep).await {
                    scope.trouble(None, format_args!("idle contexts were not forgotten: {error}"));
                }
            });
        }
    }

    /// Runs the agent until it is done or the task is cancelled. An action that has begun may then still finish.
    async fn work(&self, wake: &Wake, context: &Context, task: &Task) -> Result<Transcript, BoxError> {
        let (watched, acting) = (Arc::new((context.clone(), task.id.clone())), TaskTracker::new());
        let (its_watched, its_acting) = (watched.clone(), acting.clone());
        let gate = Gate::new(move |_| {
            let (watched, token) = (its_watched.clone(), its_acting.token());
            Box::pin(async move {
                let stops = is_cancelled(&watched.0, &watched.1).await;
                if stops { Err("the task was cancelled".into()) } else { Ok(Some(token)) }
            })
        });
        let cancelled = async {
            while !is_cancelled(&watched.0, &watched.1).await {
                tokio::time::sleep(LOOK_FOR_CANCEL).await;
            }
            acting.close();
            acting.wait().await;
        };
        tokio::select! {
            ran = self.agent.run(wake.behind(gate)) => ran,
            () = cancelled => Ok(Transcript::new("The task was cancelled.")),
        }
    }
}

#[async_trait]
impl Agent for Tasks {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let (scope, id, lease) = (wake.scope().clone(), wake.entity().clone(), wake.claim().lease.clone());
        let context = Context { scope, id, lease: Some(lease) };
        let task = match wake.trigger() {
            Trigger::Preview => None,
            _ => context.change(false, |it, dossier, setting| it.take(dossier, setting)).await?,
        };
        let Some(task) = task else { return Ok(Transcript::new("No task was ready.")) };
        self.tidy(wake.scope());
        let mut wake = wake.with_input(task.input.as_str());
        if let Some(mandate) = &task.mandate {
            wake.scope().honours(mandate).await?;
            wake = wake.under(mandate.clone())?;
        }
        if let Some(screening) = self.agent.screen(&wake) {
            wake = screening.await;
        }
        wake.log().input_kept = Some(wake.input().into());
        let by = task.lines.last().and_then(|line| line.by.clone()).unwrap_or_default();
        wake.record(&Move::Posted { by, kind: "task".into(), text: wake.input().into() });

        let ran = self.work(&wake, &context, &task).await;
        let requests = Vec::from_iter(wake.actions().iter().filter_map(request_behind));
        let transcript = match ran {
            // Code passes "pending" up as an error.
            Err(error) if !requests.is_empty() && !error.is::<Interrupted>() => {
                Transcript::new(error.to_string())
            }
            ran => ran?,
        };
        let answer = cut(&transcript.output, MAX_OUTPUT).into_owned();
        let noted = context.change(false, move |conversation, _, _| {
            if let Ok(task) = conversation.task(&task.id) {
                (task.answer, task.requests) = (Some(answer.clone()), requests.clone());
            }
        });
        noted.await?;
        Ok(transcript)
    }

    fn governed_tools(&self) -> Vec<Governed> {
        self.agent.governed_tools()
    }

    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        self.agent.screen(wake)
    }

    fn capacity(&self) -> Option<watch::Receiver<usize>> {
        self.agent.capacity()
    }
}

/// In an outage no action runs anyway.
async fn is_cancelled(context: &Context, task: &str) -> bool {
    context
        .stored()
        .await
        .is_ok_and(|mut it| it.task(task).ok().is_none_or(|it| it.state == TaskState::Canceled))
}

fn request_behind(action: &ActionRecord) -> Option<u64> {
    match action.status {
        Status::Denied(Denial::AlreadyAsked { action }) => Some(action),
        _ => (action.effect() == Effect::Waiting).then_some(action.number),
    }
}

impl fmt::Debug for Tasks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tasks").field("keep", &self.keep).finish_non_exhaustive()
    }
}
