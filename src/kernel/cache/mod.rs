//! Serving a reply that a model has given before: to the same request, or to a question that means the same.

mod caching;
mod harvest;
mod stock;
mod wording;

use std::sync::Arc;
use std::time::Duration;

use self::caching::Caching;
use super::Builder;
use crate::domain::clock::IntoDuration;
use crate::domain::{Invalid, Mistake};
use crate::model::Embedder;

/// The list of this many replies, with their questions, fits in one document.
const MOST_REPLIES: usize = 2_000;

/// Keeps the replies of runs that answered with their entity, and serves them again at no cost.
///
/// It stands in for a model and never for a tool: the calls in a cached reply run, and a cached answer is checked,
/// like any others. `docs/routing.md` says what is served and what is kept.
#[derive(Clone)]
#[must_use = "give it to `Builder::cache`"]
pub struct Cache {
    embedder: Option<Arc<dyn Embedder>>,
    threshold: f32,
    ttl: Duration,
    capacity: usize,
    version: String,
    mistake: Mistake,
}

impl Cache {
    /// Serves a reply only to the same whole request, with the same results in it.
    pub fn exact() -> Self {
        let (embedder, version, mistake) = Default::default();
        Self { embedder, threshold: 0.93, ttl: Duration::from_hours(24), capacity: 256, version, mistake }
    }

    /// Also serves an answer to a short question that means the same, in a standalone run that has no tools.
    pub fn semantic(embedder: impl Embedder) -> Self {
        Self { embedder: Some(Arc::new(embedder)), ..Self::exact() }
    }

    /// Sets the least [similarity](crate::model::similarity) of two questions that mean the same. Default: 0.93,
    /// which suits `all-MiniLM-L6-v2`. Other embedders have other scales.
    pub fn threshold(self, similarity: f32) -> Self {
        Self { threshold: similarity, ..self }
    }

    /// Sets how long a reply is served after a model gave it. Default: 24 hours.
    pub fn ttl(mut self, ttl: impl IntoDuration) -> Self {
        self.ttl = self.mistake.keep(ttl.into_duration()).unwrap_or_default();
        self
    }

    /// Sets how many replies each entity keeps, up to 2,000. The oldest go first. Default: 256.
    pub fn capacity(self, replies: usize) -> Self {
        Self { capacity: replies, ..self }
    }

    /// Serves only what was kept under this same text. Change it with whatever changes a model's replies but not
    /// its name, such as a provider's `extra_body`.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: version.into(), ..self }
    }

    /// The mistake that [`Builder::build`] would report.
    pub fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        Invalid::unless(!self.ttl.is_zero(), "a cache's time to live", "longer than zero")?;
        Invalid::unless(
            (1..=MOST_REPLIES).contains(&self.capacity),
            "a cache's capacity",
            "from 1 to 2,000",
        )?;
        let is_cosine = self.threshold > 0.0 && self.threshold <= 1.0;
        Invalid::unless(is_cosine, "a cache's threshold", "above 0, and 1 at most")
    }

    /// `routed` names the models that a router chooses among.
    pub(super) fn for_models<'a>(self, routed: impl Iterator<Item = &'a str>) -> Result<Caching, Invalid> {
        self.check().map(|()| Caching { cache: self, routed: routed.map(String::from).collect() })
    }
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache").field("ttl", &self.ttl).finish_non_exhaustive()
    }
}

impl Builder {
    /// Caches replies for runs in a wake, and for durable runs that are [about](super::Task::about) an entity.
    pub fn cache(mut self, cache: Cache) -> Self {
        self.cache = Some(cache);
        self
    }
}
