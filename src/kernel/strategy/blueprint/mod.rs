//! One plan of calls, checked without a model, and run in rounds by dependency.

mod plan;
mod reference;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::plan::{Plan, Step};
use self::reference::Filler;
use super::brief::Tools;
use super::question::Question;
use super::talk::{self, May, Place};
use super::{Intent, Strategy};
use crate::domain::text::cut;
use crate::kernel::heal::{self, Call};
use crate::kernel::{Entry, Observation, Standing, State, prompts};

const LONGEST: usize = 64;

const PLAN: &str = r#"Plan all the tool calls that the task still needs, and no others. They will run without you.
A step has an `id`, a `tool`, and its arguments in `with`. In an argument, {{a}} stands for the result of the step with the id a, and {{a.name}} for a field of it. Never guess a result. If a step must wait for others, list their ids in `after`.
Example: {"steps": [{"id": "a", "tool": "find_author", "with": {"book": "Emma"}}, {"id": "b", "tool": "list_books", "with": {"author": "{{a}}"}}]}"#;

/// Plans every call at once, checks the plan without a model, and runs it in parallel by dependency. The model then
/// answers with no tools, so nothing in a result can add a call.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Blueprint {
    length: usize,
    repairs: usize,
}

impl Default for Blueprint {
    fn default() -> Self {
        Self { length: 16, repairs: 2 }
    }
}

impl Blueprint {
    /// Sets the most calls in a plan, from 1 to 64. Default: 16.
    pub fn length(self, calls: usize) -> Self {
        Self { length: calls.clamp(1, LONGEST), ..self }
    }

    /// Sets how many times a plan that fails its check is sent back. After that the run abstains. Default: 2.
    pub fn repairs(self, repairs: usize) -> Self {
        Self { repairs, ..self }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Plan,
    Run(Work),
    /// With a line for each step that did not run.
    Answer(Vec<String>),
}

impl Place for Phase {
    const KEY: &str = "blueprint";
}

#[derive(Default, Serialize, Deserialize)]
struct Work {
    /// The steps that have yet to be reached, each after those that it needs.
    waiting: Vec<Step>,
    /// The number of each step's call, by its id.
    numbers: BTreeMap<String, usize>,
    skipped: Vec<String>,
    /// The calls to make next.
    round: Vec<Call>,
}

impl Strategy for Blueprint {
    fn next(&self, run: &State) -> Intent {
        let (phase, since) = Phase::of(run);
        match phase {
            Phase::Plan => {
                let question = Question::new(PLAN, Plan::schema(self.length));
                let question =
                    Question { tools: Tools::Callable, tries: self.repairs.saturating_add(1), ..question };
                question.ask_until(
                    run,
                    since,
                    |plan: Plan| plan.check(run),
                    |steps| match steps {
                        Ok(waiting) => Work { waiting, ..Work::default() }.advance(run),
                        Err(why) => Intent::Abstain(format!("no plan passed its check: {why}")),
                    },
                )
            }
            Phase::Run(work) if since.iter().any(|entry| matches!(entry, Entry::Acting(_))) => {
                work.advance(run)
            }
            Phase::Run(work) => Intent::Act(work.round),
            Phase::Answer(skipped) => {
                let skipped = String::from_iter(skipped.iter().map(|line| format!("{line}\n")));
                talk::suggest(since, || format!("{}{}", cut(&skipped, run.tier().window / 8), talk::ANSWER))
                    .unwrap_or_else(|| talk::converse(run, since, May::Answer))
            }
        }
    }
}

impl Work {
    /// Makes a round of the steps whose dependencies have ended, or ends the plan if there are none.
    fn advance(mut self, run: &State) -> Intent {
        self.round.clear();
        let mut unended: Vec<String> = Vec::new();
        for step in std::mem::take(&mut self.waiting) {
            if step.after.iter().any(|id| unended.contains(id)) {
                unended.push(step.id.clone());
                self.waiting.push(step);
                continue;
            }
            match self.call(&step, run) {
                Ok(call) => {
                    self.round.push(call);
                    self.numbers.insert(step.id.clone(), run.calls_made() + self.round.len());
                    unended.push(step.id);
                }
                Err(why) => {
                    self.skipped.push(format!("Step {} ({}) did not run: {why}", step.name(), step.tool))
                }
            }
        }
        if !self.round.is_empty() {
            return Phase::Run(self).note();
        }
        // No answer could pass, and to let the model make the call now would go round its dependencies.
        match run.deliverables().find(|(_, produced)| !produced) {
            Some((wanted, _)) => {
                Intent::Abstain([vec![prompts::missing(wanted)], self.skipped].concat().join(" "))
            }
            None => Phase::Answer(self.skipped).note(),
        }
    }

    fn outcome<'a>(&self, id: &str, run: &'a State) -> Option<&'a Observation> {
        run.call(*self.numbers.get(id)?)?.observation
    }

    /// The step's call with its references filled in, or why it must not run.
    fn call(&self, step: &Step, run: &State) -> Result<Call, String> {
        for id in &step.after {
            let fate = match self.outcome(id, run).map(|outcome| outcome.standing) {
                Some(Standing::Done) => continue,
                Some(Standing::Failed) => "failed",
                Some(Standing::Pending) => "waits for a person",
                Some(Standing::Unknown) => "has an unknown outcome",
                None => "did not run",
            };
            return Err(format!("it needs \"{id}\", which {fate}."));
        }
        let result_of = |id: &str| {
            self.outcome(id, run).map(|it| it.result.as_str()).filter(|it| *it != prompts::WITHHELD)
        };
        let arguments = Filler::new(result_of).fill(&step.with).map_err(|why| why + ".")?;
        let call = heal::fitted(&step.tool, &arguments, run.tools(), |_| false)?;

        let twin =
            self.round.iter().any(|other| other.name == call.name && other.arguments == call.arguments);
        if talk::repeats(run, &call, May::Act) || (twin && talk::is_governed(run, &call)) {
            return Err("another call takes the same action.".into());
        }
        // A result that is unwrapped into the arguments could otherwise pass a hold.
        if call.arguments.get(heal::OVERRIDE) != step.with.get(heal::OVERRIDE).filter(|it| !it.is_null()) {
            return Err("a result can't override a hold.".into());
        }
        Ok(call)
    }
}
