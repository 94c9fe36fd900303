//! What a guardrail looks with.

mod checksum;
mod classified;
mod judge;
mod personal;
mod phrases;
mod plain;
mod rules;
mod secrets;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{mpsc, oneshot};

pub use self::classified::Classified;
pub use self::judge::Judge;
pub use self::rules::Rules;
use crate::domain::BoxError;
use crate::model::{self, Model, Reply, Request};

/// Finds things in a text. [`Rules`], [`Classified`] and [`Judge`] are built in.
///
/// # Contract
///
/// - It reads all of the text, or returns an error. An error, a panic or a hang blocks the text.
/// - JSON comes as lines of `key: value`, with its escapes undone.
/// - Its name, its findings' kinds and its errors are put on record, so they never quote the text.
/// - It calls a model only through `models`, so that budgets hold.
#[async_trait]
pub trait Detector: Send + Sync + 'static {
    /// What remarks and marks call its guardrail.
    fn name(&self) -> &str;

    /// All that it finds, in any order.
    async fn detect(&self, text: &str, models: &Models) -> Result<Vec<Finding>, BoxError>;

    /// Whether it sends the text to a model or a service. It then comes last, and sees only what the others left.
    fn sends_text(&self) -> bool {
        false
    }
}

#[async_trait]
impl<D: Detector + ?Sized> Detector for Arc<D> {
    fn name(&self) -> &str {
        (**self).name()
    }

    async fn detect(&self, text: &str, models: &Models) -> Result<Vec<Finding>, BoxError> {
        (**self).detect(text, models).await
    }

    fn sends_text(&self) -> bool {
        (**self).sends_text()
    }
}

/// One thing that a [`Detector`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What it is, in a word such as `email`.
    pub kind: String,
    /// Its bytes in the text, which are what a redaction removes.
    pub span: Range<usize>,
}

impl Finding {
    /// A finding of this kind, at these bytes.
    pub fn new(kind: impl Into<String>, span: Range<usize>) -> Self {
        Self { kind: kind.into(), span }
    }
}

/// A request to a model, and where its reply goes.
pub(super) type Question = (Arc<dyn Model>, Request, oneshot::Sender<Result<Reply, model::Error>>);

/// A detector's way to models. A check is a task of its own, so its questions go back to its run or wake.
#[derive(Debug)]
pub struct Models(pub(super) Option<mpsc::UnboundedSender<Question>>);

impl Models {
    /// Calls models directly, for a detector that is used outside a kernel.
    pub fn unmetered() -> Self {
        Self(None)
    }

    /// Calls a model within the budgets. In a run, this is [`Scene::consult`](crate::kernel::Scene::consult).
    pub async fn consult(&self, model: &Arc<dyn Model>, request: Request) -> Result<Reply, model::Error> {
        let Some(questions) = &self.0 else { return model.complete(&request).await };
        let (answer, answered) = oneshot::channel();
        _ = questions.send((model.clone(), request, answer));
        answered.await.map_err(model::Error::transient)?
    }
}

/// Covers the text with parts of `size` bytes at most. Each repeats the last quarter of the one before, so what is
/// no longer than that is whole in one of them.
fn parts(text: &str, size: usize) -> impl Iterator<Item = Range<usize>> {
    let size = size.max(16);
    let from = move |start: usize| start..text.floor_char_boundary(start.saturating_add(size));
    std::iter::successors(Some(from(0)), move |last| {
        (last.end < text.len()).then(|| from(text.floor_char_boundary(last.end - size / 4)))
    })
}
