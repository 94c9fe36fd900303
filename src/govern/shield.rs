//! Running other people's code so that an error, a panic or a hang becomes a value.

use std::any::Any;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument as _;

use crate::domain::BoxError;
use crate::domain::clock::{Clock, human};
use crate::domain::text::describe;
use crate::domain::wake::{Cause, Chooser, Conclusion, Interrupted, Outcome};
use crate::model;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) error: String,
    pub(crate) retry_after: Option<Duration>,
    interrupted: Option<Interrupted>,
}

/// Marks an error as one of something outside that could not be read, for which no signal is to blame.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
#[cfg_attr(not(feature = "artifacts"), allow(dead_code, reason = "only retrievers raise it"))]
pub(crate) struct Outage(#[source] pub(crate) BoxError);

impl Failure {
    /// Looks through the error's causes for a model's, which decides how the entity backs off.
    pub(crate) fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = || std::iter::successors(Some(error), |error| error.source());
        let interrupted = causes().find_map(|cause| cause.downcast_ref()).copied();
        let (cause, retry_after) = match causes().find_map(|cause| cause.downcast_ref()) {
            _ if interrupted.is_some() => (Cause::Interrupted, None),
            None if causes().any(|cause| cause.is::<Outage>()) => (Cause::Outage, None),
            Some(model::Error::RateLimited { retry_after, .. }) => (Cause::RateLimited, *retry_after),
            Some(model::Error::Account(_)) => (Cause::Account, None),
            Some(model::Error::Transient(_) | model::Error::Unfinished(_) | model::Error::Unreserved(_)) => {
                (Cause::Outage, None)
            }
            Some(model::Error::OverBudget { resets_in, .. }) => (Cause::Budget, Some(*resets_in)),
            Some(model::Error::BadRequest(_)) | None => (Cause::Error, None),
        };
        Self { cause, error: describe(error), retry_after, interrupted }
    }

    fn new(cause: Cause, error: String) -> Self {
        Self { cause, error, retry_after: None, interrupted: None }
    }

    /// Makes the next wake wait for as long as this failure asks, unless it waits longer already.
    pub(crate) fn delay(&self, conclusion: &mut Conclusion) {
        if self.retry_after > conclusion.retry_after {
            conclusion.retry_after = self.retry_after;
            conclusion.held_by =
                if self.cause == Cause::Budget { Chooser::Budget } else { Chooser::RateLimit };
        }
    }
}

impl From<Failure> for Conclusion {
    fn from(failure: Failure) -> Self {
        let mut conclusion = Outcome::Failed { cause: failure.cause, error: failure.error.clone() }.into();
        failure.delay(&mut conclusion);
        Self { interrupted: failure.interrupted, ..conclusion }
    }
}

/// Runs `work` as a task of its own, so that even if it blocks its thread, the lease and the timeout go on.
pub(crate) async fn shield<T: Send + 'static>(
    who: &'static str,
    clock: &dyn Clock,
    timeout: Duration,
    work: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<T, Failure> {
    let out_of_time = clock.sleep(timeout);
    let task = AbortOnDropHandle::new(tokio::spawn(work.instrument(tracing::debug_span!("step", who))));
    tokio::select! {
        biased;
        ended = task => match ended.map_err(|error| error.try_into_panic()) {
            Ok(result) => result.map_err(|error| Failure::of(&*error)),
            Err(Ok(panic)) => Err(Failure::new(Cause::Panic, format!("{who} panicked: {}", panic_message(&*panic)))),
            // The runtime is shutting down. That is a crash, and the wake goes on after it.
            Err(Err(_)) => std::future::pending().await,
        },
        () = out_of_time => Err(Failure::new(Cause::Timeout, format!("{who} took longer than {}", human(timeout)))),
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}
