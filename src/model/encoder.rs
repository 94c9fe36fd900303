//! Models that read text and write none: embedders and classifiers.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::Error;
use crate::domain::Usage;

/// Maps texts to vectors that are close when the texts mean much the same.
///
/// # Contract
///
/// - It returns one vector for each text, in order, and all of one length. It cuts a text that is too long.
/// - Vectors are comparable for as long as its name stays the same.
/// - Its calls end and its errors hold no credential, as a [`Model`](super::Model)'s.
#[async_trait]
pub trait Embedder: Send + Sync + 'static {
    /// The model's name, as prices and stored vectors know it.
    fn name(&self) -> &str;

    /// Embeds the texts.
    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, Error>;

    /// Whether its calls count against budgets. Those of a model in this process do not.
    fn is_billed(&self) -> bool {
        true
    }
}

/// What an [`Embedder`] returns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Embeddings {
    /// A vector for each text. They need not have unit length.
    pub vectors: Vec<Vec<f32>>,
    /// What the call used.
    pub usage: Usage,
}

/// The cosine of the angle between two vectors: 1 if they point the same way, 0 if they are unrelated.
///
/// Vectors that can't be compared, because their lengths differ or one is zero or not finite, give 0.
pub fn similarity(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = dot(a, b) / (dot(a, a).sqrt() * dot(b, b).sqrt());
    if a.len() == b.len() && cosine.is_finite() { cosine.clamp(-1.0, 1.0) } else { 0.0 }
}

/// The probability of each of a classifier's labels, which are in lower case.
pub type Scores = BTreeMap<String, f32>;

/// Gives texts, or pairs of texts, a probability for each of a fixed set of labels.
///
/// # Contract
///
/// - It returns scores for each input, in order.
/// - It may cut an input at [`max_bytes`](Classifier::max_bytes), so callers split what is longer.
/// - It may read an input in parts, so even the scores of labels that exclude each other need not add up to 1.
#[async_trait]
pub trait Classifier: Send + Sync + 'static {
    /// The model's name.
    fn name(&self) -> &str;

    /// Scores each text or, as for entailment, each premise with its hypothesis.
    async fn classify(&self, inputs: &[(&str, Option<&str>)]) -> Result<Vec<Scores>, Error>;

    /// How much of one input it is sure to read.
    fn max_bytes(&self) -> usize;
}

#[async_trait]
impl<E: Embedder + ?Sized> Embedder for Arc<E> {
    fn name(&self) -> &str {
        (**self).name()
    }

    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, Error> {
        (**self).embed(texts).await
    }

    fn is_billed(&self) -> bool {
        (**self).is_billed()
    }
}

#[async_trait]
impl<C: Classifier + ?Sized> Classifier for Arc<C> {
    fn name(&self) -> &str {
        (**self).name()
    }

    async fn classify(&self, inputs: &[(&str, Option<&str>)]) -> Result<Vec<Scores>, Error> {
        (**self).classify(inputs).await
    }

    fn max_bytes(&self) -> usize {
        (**self).max_bytes()
    }
}
