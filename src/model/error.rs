use std::fmt::Display;
use std::time::Duration;

/// Why a model call failed, sorted by what can be done about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The provider wants fewer calls. Wait.
    #[error("the model is rate limited: {message}")]
    RateLimited {
        /// How long the provider asked us to wait.
        retry_after: Option<Duration>,
        /// The provider's words.
        message: String,
    },
    /// A bad key or an empty account. An operator must act.
    #[error("the model's provider refused the account (check the API key and billing): {0}")]
    Account(String),
    /// An outage, in which nothing was generated. The same call may work later.
    #[error("the model is unavailable: {0}")]
    Transient(String),
    /// Transient too, but it may have been billed: a timeout, or a reply that broke off.
    #[error("the model's reply did not arrive whole: {0}")]
    Unfinished(String),
    /// A budget has no room for the call, which was not made.
    #[error("the model was not called: {message}")]
    OverBudget {
        /// How long it is until the budget resets.
        resets_in: Duration,
        /// Which budget, and what the call needed.
        message: String,
    },
    /// The store could not reserve the call's cost, so it was not made. The model is not at fault.
    #[error("the model was not called, since its cost could not be reserved: {0}")]
    Unreserved(String),
    /// The request or the model's settings are at fault. The same call will fail again.
    #[error("the model request is not valid: {0}")]
    BadRequest(String),
}

impl Error {
    /// A [`Transient`](Error::Transient) error from any cause.
    pub fn transient(cause: impl Display) -> Self {
        Self::Transient(cause.to_string())
    }
}
