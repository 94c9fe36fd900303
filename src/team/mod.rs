//! A team: participants that react to one another's events, and together are one [`Agent`].
//!
//! A run is one list of [events](Event). Each participant reads it at its own pace, and asks for things through a
//! [`Turn`]. The bus does those as tasks of their own, and adds what comes of them to the list.

mod bus;
mod event;
mod job;
mod log;
mod participant;
mod seat;
mod seated;
mod thinker;
mod turn;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

pub use event::{Call, Event, Kind, Sender, USER};
pub use participant::{Handled, Participant};
pub use seated::Seated;
pub use thinker::Thinker;
pub use turn::Turn;

use crate::agent::{Agent, Transcript, Wake};
use crate::compose::check_names;
use crate::domain::clock::IntoDuration;
use crate::domain::{BoxError, Invalid, Mistake};
use crate::tool::Governed;

/// Participants on one bus. Each run gets its own clone of each, so entities share no state.
///
/// The wake's input is the first message. The run ends when all are idle, or at a budget.
#[derive(Clone)]
#[must_use = "nothing happens until it is run"]
pub struct Team {
    members: Vec<Member>,
    guests: Vec<String>,
    speaker: Option<String>,
    max_events: usize,
    max_model_calls: usize,
    handler_timeout: Duration,
    mistake: Mistake,
}

#[derive(Clone)]
struct Member {
    name: String,
    guards: bool,
    fresh: Arc<dyn Fn() -> Box<dyn Participant> + Send + Sync>,
}

impl Team {
    /// A team with nobody in it yet.
    pub fn new() -> Self {
        Self {
            members: Vec::new(),
            guests: Vec::new(),
            speaker: None,
            max_events: 1_000,
            max_model_calls: 30,
            handler_timeout: Duration::from_secs(30),
            mistake: Mistake::default(),
        }
    }

    /// Adds a participant. Its events and its actions go by this name.
    pub fn join(self, name: impl Into<String>, participant: impl Participant + Clone + Sync) -> Self {
        self.add(name.into(), false, participant)
    }

    /// Adds a participant that can [veto](Turn::veto) calls. No call runs until each guard has handled it, so
    /// once a guard has failed or left, none does.
    pub fn guard(self, name: impl Into<String>, participant: impl Participant + Clone + Sync) -> Self {
        self.add(name.into(), true, participant)
    }

    /// Says that a participant of this name may be [invited](Turn::invite), so that others can hear it by name.
    pub fn guest(mut self, name: impl Into<String>) -> Self {
        self.guests.push(name.into());
        self
    }

    /// Makes this participant's last message the team's output. By default that is anyone's.
    pub fn speaker(self, name: impl Into<String>) -> Self {
        Self { speaker: Some(name.into()), ..self }
    }

    /// Sets how many events a run may have, which also bounds every queue. Default: 1,000.
    pub fn max_events(self, max_events: usize) -> Self {
        Self { max_events, ..self }
    }

    /// Sets how many model calls a run may make. A run of a [`Seated`] agent counts as one. Default: 30.
    pub fn max_model_calls(self, max_model_calls: usize) -> Self {
        Self { max_model_calls, ..self }
    }

    /// Sets how long a handler may take before its participant is removed. Default: 30 seconds.
    pub fn handler_timeout(mut self, timeout: impl IntoDuration) -> Self {
        self.handler_timeout = self.mistake.keep(timeout.into_duration()).unwrap_or_default();
        self
    }

    /// The first mistake in its settings, which would otherwise fail every run.
    pub fn check(&self) -> Result<(), Invalid> {
        let names = || self.members.iter().map(|member| &*member.name);
        self.mistake.check()?;
        check_names(names().chain([USER]))?;
        Invalid::unless(!self.members.is_empty(), "a team's participants", "one at least")?;
        let is_heard = |it: &String| it == USER || self.guests.contains(it) || names().any(|name| name == it);
        for member in &self.members {
            if let Some(unknown) = (member.fresh)().listens_to().iter().find(|it| !is_heard(it)) {
                return Err(Invalid::Unheard(member.name.clone(), unknown.clone()));
            }
        }
        let is_known = self.speaker.as_deref().is_none_or(|speaker| names().any(|name| name == speaker));
        Invalid::unless(is_known, "a team's speaker", "one of its participants")
    }

    fn add(mut self, name: String, guards: bool, participant: impl Participant + Clone + Sync) -> Self {
        self.members.push(Member { name, guards, fresh: Arc::new(move || Box::new(participant.clone())) });
        self
    }
}

impl Default for Team {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Agent for Team {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        self.check()?;
        bus::Bus::open(self, wake).await?.run().await
    }

    fn governed_tools(&self) -> Vec<Governed> {
        let members =
            self.members.iter().map(|member| (member.name.clone(), (member.fresh)().governed_tools()));
        Governed::of_parts(Vec::new(), members)
    }

    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        let members = self.members.iter().map(|member| (member.fresh)());
        Some(wake.screened_with(members, |member, wake| member.screen(wake)))
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let members = Vec::from_iter(self.members.iter().map(|member| &member.name));
        f.debug_struct("Team").field("members", &members).finish_non_exhaustive()
    }
}
