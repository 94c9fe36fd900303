//! One task as it is stored, and how its state follows from the ledger.

use a2a::TaskState;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::domain::action::{ActionRecord, Effect, Status};
use crate::domain::clock::Timestamp;
use crate::domain::mandate::Mandate;
use crate::domain::receipt::PublicKey;
use crate::domain::text::cut;
use crate::domain::wake::Outcome;
use crate::domain::{Digest, Dossier};
use crate::server::access::Caller;

const MAX_NOTE: usize = 8_000;

/// It is `Submitted` whenever it waits for a wake, and `Working` from when one takes it until that is committed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Task {
    /// Its context, a slash and a digest.
    pub(super) id: String,
    pub(super) state: TaskState,
    pub(super) since: Timestamp,
    /// What there is to say about the state.
    pub(super) note: String,
    /// The first is the request.
    pub(super) lines: Vec<Line>,
    /// Whom it is done for, if its caller was delegated to.
    pub(super) mandate: Option<Mandate>,
    /// The wakes that have worked on it.
    pub(super) wakes: Vec<u64>,
    /// What the latest is told. It is kept while that lasts, so that every attempt is told the same.
    pub(super) input: String,
    pub(super) answer: Option<String>,
    /// The numbers of the actions that the latest put to a person.
    pub(super) requests: Vec<u64>,
}

/// A message, as text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Line {
    pub(super) id: String,
    /// The caller's name, or none for the agent.
    pub(super) by: Option<String>,
    /// The caller's, if it proved one. Two delegates may have one name.
    pub(super) key: Option<PublicKey>,
    pub(super) text: String,
}

impl Line {
    pub(super) fn of_agent(id: String, text: String) -> Self {
        Self { id, by: None, key: None, text }
    }

    /// The same whenever its caller sends it again, and no other caller's.
    pub(super) fn digest(&self) -> String {
        let digest = Digest::of_json(&json!([self.by, self.key, self.id]));
        const_hex::encode(&digest.bytes()[..12])
    }
}

pub(super) fn context_of(task: &str) -> &str {
    task.rsplit_once('/').map_or("", |(context, _)| context)
}

impl Task {
    pub(super) fn enter(&mut self, state: TaskState, note: &str, now: Timestamp) {
        let note = cut(note, MAX_NOTE);
        if self.state != state || self.note != note {
            (self.state, self.note, self.since) = (state, note.into(), now);
            self.input.clear();
        }
    }

    /// Whether it can't go on without its caller or a person.
    pub(super) fn is_interrupted(&self) -> bool {
        matches!(self.state, TaskState::InputRequired | TaskState::AuthRequired)
    }

    /// Whether this caller began it. A delegate may have renewed its delegation since.
    pub(super) fn belongs_to(&self, caller: &Caller) -> bool {
        match (&self.mandate, &caller.mandate) {
            (Some(ours), Some(theirs)) => ours.has_parties_of(theirs),
            (None, None) => self.lines.first().is_some_and(|line| line.by.as_deref() == Some(caller.name())),
            _ => false,
        }
    }

    pub(super) fn is_in(&self, wake: u64) -> bool {
        self.wakes.last() == Some(&wake)
    }

    /// Its requests that nobody has decided.
    pub(super) fn undecided<'a>(&self, dossier: &'a Dossier, now: Timestamp) -> Vec<&'a ActionRecord> {
        let requests = self.requests.iter().filter_map(|number| dossier.actions.get(number));
        requests.filter(|it| it.effect() == Effect::Waiting && !it.has_lapsed(now)).collect()
    }

    /// Catches up with what has happened to its context: a commit, a decision, or a wake that will never come.
    pub(super) fn settle(&mut self, dossier: &Dossier, now: Timestamp) {
        let entity = &dossier.entity;
        let finished = self.wakes.last().copied().filter(|wake| *wake <= entity.finished_wakes());
        if let (TaskState::Working, Some(wake)) = (&self.state, finished) {
            match (trouble_of(dossier, wake), &self.answer) {
                (Some(why), _) => self.enter(TaskState::Failed, why, now),
                (None, None) => self.enter(TaskState::Failed, "its wake was cut off", now),
                _ if self.requests.is_empty() => self.enter(TaskState::Completed, "", now),
                _ => self.enter(TaskState::AuthRequired, "", now),
            }
        }
        if self.is_interrupted() {
            let (state, note) = waiting_for(self.undecided(dossier, now));
            self.enter(state, &note, now);
        }
        if self.state == TaskState::Submitted && entity.due_at().is_none() {
            let (state, why) = match (self.wakes.is_empty(), trouble_of(dossier, entity.finished_wakes())) {
                _ if entity.stopped => (TaskState::Canceled, "its context was stopped"),
                (true, why) => (TaskState::Rejected, why.unwrap_or("the agent is not built on `a2a::Tasks`")),
                (false, why) => (TaskState::Failed, why.unwrap_or("nobody decided its request in time")),
            };
            self.enter(state, why, now);
        }
    }
}

fn trouble_of(dossier: &Dossier, wake: u64) -> Option<&str> {
    match &dossier.wakes.get(&wake)?.outcome {
        Outcome::Succeeded => None,
        Outcome::Failed { error: why, .. } | Outcome::Skipped { reason: why } => Some(why),
    }
}

/// Questions come first, since the caller can answer them.
fn waiting_for(requests: Vec<&ActionRecord>) -> (TaskState, String) {
    let (questions, approvals): (Vec<_>, Vec<_>) =
        requests.into_iter().partition(|it| it.status == Status::Asked);
    if !questions.is_empty() {
        let texts = questions.iter().filter_map(|it| it.arguments.as_str());
        (TaskState::InputRequired, Vec::from_iter(texts).join("\n"))
    } else if !approvals.is_empty() {
        let names = Vec::from_iter(approvals.iter().map(|it| format!("{} ({})", it.kind, it.id())));
        (TaskState::AuthRequired, format!("Not done yet. A person has to approve: {}.", names.join(", ")))
    } else {
        (TaskState::Submitted, String::new())
    }
}
