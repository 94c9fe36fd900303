use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::job::Wiring;
use super::key::check_word;
use super::{Artifact, Error, Item, Reaction, Record};
use crate::domain::clock::IntoDuration;
use crate::domain::{BoxError, Invalid, Mistake};
use crate::tool::Governed;

type Work = BoxFuture<'static, Result<(), BoxError>>;
/// Given the subject, or all that its listing holds.
type Body = Box<dyn Fn(&[Arc<Record>], Reaction) -> Result<Work, Error> + Send + Sync>;

/// A function from artifacts to effects, with the kinds that it consumes and produces.
///
/// # Contract
///
/// - It may be run again, or dropped at any `await`. So it has effects only through its [`Reaction`].
/// - All that it learns comes through the reaction too, or a replay will not agree with it.
/// - An error, a panic or a timeout commits nothing. The job is tried again later, and other jobs go on.
pub struct Producer {
    pub(super) name: Arc<str>,
    pub(super) wiring: Wiring,
    pub(super) consumes: BTreeSet<&'static str>,
    pub(super) produces: BTreeSet<&'static str>,
    pub(super) tools: Vec<Governed>,
    pub(super) timeout: Duration,
    pub(super) body: Body,
    mistake: Mistake,
}

impl Producer {
    /// Runs for each `T` that appears or changes. When one is removed, what was derived for it is withdrawn.
    pub fn each<T: Artifact, F>(
        name: &str,
        body: impl Fn(Item<T>, Reaction) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        Self::new::<T>(name, true, Box::new(move |it, reaction| Ok(Box::pin(body(it[0].parse()?, reaction)))))
    }

    /// Runs on every `T` together, once for any number that appeared, changed or were removed.
    pub fn all<T: Artifact, F>(
        name: &str,
        body: impl Fn(Vec<Item<T>>, Reaction) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let parse = |records: &[Arc<Record>]| records.iter().map(|it| it.parse()).collect::<Result<_, _>>();
        Self::new::<T>(name, false, Box::new(move |all, reaction| Ok(Box::pin(body(parse(all)?, reaction)))))
    }

    fn new<T: Artifact>(name: &str, each: bool, body: Body) -> Self {
        Self {
            name: name.into(),
            wiring: Wiring { kind: T::KIND.into(), each, revision: 1 },
            consumes: [T::KIND].into(),
            produces: BTreeSet::new(),
            tools: Vec::new(),
            timeout: Duration::from_mins(4),
            body,
            mistake: Mistake::default(),
        }
    }

    /// Lets it read another kind. A job runs again only for those artifacts that it did read.
    pub fn consumes<T: Artifact>(mut self) -> Self {
        self.consumes.insert(T::KIND);
        self
    }

    /// Lets it write a kind, and read it.
    pub fn produces<T: Artifact>(mut self) -> Self {
        self.produces.insert(T::KIND);
        self
    }

    /// Lets it [act](Reaction::act) with this tool.
    pub fn tool(mut self, tool: Governed) -> Self {
        self.tools.push(tool);
        self
    }

    /// Numbers its code, from 1. When the number changes, all its jobs run again.
    pub fn revision(mut self, revision: u32) -> Self {
        self.wiring.revision = revision;
        self
    }

    /// Sets how long one reaction may take. It ends sooner if its wake is about to. Default: 4 minutes.
    pub fn timeout(mut self, timeout: impl IntoDuration) -> Self {
        self.timeout = self.mistake.keep(timeout.into_duration()).unwrap_or_default();
        self
    }

    pub(super) fn check(&self) -> Result<(), Invalid> {
        self.mistake.check()?;
        check_word("a producer's name", &self.name)?;
        self.consumes.union(&self.produces).try_for_each(|kind| check_word("an artifact's kind", kind))?;
        Invalid::unless(self.wiring.revision > 0, "a producer's revision", "at least 1")?;
        self.tools.iter().try_for_each(Governed::check)
    }

    pub(super) fn require(&self, declared: bool, name: &str, method: &'static str) -> Result<(), Error> {
        let undeclared = || Error::Undeclared { producer: self.name.to_string(), name: name.into(), method };
        declared.then_some(()).ok_or_else(undeclared)
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer")
            .field("name", &self.name)
            .field("consumes", &self.consumes)
            .field("produces", &self.produces)
            .finish_non_exhaustive()
    }
}
