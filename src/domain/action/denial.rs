use serde::{Deserialize, Serialize};

use crate::domain::mandate::Refused;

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
    #[error("actions of this type are at their cap of {cap}. {}", advice(*.soft))]
    Cap { cap: String, soft: bool },
    #[error("this was done {ago} ago, as {earlier}. {}", advice(*.soft))]
    Repeat { earlier: String, ago: String, soft: bool },
    #[error("this may be {earlier}, in other words. {}", advice(true))]
    Reworded { earlier: String },
    #[error("{why}. {}", advice(true))]
    Held { why: String },
    #[error("the same action is running right now, as action {action}. Do not send it again")]
    InFlight { action: u64 },
    #[error(
        "the same action was tried in wake {wake}, as action {action}, and may have happened. It is blocked \
         until someone checks. Do not try it again or in other words"
    )]
    Unresolved { action: u64, wake: u64 },
    #[error("a person has already been asked, in action {action}. Go on with other work")]
    AlreadyAsked { action: u64 },
    #[error("a person said no to this, in action {action}. Do not ask again")]
    Rejected { action: u64 },
    #[error("a person approved this with other arguments, in action {action}. Use exactly those")]
    NotAsApproved { action: u64 },
    #[error("{limit} requests are waiting for a person already. Ask for no more until they are answered")]
    TooManyRequests { limit: usize },
    #[error("it needs a person, whom only a wake can ask. Tell the user so")]
    NeedsApproval,
    #[error("{why}. No reason changes that, so do not try again")]
    Undelegated { why: String },
    #[error("an operator has paused all actions. Note what is left for a later wake")]
    Paused,
    #[error("{problem}. Try again only if you can correct that")]
    Invalid { problem: String },
    #[error("this wake is over or has moved to another worker. Stop now")]
    LeaseLost,
    #[error("too many actions were refused in this wake. Stop now")]
    Flooding,
    #[error("the action could not be recorded, because the store is unavailable. Leave it for the next wake")]
    Unrecorded,
}

impl Denial {
    /// Whether an override reason passes it.
    pub fn is_soft(&self) -> bool {
        matches!(
            self,
            Self::Cap { soft: true, .. }
                | Self::Repeat { soft: true, .. }
                | Self::Reworded { .. }
                | Self::Held { .. }
        )
    }
}

impl From<Refused> for Denial {
    fn from(refused: Refused) -> Self {
        Self::Undelegated { why: refused.to_string() }
    }
}

fn advice(soft: bool) -> &'static str {
    if soft {
        "Leave it, unless it is really needed: then call again and say why in `override_reason`"
    } else {
        "No reason changes that, so do not try again now"
    }
}
