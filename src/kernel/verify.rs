//! Checking an answer.

use async_trait::async_trait;

use super::entry::{Check, Entry};
use super::fabrication::{self, Called, Evidence};
use super::{State, heal, prompts};
use crate::domain::BoxError;

/// Judges an answer by the run's evidence.
#[async_trait]
pub trait Verifier: Send + Sync + 'static {
    /// What is wrong with the answer, each in a sentence that the model can act on. An error fails the run.
    async fn objections(&self, answer: &str, run: &State) -> Result<Vec<String>, BoxError>;
}

/// The default verifier. It objects to a figure, identifier or claimed action that neither the task nor any
/// observation supports. See [`fabrication`].
#[derive(Clone, Copy, Debug, Default)]
pub struct FabricationGuard;

#[async_trait]
impl Verifier for FabricationGuard {
    async fn objections(&self, answer: &str, run: &State) -> Result<Vec<String>, BoxError> {
        let given = run.entries().iter().flat_map(|entry| match entry {
            Entry::Began(opening) => vec![opening.instructions.as_str(), &opening.task.text],
            Entry::Ended(super::Ending::Answered(earlier)) => vec![earlier.as_str()],
            _ => Vec::new(),
        });
        let calls = run.calls().map(|made| Called {
            tool: &made.call.name,
            arguments: &made.call.arguments,
            result: made.observation.map_or("", |observation| &observation.result),
            standing: made.standing(),
        });
        let evidence = Evidence { given: given.collect(), calls: calls.collect(), tools: run.tools() };
        Ok(fabrication::unsupported(answer, &evidence).iter().map(ToString::to_string).collect())
    }
}

/// Holds an answer to its task's deliverables and schema.
pub(super) fn against_task(answer: String, run: &State) -> Check {
    let missing = run.deliverables().filter(|(_, produced)| !produced);
    let shortfalls = missing.map(|(wanted, _)| prompts::missing(wanted)).collect();
    let mut check = Check { answer, shortfalls, objections: Vec::new() };
    match run
        .opening()
        .and_then(|it| it.task.schema.as_ref())
        .map(|schema| heal::object(&check.answer, schema))
    {
        Some(Ok((object, _))) => check.answer = object.to_string(),
        Some(Err(problem)) => check.shortfalls.push(prompts::misfit(&problem)),
        None => {}
    }
    check
}
