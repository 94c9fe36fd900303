//! Side effects, and their audit trail.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clock::{IntoDuration, Timestamp};
use super::error::Mistake;
use super::text::{check_json, check_name, cut, cut_json, quote, quote_json};
use super::{Digest, Invalid, Record};

/// The most bytes in an action's arguments, as JSON. A longer result is stored cut.
pub const MAX_ARGUMENTS: usize = 1 << 20;
/// The most bytes of an error that the ledger keeps.
pub(crate) const MAX_REASON: usize = 2_000;

/// A side effect that an agent wants to have.
///
/// Two actions are the same if they have the same type and target. The target is all the arguments,
/// unless the action names its [`subject`](Action::subject).
#[derive(Clone, Debug)]
pub struct Action {
    pub(crate) kind: String,
    pub(crate) arguments: Arc<Value>,
    pub(crate) subject: Option<Value>,
    pub(crate) goal: Option<String>,
    pub(crate) override_reason: Option<String>,
    pub(crate) rules: Rules,
}

/// How the envelope treats one type of action.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) idempotent: bool,
    pub(crate) timeout: Duration,
    mistake: Mistake,
}

impl Default for Rules {
    fn default() -> Self {
        Self { idempotent: false, timeout: Duration::from_mins(1), mistake: Mistake::default() }
    }
}

/// The settings that an [`Action`] and a [`Governed`](crate::tool::Governed) tool share.
///
/// They are inherent methods on both, so that neither needs a trait in scope.
macro_rules! rule_setters {
    () => {
        /// Declares that the receiver ignores a repeat that brings the same key, so that an effect
        /// whose outcome is unknown may be sent again.
        pub fn idempotent(mut self) -> Self {
            self.rules.idempotent = true;
            self
        }

        /// Sets how long the effect may take before its outcome is unknown. Default: one minute.
        pub fn timeout(mut self, timeout: impl $crate::domain::clock::IntoDuration) -> Self {
            self.rules.set_timeout(timeout);
            self
        }
    };
}
pub(crate) use rule_setters;

impl Rules {
    pub(crate) fn set_timeout(&mut self, timeout: impl IntoDuration) {
        self.timeout = self.mistake.keep(timeout.into_duration()).unwrap_or(self.timeout);
    }
}

impl Action {
    /// An action of this type, such as `"post"`, with these arguments.
    pub fn new(kind: impl Into<String>, arguments: impl Into<Value>) -> Self {
        Self {
            kind: kind.into(),
            arguments: Arc::new(arguments.into()),
            subject: None,
            goal: None,
            override_reason: None,
            rules: Rules::default(),
        }
    }

    /// Names what the action is about, such as an issue or a recipient. Other words on the same subject
    /// are then the same action.
    pub fn subject(self, subject: impl Into<Value>) -> Self {
        Self { subject: Some(subject.into()), ..self }
    }

    /// Says which goal the action serves, for the audit trail and the cap per goal.
    pub fn goal(self, key: impl Into<String>) -> Self {
        Self { goal: Some(key.into()), ..self }
    }

    rule_setters!();

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        self.rules.mistake.check()?;
        Invalid::unless(!self.rules.timeout.is_zero(), "the action's timeout", "longer than zero")?;
        check_name("the action's type", &self.kind)?;
        self.goal.iter().try_for_each(|goal| check_name("the action's goal", goal))?;
        self.subject
            .iter()
            .try_for_each(|subject| check_json("the action's subject", subject, MAX_ARGUMENTS))?;
        check_json("the action's arguments", &self.arguments, MAX_ARGUMENTS)
    }

    /// What the audit trail can keep of an action that failed its check.
    pub(crate) fn abridged(self) -> Self {
        Self::new(cut(&self.kind, 200), cut_json(&self.arguments, MAX_REASON))
    }

    pub(crate) fn fingerprint(&self) -> Digest {
        Digest::of_json(json!([self.kind, self.subject.as_ref().unwrap_or(&self.arguments)]))
    }
}

/// One attempt at an action, whether it ran or not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ActionRecord {
    /// Its place in the entity's audit trail, from 1.
    pub number: u64,
    /// The wake that it belongs to.
    pub wake: u64,
    /// That wake's attempt.
    pub attempt: u32,
    /// Its type.
    pub kind: String,
    /// Its arguments.
    pub arguments: Arc<Value>,
    /// What it is about, if it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<Value>,
    /// The goal that it serves, if it said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// The reason that the model gave for passing a soft hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub override_reason: Option<String>,
    /// The hash of its type and target.
    pub fingerprint: Digest,
    /// The hash of its agent, entity, wake and fingerprint: the idempotency key that its tool is given.
    pub key: Digest,
    /// When it was asked for.
    pub at: Timestamp,
    /// When its effect must be over.
    pub deadline: Timestamp,
    /// The action with an unknown outcome that this one sends again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u64>,
    /// What became of it during its wake.
    pub status: Status,
    /// What was learned later, if the status left a question open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<Resolution>,
}

/// What became of an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It is claimed, and its effect may be under way.
    Running,
    /// It happened, with this result.
    Done(Arc<Value>),
    /// It certainly did not happen, for this reason, and may be tried again.
    NotDone(String),
    /// It may have happened.
    Unknown(String),
    /// The action with this number had already done it, and its result was returned.
    Replayed(u64),
    /// It was not allowed to run.
    Denied(Denial),
}

/// The answer to a question that an action's status left open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resolution {
    /// When it was given.
    pub at: Timestamp,
    /// Who gave it.
    pub by: String,
    /// The answer.
    pub finding: Finding,
}

/// What was learned about an action after the fact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// It did happen, with this result.
    Done(Arc<Value>),
    /// It did not happen.
    NotDone,
    /// The action with this number sent it again under the same key, and now stands for both.
    Retried(u64),
}

/// Why an action may not run. The message is written for a model to act on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Denial {
    #[error(
        "this wake has used all {limit} of its actions. Take no more now; note what is left for the next wake"
    )]
    WakeCap { limit: u32 },
    #[error(
        "this goal has used all {limit} of its actions for this wake. Note what is left for the next wake"
    )]
    GoalCap { limit: u32 },
    #[error("the same action is running right now, as action {action}. Do not send it again")]
    InFlight { action: u64 },
    #[error(
        "the same action was tried in wake {wake}, as action {action}, and may have happened. It is blocked \
         until someone checks. Do not try it again or in other words"
    )]
    Unresolved { action: u64, wake: u64 },
    #[error("{problem}. Correct that and try again")]
    Invalid { problem: String },
    #[error("this wake is over or has moved to another worker. Stop now")]
    LeaseLost,
    #[error("the action could not be recorded, because the store is unavailable. Leave it for the next wake")]
    Unrecorded,
}

/// What is known, by now, of an action's effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect<'a> {
    /// There was none, or another action stands for it.
    None,
    Running,
    Done(&'a Arc<Value>),
    Unknown,
}

impl ActionRecord {
    pub(crate) fn effect(&self) -> Effect<'_> {
        match (self.resolution.as_ref().map(|resolution| &resolution.finding), &self.status) {
            (Some(Finding::Done(result)), _) | (None, Status::Done(result)) => Effect::Done(result),
            (None, Status::Running) => Effect::Running,
            (None, Status::Unknown(_)) => Effect::Unknown,
            _ => Effect::None,
        }
    }

    /// Its fingerprint, for as long as a later action with the same one must reckon with it.
    pub fn holds(&self) -> Option<Digest> {
        (self.effect() != Effect::None).then_some(self.fingerprint)
    }

    /// Whether it waits for someone to say what happened.
    pub fn is_open(&self) -> bool {
        self.effect() == Effect::Unknown
    }

    /// Whether the envelope let its effect start.
    pub(crate) fn ran(&self) -> bool {
        matches!(self.status, Status::Running | Status::Done(_) | Status::NotDone(_) | Status::Unknown(_))
    }

    /// The action in one line.
    pub fn brief(&self) -> Brief {
        let mut what = format!("{} {}", quote(&self.kind, 100), quote_json(&self.arguments, 300));
        if let Some(subject) = &self.subject {
            what = format!("{what} about {}", quote_json(subject, 100));
        }
        let outcome = match (self.effect(), &self.status) {
            (Effect::Done(_), _) => "done".into(),
            (Effect::Running, _) => "running".into(),
            (Effect::Unknown, Status::Unknown(why)) => {
                format!("unknown, may have happened ({})", quote(why, 200))
            }
            (_, Status::NotDone(why)) => format!("not done ({})", quote(why, 200)),
            (_, Status::Replayed(number)) => format!("already done as action {number}"),
            (_, Status::Denied(denial)) => format!("denied ({})", quote(&denial.to_string(), 200)),
            _ => match self.resolution.as_ref().map(|resolution| &resolution.finding) {
                Some(Finding::Retried(number)) => format!("sent again as action {number}"),
                _ => "not done".into(),
            },
        };
        Brief { number: self.number, what, outcome }
    }
}

impl Record for ActionRecord {
    type Key = u64;

    fn key(&self) -> u64 {
        self.number
    }
}

/// An action in one bounded line, with all outside text quoted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Brief {
    /// The action's number.
    pub number: u64,
    /// Its type and arguments.
    pub what: String,
    /// What became of it.
    pub outcome: String,
}

impl std::fmt::Display for Brief {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "action {}, {}: {}", self.number, self.what, self.outcome)
    }
}
