use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Goal;
use crate::domain::clock::Timestamp;
use crate::domain::wake::{Move, NextWake, Outcome, Trigger, WakeRecord};
use crate::domain::{Usage, receipt, signal};

/// A finished wake.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Wake {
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
    /// Whether it found that something had changed. `null` unless it succeeded.
    pub changed: Option<bool>,
    /// Whether an action was, or may have been, performed.
    pub acted: bool,
    /// How many actions it ran or put to a person.
    pub actions: usize,
    /// The numbers of the signals that it was shown.
    pub signals: Vec<u64>,
    /// The keys of the goals that it changed.
    pub goals: Vec<String>,
    /// The tokens that it used, reflection included.
    pub usage: Usage,
    /// What they cost.
    pub cost: f64,
    /// What went wrong without failing it.
    pub warnings: Vec<String>,
    /// The wake that was to follow.
    pub next: Option<NextWake>,
    /// The long parts, which listings leave out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<Detail>,
}

/// What the agent was told, did and said in one wake.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Detail {
    /// What it was told.
    pub report: String,
    /// What it did.
    pub moves: Vec<Move>,
    /// What it said at the end.
    pub output: String,
    /// In a preview, the goals that it would have changed, as it would have left them.
    pub goals: Vec<Goal>,
    /// The wake's link in the hash chain, as it was signed.
    pub receipt: Value,
}

impl From<&WakeRecord> for Wake {
    fn from(it: &WakeRecord) -> Self {
        Self {
            number: it.number,
            trigger: it.trigger,
            attempts: it.attempts,
            due_at: it.due_at,
            started_at: it.started_at,
            finished_at: it.finished_at,
            outcome: it.outcome.clone(),
            entry: it.entry.clone(),
            changed: it.changed,
            acted: it.acted,
            actions: it.actions.len() + it.more_actions,
            signals: it.signals.clone(),
            goals: it.goals.clone(),
            usage: it.usage,
            cost: it.cost,
            warnings: it.warnings.clone(),
            next: it.next.clone(),
            detail: it.detail.as_ref().map(|detail| Detail {
                report: detail.input.clone(),
                moves: detail.moves.clone(),
                output: detail.output.clone(),
                goals: detail.goals.iter().cloned().map(Goal::from).collect(),
                receipt: json!(it.receipt),
            }),
        }
    }
}

/// Proof that a request for a wake is stored.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Ticket {
    /// Whose wake was asked for.
    pub entity: String,
    /// The first wake that can answer the request.
    pub wake: u64,
    /// The signal's number in the inbox, if there was a signal.
    pub signal: Option<u64>,
    /// Whether the signal had been accepted before, so that nothing was added.
    pub duplicate: bool,
    /// When the wake is due at the earliest.
    pub due_at: Option<Timestamp>,
}

impl From<signal::Ticket> for Ticket {
    fn from(signal::Ticket { entity, wake, signal, duplicate, due_at }: signal::Ticket) -> Self {
        Self { entity: entity.to_string(), wake, signal, duplicate, due_at }
    }
}

/// A ledger that holds.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Verified {
    /// How many wakes were checked.
    pub wakes: u64,
    /// The newest receipt, or `null` if there is none.
    pub head: Value,
}

impl From<receipt::Verified> for Verified {
    fn from(it: receipt::Verified) -> Self {
        Self { wakes: it.wakes, head: json!(it.head) }
    }
}
