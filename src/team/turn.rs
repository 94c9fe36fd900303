//! What a participant can ask for.

use std::fmt;
use std::future::ready;
use std::sync::Arc;

use serde_json::Value;

use super::job::Job;
use super::{Call, Kind, Participant};
use crate::agent::{Agent, Wake};
use crate::domain::text::cut;
use crate::govern::Gate;
use crate::model::{Model, Request};
use crate::tool::Tool;

/// The most bytes in a message, a thought or an error.
pub(super) const MAX_TEXT: usize = 64_000;

/// A participant's answer to one event. Nothing here waits: it is all done, in order, once the handler returns.
pub struct Turn {
    name: String,
    wake: Wake,
    /// The number of the event.
    event: usize,
    /// More than this could never fit among the run's events.
    room: usize,
    /// Each with the id that it has in every attempt at the wake.
    pub(super) asked: Vec<(String, Ask)>,
    pub(super) veto: Option<String>,
    pub(super) leaves: bool,
}

pub(super) enum Ask {
    Post(Kind),
    Start(Job),
    Invite(String, Box<dyn Participant>),
}

impl Turn {
    pub(super) fn new(name: &str, wake: &Wake, event: usize, room: usize) -> Self {
        let why = "a handler acts through `Turn::call`, so that guards see it";
        let wake = wake.behind(Gate::new(move |_| Box::pin(ready(Err(why.into())))));
        Self { name: name.into(), wake, event, room, asked: Vec::new(), veto: None, leaves: false }
    }

    /// The participant's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The wake, to read and to take notes on. Actions through it are refused: use [`call`](Turn::call).
    pub fn wake(&self) -> &Wake {
        &self.wake
    }

    /// Says something to everyone, cut to 64,000 bytes.
    pub fn say(&mut self, text: impl AsRef<str>) {
        self.ask(Ask::Post(Kind::Message(cut(text.as_ref(), MAX_TEXT).into())));
    }

    /// Thinks aloud.
    pub fn reason(&mut self, text: impl AsRef<str>) {
        self.ask(Ask::Post(Kind::Reasoning(cut(text.as_ref(), MAX_TEXT).into())));
    }

    /// Calls a model within the wake's budgets. A reply or an error follows.
    pub fn infer(&mut self, model: impl Model, request: Request) {
        self.ask(Ask::Start(Job::Infer(Arc::new(model), request)));
    }

    /// Calls a tool, if no guard vetoes it, and returns the [id](Call::id) that its result will have. One
    /// participant's calls run one at a time, in order.
    pub fn call(&mut self, tool: impl Tool, arguments: Value) -> String {
        let call = Call { id: self.next_id(), tool: tool.name().into(), arguments };
        let id = call.id.clone();
        self.ask(Ask::Start(Job::Call(Arc::new(tool), call)));
        id
    }

    /// Runs an agent on `input`, in line with the participant's calls. Its output follows as a message.
    pub fn run(&mut self, agent: impl Agent, input: impl Into<String>) {
        self.ask(Ask::Start(Job::Run(Arc::new(agent), input.into())));
    }

    /// Stops the call that is being handled, and tells its caller why. For a [guard](super::Team::guard) only.
    pub fn veto(&mut self, reason: impl AsRef<str>) {
        self.veto = Some(cut(reason.as_ref(), MAX_TEXT).into());
    }

    /// Adds a participant to this run. It sees the events from its own joining on.
    pub fn invite(&mut self, name: impl Into<String>, participant: impl Participant) {
        self.ask(Ask::Invite(name.into(), Box::new(participant)));
    }

    /// Leaves the team. What the participant has asked for is still done.
    pub fn leave(&mut self) {
        self.leaves = true;
    }

    fn next_id(&self) -> String {
        format!("{}/{}/{}", self.name, self.event, self.asked.len())
    }

    /// One past the room is kept, for the bus to find the budget spent.
    fn ask(&mut self, ask: Ask) {
        if self.asked.len() <= self.room {
            self.asked.push((self.next_id(), ask));
        }
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("name", &self.name).field("event", &self.event).finish_non_exhaustive()
    }
}
