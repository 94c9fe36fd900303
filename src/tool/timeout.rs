use std::time::Duration;

use crate::domain::BoxError;
use crate::domain::clock::human;

/// How long a built-in tool waits for a program or a server.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Timeout(pub(super) Option<Duration>);

impl Timeout {
    pub(super) async fn bound<T>(self, call: impl Future<Output = T>) -> Result<T, BoxError> {
        let limit = self.0.unwrap_or(Duration::from_mins(1));
        let late = |_| format!("it took longer than {}", human(limit)).into();
        tokio::time::timeout(limit, call).await.map_err(late)
    }
}
