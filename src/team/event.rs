//! What happens in a team.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::Reply;

/// Who the first message is from. No participant can have this name.
pub const USER: &str = "user";

/// One thing that happened. Everyone sees the same events in the same order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The participant that it comes from, or [`USER`].
    pub from: String,
    /// What it is.
    pub kind: Kind,
}

/// What an [`Event`] is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// It joined.
    Joined,
    /// It left, or was removed.
    Left,
    /// It said this to the others.
    Message(String),
    /// It thought aloud.
    Reasoning(String),
    /// The model with this name replied to it.
    Reply(String, Reply),
    /// It wants a tool called, which has not run yet.
    Call(Call),
    /// That call's result, or why it has none, as text for a model.
    Result(Call, Result<String, String>),
    /// Its handler, its model call or its agent failed.
    Error(String),
}

/// A call of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Pairs it with its result.
    pub id: String,
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    pub arguments: Value,
}

/// Whose event it is, as one participant sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sender<'a> {
    /// A participant's name, or [`USER`].
    pub name: &'a str,
    /// Whether that is the participant that is being told.
    pub is_me: bool,
}

impl Kind {
    /// A word for its sort, and the rest as text.
    pub(super) fn in_words(&self) -> (&'static str, String) {
        match self {
            Self::Joined => ("joined", String::new()),
            Self::Left => ("left", String::new()),
            Self::Message(text) => ("message", text.clone()),
            Self::Reasoning(text) => ("reasoning", text.clone()),
            Self::Reply(model, _) => ("reply", format!("from {model}")),
            Self::Call(call) => ("call", format!("{} {}", call.tool, call.arguments)),
            Self::Result(call, Ok(result)) => ("result", format!("{} gave: {result}", call.tool)),
            Self::Result(call, Err(why)) => ("result", format!("{} failed: {why}", call.tool)),
            Self::Error(why) => ("error", why.clone()),
        }
    }
}

/// One line, which is safe to print.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, text) = self.kind.in_words();
        let line = format!("{} ({kind}) {text}", self.from);
        f.write_str(&crate::domain::text::one_line(line.trim_end(), 500))
    }
}
