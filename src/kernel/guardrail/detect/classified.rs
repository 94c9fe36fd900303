//! Detecting with a classifier.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use super::plain::Plain;
use super::{Detector, Finding, Models, parts};
use crate::domain::{BoxError, Invalid};
use crate::model::Classifier;

/// How many parts go into one call, so that a check that has run out of time stops soon.
const BATCH: usize = 8;

/// A detector that finds the passages to which a [`Classifier`] gives certain labels.
///
/// A long text is split into parts that overlap, and a finding is a whole part. The check fails if the classifier
/// lacks one of the labels.
#[derive(Clone)]
pub struct Classified {
    classifier: Arc<dyn Classifier>,
    labels: Vec<String>,
    threshold: f32,
}

impl Classified {
    /// Finds what has any of these labels with a probability of `threshold` or more.
    pub fn new(
        classifier: impl Classifier,
        labels: impl IntoIterator<Item: AsRef<str>>,
        threshold: f32,
    ) -> Result<Self, Invalid> {
        let labels = Vec::from_iter(labels.into_iter().map(|label| label.as_ref().trim().to_lowercase()));
        Invalid::unless(!labels.is_empty(), "the labels", "at least one")?;
        Invalid::unless(threshold > 0.0 && threshold <= 1.0, "the threshold", "above 0, and 1 at most")?;
        Ok(Self { classifier: Arc::new(classifier), labels, threshold })
    }
}

#[async_trait]
impl Detector for Classified {
    fn name(&self) -> &str {
        self.classifier.name()
    }

    async fn detect(&self, text: &str, _: &Models) -> Result<Vec<Finding>, BoxError> {
        let (plain, mut findings) = (Plain::of(text), Vec::new());
        let parts = parts(&plain.text, self.classifier.max_bytes()).filter(|part| !part.is_empty());
        for batch in Vec::from_iter(parts).chunks(BATCH) {
            let inputs = Vec::from_iter(batch.iter().map(|part| (&plain.text[part.clone()], None)));
            let scored = self.classifier.classify(&inputs).await?;
            if scored.len() != batch.len() {
                return Err("the classifier did not score every part".into());
            }
            for (part, scores) in batch.iter().zip(scored) {
                for label in &self.labels {
                    let Some(score) = scores.get(label).filter(|score| !score.is_nan()) else {
                        let known = Vec::from_iter(scores.keys());
                        return Err(
                            format!("the classifier has no score for {label:?}, among {known:?}").into()
                        );
                    };
                    if *score >= self.threshold {
                        findings.push(Finding::new(label, plain.origin(part.clone())));
                    }
                }
            }
        }
        Ok(findings)
    }
}

impl fmt::Debug for Classified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Classified").field("classifier", &self.name()).finish_non_exhaustive()
    }
}
