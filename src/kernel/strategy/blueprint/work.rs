//! A checked plan as it runs: which steps come next, and with what arguments.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::plan::Step;
use super::reference::{Filler, Obstacle};
use crate::kernel::heal::{self, Call};
use crate::kernel::strategy::talk::{self, May};
use crate::kernel::{Called, Standing, State};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Work {
    /// The steps that have yet to be reached, each after those that it needs.
    waiting: Vec<Step>,
    /// The number of each step's call, by its id.
    numbers: BTreeMap<String, usize>,
    /// What was meant by each reference to a field that is not there.
    pub(super) meant: BTreeMap<String, String>,
    /// A line for each step that will not run.
    pub(super) skipped: Vec<String>,
    /// The calls to make next. There are none once the plan is over.
    pub(super) round: Vec<Call>,
}

pub(super) enum Advance {
    To(Work),
    /// This reference is to be put right first.
    Misnamed(String),
}

impl Work {
    pub(super) fn on(steps: Vec<Step>) -> Self {
        Self { waiting: steps, ..Self::default() }
    }

    /// Makes a round of the steps whose dependencies have ended.
    pub(super) fn advance(&self, run: &State, may_mend: bool) -> Advance {
        let mut next = Self { waiting: Vec::new(), round: Vec::new(), ..self.clone() };
        let mut unended = Vec::new();
        for step in &self.waiting {
            if step.after.iter().any(|id| unended.contains(&id)) {
                unended.push(&step.id);
                next.waiting.push(step.clone());
                continue;
            }
            match next.call(step, run) {
                Ok(call) => {
                    next.round.push(call);
                    next.numbers.insert(step.id.clone(), run.calls_made() + next.round.len());
                    unended.push(&step.id);
                }
                Err(Obstacle { misnamed: Some(it), .. }) if may_mend && !self.meant.contains_key(&it) => {
                    return Advance::Misnamed(it);
                }
                Err(Obstacle { why, .. }) => {
                    next.skipped.push(format!("Step {} ({}) did not run: {why}", step.name(), step.tool));
                }
            }
        }
        Advance::To(next)
    }

    fn made<'a>(&self, id: &str, run: &'a State) -> Option<Called<'a>> {
        run.call(*self.numbers.get(id)?)
    }

    /// A step's tool, and what it gave.
    pub(super) fn result<'a>(&self, id: &str, run: &'a State) -> Option<(&'a str, &'a str)> {
        let made = self.made(id, run)?;
        let kept = made.observation.filter(|it| !it.is_withheld())?;
        Some((&made.call.name, &kept.result))
    }

    /// The step's call, with its references filled in.
    fn call(&self, step: &Step, run: &State) -> Result<Call, Obstacle> {
        for id in &step.after {
            let fate = match self.made(id, run).map(|made| made.standing()) {
                Some(Standing::Done) => continue,
                Some(Standing::Failed) => "failed",
                Some(Standing::Pending) => "waits for a person",
                Some(Standing::Unknown) => "has an unknown outcome",
                None => "did not run",
            };
            return Err(format!("it needs \"{id}\", which {fate}.").into());
        }
        let result_of = |id: &str| self.result(id, run).map(|(_, result)| result);
        let arguments = Filler::new(result_of, &self.meant).fill(&step.with)?;
        let call = heal::fitted(&step.tool, &arguments, run.tools(), |_| false)?;

        let twin =
            self.round.iter().any(|other| other.name == call.name && other.arguments == call.arguments);
        if talk::repeats(run, &call, May::Act) || (twin && talk::is_governed(run, &call)) {
            return Err("another call takes the same action.".to_owned().into());
        }
        // A result that is unwrapped into the arguments could otherwise pass a hold.
        let reason = |arguments: &serde_json::Value| arguments[heal::OVERRIDE].clone();
        if reason(&call.arguments) != reason(&step.with) {
            return Err("a result can't override a hold.".to_owned().into());
        }
        Ok(call)
    }
}
