//! Why a call has no result.

use a2a::A2AError;
use axum::http::StatusCode;

use crate::domain::text::cut;
use crate::domain::{Error, Invalid};
use crate::server::problem::Problem;

/// The protocol leaves rights, rates and outages to HTTP.
pub(super) enum Refusal {
    Rpc(A2AError),
    Http(Problem),
}

pub(super) fn no_such_task(id: &str) -> A2AError {
    A2AError::task_not_found(&cut(id, 200))
}

impl From<A2AError> for Refusal {
    fn from(error: A2AError) -> Self {
        Self::Rpc(error)
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        match problem.status {
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => {
                A2AError::invalid_params(problem.message).into()
            }
            _ => Self::Http(problem),
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Problem::from(error).into()
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        Problem::from(invalid).into()
    }
}
