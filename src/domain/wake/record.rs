//! What the ledger keeps of a wake.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{NextWake, Outcome, Trigger};
use crate::domain::action::Brief;
use crate::domain::clock::Timestamp;
use crate::domain::goal::Goal;
use crate::domain::receipt::Receipt;
use crate::domain::{Record, Usage};

/// A finished wake, as the ledger keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WakeRecord {
    /// Its number within the entity, from 1.
    pub number: u64,
    /// Why the entity woke.
    pub trigger: Trigger,
    /// How many attempts it took.
    pub attempts: u32,
    /// When it was due.
    pub due_at: Timestamp,
    /// When its first attempt began.
    pub started_at: Timestamp,
    /// When it was committed.
    pub finished_at: Timestamp,
    /// How it ended.
    pub outcome: Outcome,
    /// What happened, in reflection's words.
    pub entry: String,
    /// Whether it found that something had changed. `None` unless it succeeded.
    pub changed: Option<bool>,
    /// Whether an action was, or may have been, performed. This comes from the audit trail.
    pub acted: bool,
    /// The first 20 actions that it ran.
    pub actions: Vec<Brief>,
    /// How many more it ran.
    pub more_actions: usize,
    /// The numbers of the signals that it was shown.
    pub signals: Vec<u64>,
    /// The keys of the goals that it changed.
    pub goals: Vec<String>,
    /// The tokens that it used, reflection included.
    pub usage: Usage,
    /// What they cost, at the agent's prices.
    pub cost: f64,
    /// What went wrong without failing it.
    pub warnings: Vec<String>,
    /// The wake that was to follow. `None` if the entity was stopped.
    pub next: Option<NextWake>,
    /// The long parts, which listings leave out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Arc<Detail>>,
    /// Its link in the hash chain, which listings leave out too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Arc<Receipt>>,
}

impl WakeRecord {
    pub(crate) fn without_detail(&self) -> Self {
        Self { detail: None, receipt: None, ..self.clone() }
    }
}

impl Record for WakeRecord {
    type Key = u64;

    fn key(&self) -> u64 {
        self.number
    }
}

/// What the agent was told, did and said in one wake.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detail {
    /// What it was told.
    pub input: String,
    /// What it did.
    pub moves: Vec<Move>,
    /// What it said at the end.
    pub output: String,
    /// In a preview, the goals that it would have changed, as it would have left them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub goals: Vec<Goal>,
}

/// One thing that an agent did during its run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Move {
    /// It thought aloud.
    Said {
        /// Its words.
        text: String,
    },
    /// It called a tool.
    Called {
        /// The tool's name.
        tool: String,
        /// The arguments, as JSON.
        arguments: String,
        /// The result or the error.
        result: String,
        /// Whether that is an error.
        failed: bool,
    },
    /// A model replied to it, or to reflection.
    Replied {
        /// The model's name.
        model: String,
        /// The tokens that the call used.
        usage: Usage,
    },
    /// A part of it, such as one of a team, made something known.
    Posted {
        /// The part's name.
        by: String,
        /// What sort of thing it is, such as `message`, `call` or `left`.
        kind: String,
        /// The thing itself, in words.
        text: String,
    },
}
