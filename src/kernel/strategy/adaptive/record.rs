//! How each strategy has fared on each kind of task, and what follows from that.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{KEY, Pick};
use crate::domain::Error;
use crate::kernel::strategy::handover;
use crate::kernel::{Ending, Hook, Phase, Remark, Scene, Side, State, Subject};
use crate::store::{Batch, Shelf};

const DOCUMENT: &str = "outcomes";
/// How many outcomes of one kind of task are kept. A strategy is tried again once its failures are older.
const KEPT: usize = 50;
/// By how many of its latest outcomes a strategy is judged.
const JUDGED: usize = 5;
/// How many times an outcome may lose the race with another run's. One that is left out changes little.
const WRITES: usize = 5;

/// For each kind of task, oldest first.
type Outcomes = BTreeMap<String, Vec<Outcome>>;

#[derive(Clone, Serialize, Deserialize)]
struct Outcome {
    strategy: String,
    answered: bool,
}

pub(super) struct Candidate {
    pub(super) name: String,
    pub(super) has_tools: bool,
}

/// Before a task, writes what the outcomes advise into its journal. After it, adds its own outcome.
pub(super) struct Recorder(pub(super) Vec<Candidate>);

/// The strategy that the journal advises for this kind of task, if not the kind's own.
pub(super) fn stand_in<'a>(run: &'a State, kind: &str) -> Option<&'a str> {
    run.remarks().filter(|remark| remark.kind == KEY).find_map(|remark| remark.detail[kind].as_str())
}

#[async_trait]
impl Hook for Recorder {
    async fn on(&self, side: Side, phase: Phase, subject: Subject<'_>, run: Scene<'_>) -> Result<(), Ending> {
        let shelf = || run.context().shared_shelf().map(|shelf| shelf.within(KEY));
        let done = match (side, phase, subject) {
            (Side::After, Phase::Guardrail, _) if let Some(shelf) = shelf() => self.advise(&shelf, run).await,
            (Side::After, Phase::Finish, Subject::Ending(ending))
                if let (Some(shelf), Some((kind, outcome))) = (shelf(), outcome(&run, ending)) =>
            {
                self.add(&shelf, &kind, &outcome).await
            }
            _ => Ok(()),
        };
        // The task can be done without them.
        if let Err(error) = done {
            run.remark(Remark::new(
                KEY,
                format!("The strategies' outcomes could not be kept up: {error}."),
                (),
            ));
        }
        Ok(())
    }
}

impl Recorder {
    async fn advise(&self, shelf: &Shelf, run: Scene<'_>) -> Result<(), Error> {
        let (outcomes, _) = read(shelf).await?;
        let advice = BTreeMap::from_iter(self.0.iter().filter_map(|own| {
            let best = self.best(own, outcomes.get(&own.name)?);
            (best != own.name).then_some((&own.name, best))
        }));
        if !advice.is_empty() {
            let each = Vec::from_iter(advice.iter().map(|(own, best)| format!("{best} stands in for {own}")));
            run.remark(Remark::new(
                KEY,
                format!("After repeated failures, {}.", each.join(", and ")),
                advice,
            ));
        }
        Ok(())
    }

    /// The first that is not failing or, if all are, the one that was tried longest ago.
    fn best<'a>(&'a self, own: &'a Candidate, outcomes: &[Outcome]) -> &'a str {
        // One without tools would answer, and so seem to succeed, without doing the task.
        let able = || [own].into_iter().chain(&self.0).filter(|it| it.has_tools || !own.has_tools);
        let is_failing = |it: &Candidate| {
            let latest = outcomes.iter().rev().filter(|outcome| outcome.strategy == it.name).take(JUDGED);
            let (won, lost): (Vec<_>, Vec<_>) = latest.partition(|outcome| outcome.answered);
            lost.len() >= 2 && lost.len() > won.len()
        };
        let tried = |it: &&Candidate| outcomes.iter().rposition(|outcome| outcome.strategy == it.name);
        &able().find(|it| !is_failing(it)).or_else(|| able().min_by_key(tried)).unwrap_or(own).name
    }

    async fn add(&self, shelf: &Shelf, kind: &str, outcome: &Outcome) -> Result<(), Error> {
        for _ in 0..WRITES {
            let (mut outcomes, version) = read(shelf).await?;
            let of_kind = outcomes.entry(kind.into()).or_default();
            of_kind.push(outcome.clone());
            of_kind.drain(..of_kind.len().saturating_sub(KEPT));
            outcomes.retain(|kind, _| self.0.iter().any(|it| it.name == *kind));
            let mut batch = Batch::default();
            batch.expect(DOCUMENT, version).put(DOCUMENT, json!(outcomes));
            if shelf.write(batch).await?.is_some() {
                break;
            }
        }
        Ok(())
    }
}

async fn read(shelf: &Shelf) -> Result<(Outcomes, Option<u64>), Error> {
    let Some(document) = shelf.get(DOCUMENT).await? else { return Ok(Default::default()) };
    Ok((shelf.parse(&document)?, Some(document.version)))
}

/// The task's kind and outcome, unless the ending says nothing about the strategy. An answer counts against a
/// strategy that had to be switched away from.
fn outcome(run: &State, ending: &Ending) -> Option<(String, Outcome)> {
    let Pick { kind, strategy } = run.turn().iter().rev().find_map(|entry| handover::noted(entry, KEY))?;
    let saw_it_through =
        handover::involves(handover::switches(run).next()?, &handover::stage(KEY, &strategy));
    let answered = match ending {
        Ending::Answered(_) => saw_it_through,
        Ending::Abstained(_) | Ending::Stuck(_) | Ending::OutOfSteps | Ending::OutOfTime => false,
        _ => return None,
    };
    Some((kind, Outcome { strategy, answered }))
}
