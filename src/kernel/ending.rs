use serde::{Deserialize, Serialize};

use crate::domain::text::one_line;
use crate::model;

/// Why a run ended. Only `Answered` is a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The model gave this answer, and it passed every check.
    #[error("the run answered")]
    Answered(String),
    /// There is no answer that can be trusted, for this reason.
    #[error("the run abstained: {}", one_line(.0, 2_000))]
    Abstained(String),
    /// It made as many model calls as it may.
    #[error("the run was out of steps")]
    OutOfSteps,
    /// This limit on its spending was reached.
    #[error("the run was out of budget: {0}")]
    OutOfBudget(String),
    /// It took as long as it may.
    #[error("the run was out of time")]
    OutOfTime,
    /// It was getting nowhere, in this way.
    #[error("the run was stuck: {0}")]
    Stuck(String),
    /// Its caller or a hook cancelled it.
    #[error("the run was cancelled")]
    Cancelled,
    /// It goes on once a person has decided the requests with these [ids](crate::action::ActionId).
    #[error("the run awaits a decision on {}", .0.join(", "))]
    AwaitingApproval(Vec<String>),
    /// The model, the store, a hook or the verifier failed.
    #[error("the run failed: {0}")]
    Failed(String),
}

impl Ending {
    /// Whether there is no use in resuming the run.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::OutOfBudget(_) | Self::OutOfTime | Self::AwaitingApproval(_) | Self::Failed(_))
    }
}

impl From<model::Error> for Ending {
    fn from(error: model::Error) -> Self {
        match error {
            model::Error::OverBudget { message, .. } => Self::OutOfBudget(message),
            other => Self::Failed(other.to_string()),
        }
    }
}
