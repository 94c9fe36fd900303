//! A reactor's wake: taking in the world, settling, and asking for another wake if work is left.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{Artifact, Context, Error, Failure, Key, Patch, Reactor, Settled};
use crate::agent::{Agent, Transcript, Wake};
use crate::domain::BoxError;
use crate::domain::clock::Moment;
use crate::domain::follow_up::FollowUp;
use crate::domain::text::{describe, one_line};
use crate::tool::Governed;

const GO_ON: &str = "Go on with the work that is left on the artifacts.";
/// The numbers of the last signals that became artifacts.
const TAKEN: &str = "intake/signals";
const MAX_TAKEN: usize = 256;
const MAX_WARNINGS: usize = 10;

/// The wake's [input](Wake::input), under the id `wake`. It is put only if a producer consumes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Input {
    /// What the agent was told.
    pub text: String,
}

impl Artifact for Input {
    const KIND: &'static str = "sys.input";
}

#[async_trait]
impl Agent for Reactor {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let context = Context::of(&wake);
        let before = context.hash().await?;
        self.take_in(&wake, &context).await?;
        let mut looked = Ok(());
        for intake in &self.parts.intakes {
            match intake((wake.clone(), context.clone())).await {
                Err(error) if looked.is_err() => wake.warn(one_line(&describe(&*error), 500)),
                result => looked = looked.and(result),
            }
        }
        let settled = self.settle_in(&wake, &context).await?;
        let standing = context.failures(MAX_WARNINGS).await?;
        for failure in &standing {
            wake.warn(format!("{} is not done: {}", failure.job, one_line(&failure.error, 500)));
        }
        looked?;
        // Only a wake that fails backs off, and tells a person.
        if let Some(Failure { job, error, .. }) = &settled.outage {
            return Err(format!("{job} is not done: {error}").into());
        }
        go_on(&wake, &settled);
        let output = match &self.parts.output {
            Some(output) => output(context.clone()).await?,
            None => {
                let left = if settled.unfinished || !standing.is_empty() { " Work is left." } else { "" };
                format!("Reactions: {}. Failures: {}.{left}", settled.reactions, settled.failures.len())
            }
        };
        Ok(Transcript::new(output).changed(context.hash().await? != before))
    }

    fn governed_tools(&self) -> Vec<Governed> {
        let tools = self.parts.producers.iter().flat_map(|producer| &producer.tools);
        BTreeMap::from_iter(tools.rev().map(|tool| (tool.name(), tool))).into_values().cloned().collect()
    }
}

impl Reactor {
    /// Makes artifacts of the wake's signals and input. A signal that comes back after a failed wake is not put again,
    /// which would undo what producers have made of it.
    async fn take_in(&self, wake: &Wake, context: &Context) -> Result<(), Error> {
        let wants_input = self.parts.producers.iter().any(|it| it.consumes.contains(Input::KIND));
        loop {
            let (mut transaction, mut patch, mut warnings) =
                (context.begin().await?, Patch::default(), Vec::new());
            if wants_input {
                patch.put("wake", &Input { text: wake.input().into() })?;
            }
            let known = transaction.get::<Vec<u64>>(TAKEN.into()).await?.unwrap_or_default();
            let mut taken = Vec::clone(&known);
            for record in wake.claim().signals.iter().filter(|it| !known.contains(&it.number)) {
                let Some(convert) = self.parts.signals.get(&record.signal.kind) else { continue };
                let id = record.signal.id.clone().filter(|id| Key::new("signal", id).is_ok());
                // A bare number could be another signal's id.
                let id = id.unwrap_or_else(|| format!("signal#{}", record.number));
                match convert(&id, &record.signal.payload, &mut patch) {
                    Ok(_) => taken.push(record.number),
                    Err(error) => warnings.push(format!(
                        "signal {} made no artifact: {}",
                        record.number,
                        one_line(&error.to_string(), 500)
                    )),
                }
            }
            if taken.len() > known.len() {
                transaction.put(TAKEN.into(), taken.split_off(taken.len().saturating_sub(MAX_TAKEN)));
            }
            transaction.input(&patch, &format!("wake {}", wake.number())).await?;
            if transaction.end().await? {
                warnings.into_iter().for_each(|warning| wake.warn(warning));
                return Ok(());
            }
        }
    }
}

/// A follow-up brings a wake even if no source changes, which a shorter pace would not.
fn go_on(wake: &Wake, settled: &Settled) {
    let promise =
        wake.part().map_or_else(|| GO_ON.into(), |part| format!("{}: {GO_ON}", one_line(part, 200)));
    for earlier in wake.claim().follow_ups.iter().filter(|it| it.promise == promise) {
        wake.close_follow_up(earlier.number);
    }
    if settled.unfinished {
        wake.promise(FollowUp::new(promise, wake.now().plus(wake.claim().cadence.min())));
    }
}
