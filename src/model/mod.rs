//! One trait for language models, and the providers that implement it.

mod encoder;
mod error;
mod message;
#[cfg(feature = "providers")]
mod provider;

use std::sync::Arc;

use async_trait::async_trait;

pub use encoder::{Classifier, Embedder, Embeddings, Scores, similarity};
pub use error::Error;
pub use message::{Delta, Finish, Message, Reply, Request, ToolCall, ToolChoice, ToolResult};
#[cfg(feature = "providers")]
pub use provider::{Provider, ProviderEmbedder, from_env, from_vars};

/// A language model. To use a client of your own, implement [`name`](Model::name) and
/// [`complete`](Model::complete).
///
/// ```
/// use wakeloop::model::{Error, Model, Reply, Request};
/// # async fn my_client(_: &str) -> std::io::Result<String> { Ok(String::new()) }
///
/// struct Mine;
///
/// #[async_trait::async_trait]
/// impl Model for Mine {
///     fn name(&self) -> &str {
///         "mine"
///     }
///
///     async fn complete(&self, request: &Request) -> Result<Reply, Error> {
///         let text = my_client(&request.to_prompt()).await.map_err(Error::transient)?;
///         Ok(Reply::from_text(text))
///     }
/// }
/// ```
///
/// # Contract
///
/// - A call ends: it has a timeout of its own.
/// - A call never sleeps out a long rate limit. It returns [`Error::RateLimited`], and the scheduler
///   moves the next wake.
/// - A reply that hit the token limit says [`Finish::Length`], whatever else it holds.
/// - A failure that may have been billed is [`Error::Unfinished`], which budgets charge in full.
/// - No error holds a credential, because errors are written to the ledger.
#[async_trait]
pub trait Model: Send + Sync + 'static {
    /// The model's name, as prices and records know it.
    fn name(&self) -> &str;

    /// Answers a request.
    async fn complete(&self, request: &Request) -> Result<Reply, Error>;

    /// Answers a request, and hands each piece to `on_delta` as it arrives.
    ///
    /// The result is what [`complete`](Model::complete) would return. By default the text comes as one piece.
    async fn stream(
        &self,
        request: &Request,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, Error> {
        let reply = self.complete(request).await?;
        if !reply.text.is_empty() {
            on_delta(Delta::Text(reply.text.clone()));
        }
        Ok(reply)
    }
}

impl std::fmt::Debug for dyn Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Model").field(&self.name()).finish()
    }
}

#[async_trait]
impl<M: Model + ?Sized> Model for Arc<M> {
    fn name(&self) -> &str {
        (**self).name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        (**self).complete(request).await
    }

    async fn stream(
        &self,
        request: &Request,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, Error> {
        (**self).stream(request, on_delta).await
    }
}
