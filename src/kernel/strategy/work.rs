//! Work that is too slow for [`Strategy::next`](super::Strategy::next).

use std::sync::Arc;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

type Job = dyn Fn(&CancellationToken) -> Value + Send + Sync;

/// A computation with no effect outside the run. It gets a thread of its own, so it holds up neither the run's
/// lease nor its timeout. Its result is kept as a note, which a resumed or replayed run takes as read.
#[derive(Clone)]
pub struct Work(Arc<Job>);

impl Work {
    /// The token is cancelled once nobody waits for the result.
    pub fn new(job: impl Fn(&CancellationToken) -> Value + Send + Sync + 'static) -> Self {
        Self(Arc::new(job))
    }

    pub(in crate::kernel) async fn done(self) -> Result<Value, tokio::task::JoinError> {
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.clone().drop_guard();
        tokio::task::spawn_blocking(move || self.0(&abandoned)).await
    }
}

impl PartialEq for Work {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Work {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Work").finish_non_exhaustive()
    }
}
