use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::job::Wiring;
use super::{Artifact, Context, Error, Item, Key, Patch, Producer};
use crate::agent::Wake;
use crate::domain::{BoxError, Invalid, Mistake};

type Hook<I, O> = Box<dyn Fn(I) -> BoxFuture<'static, Result<O, BoxError>> + Send + Sync>;
/// Adds a signal's payload to a patch, given the signal's id.
type Convert = Box<dyn Fn(&str, &serde_json::Value, &mut Patch) -> Result<Key, Error> + Send + Sync>;

/// Producers, and the means to run those that are due. As an [`Agent`](crate::Agent), it works on the entity's
/// stored [`Context`]. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Reactor {
    pub(super) parts: Arc<Builder>,
    pub(super) wiring: Arc<BTreeMap<Arc<str>, Wiring>>,
}

/// Sets up a [`Reactor`].
#[must_use]
pub struct Builder {
    pub(super) producers: Vec<Arc<Producer>>,
    pub(super) signals: BTreeMap<String, Convert>,
    pub(super) intakes: Vec<Hook<(Wake, Context), ()>>,
    pub(super) retrievers: BTreeSet<String>,
    pub(super) output: Option<Hook<Context, String>>,
    pub(super) concurrency: usize,
    pub(super) max_reactions: usize,
    pub(super) max_depth: u32,
    pub(super) keep_commits: u64,
    pub(super) mistake: Mistake,
}

impl Reactor {
    /// Starts with no producers.
    pub fn builder() -> Builder {
        Builder {
            producers: Vec::new(),
            signals: BTreeMap::new(),
            intakes: Vec::new(),
            retrievers: BTreeSet::new(),
            output: None,
            concurrency: 1,
            max_reactions: 10_000,
            max_depth: 50,
            keep_commits: 10_000,
            mistake: Mistake::default(),
        }
    }
}

impl Builder {
    /// Adds a producer. Its name is stored with its work, so a new name is a new producer.
    pub fn producer(mut self, producer: Producer) -> Self {
        self.producers.push(producer.into());
        self
    }

    /// Makes the payload of each signal of this kind a `T`, under the signal's id or, if that is missing or unfit,
    /// `signal#` and its number.
    pub fn signals<T: Artifact>(self, kind: &str) -> Self {
        self.convert::<T>(kind, |id, _| id.into())
    }

    /// The same, under an id that is taken from the payload, so that a later signal can replace it.
    pub fn signals_by<T: Artifact>(
        self,
        kind: &str,
        id: impl Fn(&T) -> String + Send + Sync + 'static,
    ) -> Self {
        self.convert(kind, move |_, value| id(value))
    }

    fn convert<T: Artifact>(
        mut self,
        kind: &str,
        id: impl Fn(&str, &T) -> String + Send + Sync + 'static,
    ) -> Self {
        let convert: Convert = Box::new(move |own_id, payload, patch| {
            let item = Item::<T>::parse(&Key::ours(T::KIND, own_id), payload)?;
            patch.put(&id(own_id, &item.value), &item.value)
        });
        self.signals.insert(kind.into(), convert);
        self
    }

    /// Runs `intake` at the start of each wake, to bring the world into the context. Putting what is there already
    /// changes nothing. If it fails, the work that is due is still done, and then the wake fails.
    pub fn intake<F>(mut self, intake: impl Fn(Wake, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.intakes.push(Box::new(move |(wake, context)| Box::pin(intake(wake, context))));
        self
    }

    /// Makes the wake's output from the context, after the work. By default it counts the reactions.
    pub fn output<F>(self, output: impl Fn(Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        Self { output: Some(Box::new(move |context| Box::pin(output(context)))), ..self }
    }

    /// Sets how many of one producer's jobs run at once. They commit in a fixed order. Default: 1.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Sets how many jobs one wake or one settling tries. The rest stay due. Default: 10,000.
    pub fn max_reactions(self, max_reactions: usize) -> Self {
        Self { max_reactions, ..self }
    }

    /// Sets how many reactions may lead one to the next from a change outside. Default: 50.
    pub fn max_depth(self, max_depth: u32) -> Self {
        Self { max_depth, ..self }
    }

    /// Sets how many commits are kept, at least. Default: 10,000.
    pub fn keep_commits(self, keep_commits: u64) -> Self {
        Self { keep_commits, ..self }
    }

    /// Checks the settings and the producers.
    pub fn build(mut self) -> Result<Reactor, Error> {
        self.mistake.check()?;
        self.producers.iter().try_for_each(|producer| producer.check())?;
        Invalid::unless(self.concurrency > 0, "concurrency", "at least 1")?;
        Invalid::unless(self.max_reactions > 0, "max_reactions", "at least 1")?;
        Invalid::unless(self.max_depth > 0, "max_depth", "at least 1")?;
        let wiring =
            BTreeMap::from_iter(self.producers.iter().map(|it| (it.name.clone(), it.wiring.clone())));
        Invalid::unless(wiring.len() == self.producers.len(), "each producer's name", "its own")?;
        self.producers = upstream_first(self.producers);
        Ok(Reactor { parts: self.into(), wiring: wiring.into() })
    }
}

/// Outside a cycle, a producer thus runs only once all that it may read is up to date.
fn upstream_first(mut rest: Vec<Arc<Producer>>) -> Vec<Arc<Producer>> {
    let mut order = Vec::new();
    while !rest.is_empty() {
        let feeds = |a: &Producer, b: &Producer| a.name != b.name && !a.produces.is_disjoint(&b.consumes);
        let ready = rest.iter().position(|it| !rest.iter().any(|other| feeds(other, it)));
        order.push(rest.remove(ready.unwrap_or(0)));
    }
    order
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("producers", &self.producers).finish_non_exhaustive()
    }
}
