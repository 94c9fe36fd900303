//! Several agents as one: in turn, side by side, or against each other.

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::StreamExt as _;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::sync::watch;
use tokio_util::task::TaskTracker;

use super::{Answer, check_names, failure_of, isolated};
use crate::agent::{Agent, Journal, Move, Transcript, Wake};
use crate::domain::text::describe;
use crate::domain::{BoxError, Error, Invalid};
use crate::govern::Gate;
use crate::tool::Governed;

const LOST: &str = "another agent has won the race";

/// Runs its parts in turn. Each one's output is the next one's [input](Wake::input), and an error ends it.
pub fn pipe() -> Composed {
    Composed { how: How::Pipe, parts: Vec::new() }
}

/// Runs its parts side by side on the same input, and gives each one's output under its name. If one fails, the
/// others finish, and then the whole fails.
pub fn parallel() -> Composed {
    Composed { how: How::Parallel, parts: Vec::new() }
}

/// Runs its parts side by side on the same input, and gives the output of the first to succeed. The others start
/// no more actions, and are dropped once those under way have settled.
pub fn race() -> Composed {
    Composed { how: How::Race, parts: Vec::new() }
}

/// An agent made by [`pipe`], [`parallel`] or [`race`]. A new attempt at a wake runs no part that had finished.
#[derive(Clone)]
#[must_use = "nothing happens until it is run"]
pub struct Composed {
    how: How,
    parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug)]
enum How {
    Pipe,
    Parallel,
    Race,
}

#[derive(Clone)]
struct Part {
    name: String,
    agent: Arc<dyn Agent>,
}

/// The parts that have answered, in any attempt.
struct Answers {
    journal: Journal,
    given: Vec<(String, Answer)>,
}

impl Answers {
    fn of(&self, part: &Part) -> Option<&Answer> {
        self.given.iter().find(|(name, _)| *name == part.name).map(|(_, answer)| answer)
    }

    async fn keep(&mut self, part: &Part, answer: &Answer) -> Result<(), Error> {
        self.given.push((part.name.clone(), answer.clone()));
        self.journal.save(&self.given, (), None).await
    }
}

impl Part {
    /// It is dropped when `acting` is closed and none of its actions is under way.
    async fn run(&self, wake: &Wake, acting: TaskTracker) -> (&Self, Result<Answer, BoxError>) {
        let (agent, tracker) = (self.agent.clone(), acting.clone());
        let its_wake = wake.for_part(&self.name).behind(Gate::new(move |_| {
            // Taken first, so that whoever closes the tracker either stops this action or waits for it.
            let token = tracker.token();
            Box::pin(ready(if tracker.is_closed() { Err(LOST.into()) } else { Ok(Some(token)) }))
        }));
        let work = async move {
            tokio::select! {
                biased;
                () = acting.wait() => Err(LOST.into()),
                answer = Answer::of(&*agent, &its_wake) => answer,
            }
        };
        (self, isolated(wake, None, work).await.map_err(|error| failure_of(&self.name, error)))
    }

    fn post(&self, wake: &Wake, kind: &str, text: &str) {
        let by = wake.for_part(&self.name).part().unwrap_or_default().into();
        wake.record(&Move::Posted { by, kind: kind.into(), text: text.into() });
    }

    fn accept(&self, wake: &Wake, answer: &Answer) -> Transcript {
        answer.adopt(wake);
        self.post(wake, "answer", &answer.output);
        answer.transcript()
    }
}

impl Composed {
    /// Adds a part. Its actions are audited under this name.
    pub fn with(mut self, name: impl Into<String>, agent: impl Agent) -> Self {
        self.parts.push(Part { name: name.into(), agent: Arc::new(agent) });
        self
    }

    async fn in_turn(&self, wake: &Wake, mut answers: Answers) -> Result<Transcript, BoxError> {
        let mut whole = Transcript::new(wake.input());
        for part in &self.parts {
            let answer = match answers.of(part).cloned() {
                Some(answer) => answer,
                None => {
                    let answer = part.run(&wake.with_input(whole.output), TaskTracker::new()).await.1?;
                    answers.keep(part, &answer).await?;
                    answer
                }
            };
            whole.output = part.accept(wake, &answer).output;
            whole.changed = whole.changed.max(answer.changed);
        }
        Ok(whole)
    }

    async fn side_by_side(&self, wake: &Wake, mut answers: Answers) -> Result<Transcript, BoxError> {
        let (mut running, mut errors) = (FuturesUnordered::new(), Vec::new());
        for part in &self.parts {
            running.extend(answers.of(part).is_none().then(|| part.run(wake, TaskTracker::new())));
        }
        while let Some((part, ran)) = running.next().await {
            match ran {
                Ok(answer) => answers.keep(part, &answer).await?,
                Err(error) => errors.push(error),
            }
        }
        let (mut outputs, mut whole) = (Vec::new(), Transcript::default());
        for (part, answer) in self.parts.iter().filter_map(|part| Some((part, answers.of(part)?))) {
            outputs.push(format!("{}: {}", part.name, part.accept(wake, answer).output));
            whole.changed = whole.changed.max(answer.changed);
        }
        whole.output = outputs.join("\n");
        first_of(errors, wake).map_or(Ok(whole), Err)
    }

    async fn against_each_other(&self, wake: &Wake, mut answers: Answers) -> Result<Transcript, BoxError> {
        if let Some((winner, answer)) = self.parts.iter().find_map(|part| Some((part, answers.of(part)?))) {
            return Ok(winner.accept(wake, answer));
        }
        let (mut running, mut trackers, mut errors) = (FuturesUnordered::new(), Vec::new(), Vec::new());
        for part in &self.parts {
            let acting = TaskTracker::new();
            running.push(part.run(wake, acting.clone()));
            trackers.push(acting);
        }
        while let Some((part, ran)) = running.next().await {
            match ran {
                Ok(answer) => {
                    trackers.iter().for_each(|acting| _ = acting.close());
                    answers.keep(part, &answer).await?;
                    while let Some((loser, _)) = running.next().await {
                        loser.post(wake, "cancelled", LOST);
                    }
                    errors.iter().for_each(|error: &BoxError| wake.warn(describe(&**error)));
                    // The next wake need not wait for a loser's model.
                    wake.log().fell_back = true;
                    return Ok(part.accept(wake, &answer));
                }
                Err(error) => errors.push(error),
            }
        }
        Err(first_of(errors, wake).unwrap_or_else(|| "nobody won the race".into()))
    }
}

/// The rest become warnings.
fn first_of(errors: Vec<BoxError>, wake: &Wake) -> Option<BoxError> {
    errors.iter().skip(1).for_each(|error| wake.warn(describe(&**error)));
    errors.into_iter().next()
}

#[async_trait]
impl Agent for Composed {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        Invalid::unless(!self.parts.is_empty(), "a composed agent's parts", "one at least")?;
        check_names(self.parts.iter().map(|part| &*part.name))?;
        let (journal, given) = Journal::of(&wake, "composed").await?;
        let answers = Answers { journal, given };
        match self.how {
            How::Pipe => self.in_turn(&wake, answers).await,
            How::Parallel => self.side_by_side(&wake, answers).await,
            How::Race => self.against_each_other(&wake, answers).await,
        }
    }

    fn governed_tools(&self) -> Vec<Governed> {
        let parts = self.parts.iter().map(|part| (part.name.clone(), Agent::governed_tools(&part.agent)));
        Governed::of_parts(Vec::new(), parts)
    }

    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        Some(wake.screened_by(self.parts.iter().map(|part| part.agent.clone())))
    }

    fn capacity(&self) -> Option<watch::Receiver<usize>> {
        self.parts.iter().find_map(|part| part.agent.capacity())
    }
}

impl fmt::Debug for Composed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = Vec::from_iter(self.parts.iter().map(|part| &part.name));
        f.debug_struct("Composed").field("how", &self.how).field("parts", &parts).finish()
    }
}
