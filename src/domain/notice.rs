//! What needs a person, and the word to them that has yet to go out.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::budget::Shortfall;
use super::clock::{Moment, Timestamp};
use super::{Id, is_default};

/// After this many failed wakes in a row, an entity is in [trouble](Trouble::Failing).
pub(crate) const FAILING: u32 = 3;
/// Twice the requests that an entity can have open. The oldest give way, and are still in the listings.
const MAX_WAITING: usize = 200;
/// Between two tries at one notice.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_mins(15);

/// Why an entity's loop needs a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trouble {
    /// It sleeps until a budget resets.
    OutOfBudget,
    /// Its last three wakes, or more, have failed.
    Failing,
    /// Signals were set aside for making wakes fail.
    ParkedSignals,
}

/// Word to a person that something needs them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Notice {
    /// The same at every try to deliver it, and different for every other notice.
    pub id: String,
    /// When the need arose.
    pub at: Timestamp,
    /// The agent's name.
    pub agent: Id,
    /// The entity that it concerns.
    pub entity: Id,
    /// What is needed.
    pub kind: Kind,
    /// The id to approve, answer or resolve, if it is about an action.
    pub action: Option<String>,
    /// All of that in one line, with outside text quoted.
    pub text: String,
}

/// What a notice asks of a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// To approve or deny an action.
    Approval,
    /// To answer a question.
    Question,
    /// To find out whether an action happened.
    Unknown,
    /// To know that a budget is spent.
    Budget,
    /// To look into wakes that keep failing.
    Failures,
    /// To look into a signal that was set aside.
    Parked,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// An entity's notices that nobody has been told, oldest first. They are written with what they tell of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outbox {
    made: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) waiting: Vec<Untold>,
    /// How often the oldest has been tried, and when it may be again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tried: Option<(u32, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Untold {
    pub(crate) number: u64,
    pub(crate) at: Timestamp,
    pub(crate) matter: Matter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Matter {
    /// The open action with this number.
    Action(u64),
    Budget(Shortfall),
    /// With the latest error.
    Failures(String),
    /// The signal with this number.
    Parked(u64),
}

impl Outbox {
    pub(crate) fn push(&mut self, matter: Matter, at: Timestamp) {
        self.made += 1;
        self.waiting.push(Untold { number: self.made, at, matter });
        self.waiting.drain(..self.waiting.len().saturating_sub(MAX_WAITING));
    }

    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        // A try that lies further ahead than any pause means that the clock was set back.
        let rested = |(_, at): (u32, Timestamp)| at <= now || at.past(now) > LONGEST_PAUSE;
        !self.waiting.is_empty() && self.tried.is_none_or(rested)
    }
}
