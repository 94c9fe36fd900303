//! Telling a person that something needs them.

#[cfg(feature = "builtins")]
mod command;
mod courier;
#[cfg(feature = "builtins")]
mod webhook;

use async_trait::async_trait;

#[cfg(feature = "builtins")]
pub use command::Command;
pub(crate) use courier::Courier;
#[cfg(feature = "builtins")]
pub use webhook::Webhook;

use crate::domain::BoxError;
pub use crate::domain::notice::{Kind, Notice, Trouble};

/// A way to reach a person. An async closure that takes a [`Notice`] is one.
///
/// # Contract
///
/// - A notice is stored in the same transaction as what it tells of, and one worker of the fleet delivers it.
/// - After an error, or 15 seconds, it is tried again with a growing pause, until it is delivered or no longer
///   matters. Such a try, or one after a crash in mid-delivery, has the same [`id`](Notice::id).
/// - An error's message is shown to observers, so it must hold no secret.
#[async_trait]
pub trait Notify: Send + Sync + 'static {
    /// Delivers one notice.
    async fn notify(&self, notice: Notice) -> Result<(), BoxError>;
}

#[async_trait]
impl<F, Fut> Notify for F
where
    F: Fn(Notice) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<(), BoxError>> + Send,
{
    async fn notify(&self, notice: Notice) -> Result<(), BoxError> {
        self(notice).await
    }
}
