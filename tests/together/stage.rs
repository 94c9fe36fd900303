//! What the tests of teams and of composition share.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use wakeloop::heartbeat::Heartbeat;
use wakeloop::model::{Reply, ToolCall};
use wakeloop::store::{Database, Scope};
use wakeloop::testing::ManualClock;
use wakeloop::tool::{Governed, from_fn};
use wakeloop::{Agent, BoxError, Policy, Transcript, Usage, Wake, WakeRecord, governed};

/// A store on a manual clock, with the entity `"e"`.
pub(crate) struct Stage {
    pub(crate) clock: ManualClock,
    pub(crate) scope: Scope,
}

impl Stage {
    pub(crate) async fn new() -> Self {
        Self::with(Policy::default()).await
    }

    pub(crate) async fn with(policy: Policy) -> Self {
        let clock = ManualClock::new();
        let store = Database::memory().await.unwrap().with_clock(clock.clone());
        let scope = Scope::new("agent", store, policy).unwrap();
        scope.start("e").await.unwrap();
        Self { clock, scope }
    }

    /// The output or the error of one run on the input "go".
    pub(crate) async fn run(&self, agent: impl Agent) -> Result<String, String> {
        let ran = soon(wakeloop::agent::run_once(agent, &self.scope, "e", "go")).await;
        ran.map(|transcript| transcript.output).map_err(|error| error.to_string())
    }

    /// One whole wake, with its detail.
    pub(crate) async fn beat(&self, agent: impl Agent) -> WakeRecord {
        let record = soon(Heartbeat::new(agent).beat(&self.scope, "e")).await.unwrap();
        self.scope.wake_record("e", record.number).await.unwrap().unwrap()
    }

    /// Drops a wake once `moment` has come, and lets its lease run out.
    pub(crate) async fn crash(&self, agent: impl Agent, moment: impl Future<Output = ()>) {
        tokio::select! {
            record = self.beat(agent) => panic!("the wake ended: {record:?}"),
            () = moment => {}
        }
        let underway = self.scope.status("e").await.unwrap().underway.unwrap();
        self.clock.advance_to(underway.lease_until + Duration::from_secs(1));
    }

    /// The parts that the audit trail names for actions that were done, in the alphabet's order.
    pub(crate) async fn actors(&self) -> Vec<String> {
        let actions = self.scope.actions("e", 100).await.unwrap();
        let done = actions.iter().filter(|it| matches!(it.status, wakeloop::action::Status::Done(_)));
        let mut parts = Vec::from_iter(done.map(|it| it.part.clone().unwrap_or_default()));
        parts.sort();
        parts
    }

    pub(crate) async fn approve(&self) {
        let requests = self.scope.approvals(None, 1).await.unwrap();
        self.scope.approve(&requests[0].id(), "on-call").await.unwrap();
    }
}

/// Lines that a test's parts write down.
#[derive(Clone, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<String>>>);

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Post {
    text: String,
}

impl Notes {
    pub(crate) fn add(&self, line: impl ToString) {
        self.0.lock().unwrap().push(line.to_string());
    }

    pub(crate) fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) async fn until(&self, part: &str) {
        until(|| std::future::ready(self.all().iter().any(|line| line.contains(part)))).await;
    }

    /// The tool `post`, which writes its text down.
    pub(crate) fn post(&self) -> Governed {
        let notes = self.clone();
        governed(from_fn("post", "Posts.", move |Post { text }, _| {
            notes.add(text);
            async { Ok("posted") }
        }))
    }
}

/// An agent that runs an async closure on a clone of `state`.
pub(crate) fn agent<S, R, F>(state: &S, run: R) -> impl Agent + Clone + use<S, R, F>
where
    R: Fn(S, Wake) -> F + Clone + Send + Sync + 'static,
    S: Clone + Send + Sync + 'static,
    F: Future<Output = Result<String, BoxError>> + Send + 'static,
{
    let state = state.clone();
    move |wake| {
        let running = run(state.clone(), wake);
        async move { Ok(Transcript::new(running.await?)) }
    }
}

/// A model's reply that calls a tool with one argument.
pub(crate) fn calling(tool: &str, argument: &str, value: &str) -> Result<Reply, wakeloop::model::Error> {
    let call =
        ToolCall { id: "1".into(), name: tool.into(), arguments: json!({argument: value}).to_string() };
    Ok(Reply { calls: vec![call], usage: Usage::new(10, 5), ..Reply::default() })
}

pub(crate) async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), work).await.expect("it should not take this long")
}

pub(crate) async fn until<F: Future<Output = bool>>(holds: impl Fn() -> F) {
    soon(async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await;
}

#[track_caller]
pub(crate) fn has(whole: impl std::fmt::Debug, part: &str) {
    let whole = format!("{whole:?}");
    assert!(whole.contains(part), "{part} is not in {whole}");
}
