//! Running one agent as a part of another.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent::{Agent, Draft, Transcript, Wake};
use crate::domain::text::check_name;
use crate::domain::{BoxError, Invalid};
use crate::govern::shield;

/// All that a new attempt needs of a part that has finished.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) output: String,
    pub(crate) changed: Option<bool>,
    draft: Draft,
}

impl Answer {
    pub(crate) async fn of(agent: &dyn Agent, wake: &Wake) -> Result<Self, BoxError> {
        let wake = wake.drafting();
        let mut transcript = agent.run(wake.clone()).await?;
        let (output, changed) = (std::mem::take(&mut transcript.output), transcript.changed.take());
        wake.absorb(&transcript);
        Ok(Self { output, changed, draft: wake.draft() })
    }

    /// Makes what the part proposed count.
    pub(crate) fn adopt(&self, wake: &Wake) {
        wake.adopt(self.draft.clone());
    }

    pub(super) fn transcript(&self) -> Transcript {
        let mut transcript = Transcript::new(&self.output);
        transcript.changed = self.changed;
        transcript
    }
}

/// Runs `work` as a task of its own, in which a panic or a hang becomes an error. Its own error keeps its type.
pub(crate) async fn isolated<T: Send + 'static>(
    wake: &Wake,
    timeout: Option<Duration>,
    work: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<T, BoxError> {
    let timeout = timeout.unwrap_or(wake.claim().bounds.timeout);
    let ran = shield("it", wake.scope().clock(), timeout, async move { Ok(work.await) }).await;
    ran.unwrap_or_else(|failure| Err(failure.error.into()))
}

#[derive(Debug, thiserror::Error)]
#[error("{part} failed: {source}")]
struct Failed {
    part: String,
    source: BoxError,
}

/// Names the part, and keeps the cause for the scheduler to find a model's `Retry-After` in.
pub(crate) fn failure_of(part: &str, source: BoxError) -> BoxError {
    Box::new(Failed { part: part.into(), source })
}

/// Parts that shared a path would share their journals.
pub(crate) fn check_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<(), Invalid> {
    let mut seen = BTreeSet::new();
    names.into_iter().try_for_each(|name| {
        check_name("a part's name", name)?;
        if seen.insert(name) && !name.contains('/') { Ok(()) } else { Err(Invalid::PartName(name.into())) }
    })
}
