//! Running a journal again, to see whether today's kernel would do the same.

use serde_json::{Value, json};

use super::driver::{Controls, Driver, Host};
use super::{Entry, Kernel, State};
use crate::domain::text::quote_json;

/// The first place where a replay left its journal.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("entry {entry} differs at {path:?}: the journal has {}, and the replay {}", quote_json(.recorded, 300), quote_json(.replayed, 300))]
#[non_exhaustive]
pub struct Difference {
    /// The entry's index in the journal.
    pub entry: usize,
    /// A JSON pointer into that entry.
    pub path: String,
    /// What the journal has there.
    pub recorded: Value,
    /// What this kernel made.
    pub replayed: Value,
}

impl Kernel {
    /// Runs a journal again, with its replies and results in place of the model and the tools. Routing, healing,
    /// the strategy, compaction, the hooks and the verifier all run as they are now. Hooks are not called
    /// again on a task, reply or result that they changed, and an [interruption](Entry::Interrupted) is taken as read.
    pub async fn replay(&self, journal: &State) -> Result<(), Box<Difference>> {
        let (recorded, mut state) = (journal.entries(), State::default());
        while let Some(next) = recorded.get(state.entries().len()) {
            let from = state.entries().len();
            let task = if let Entry::Began(opening) = next { Some(opening.task.clone()) } else { None };
            // A task that was declined is not kept, so there is nothing to run again.
            if task.is_none() && (matches!(next, Entry::Declined(_)) || state.opening().is_none()) {
                state.apply(next.clone());
                continue;
            }
            let driver = Driver::new(self, String::new(), Host::Replay(recorded), state, Controls::default());
            state = driver.run(task).await.state;

            let replayed = |entry| state.entries().get(entry);
            let compared = from..state.entries().len().max(from + 1).min(recorded.len());
            if let Some(entry) =
                compared.into_iter().find(|entry| replayed(*entry) != Some(&recorded[*entry]))
            {
                return Err(difference(
                    entry,
                    String::new(),
                    &json!(recorded[entry]),
                    &json!(replayed(entry)),
                )
                .into());
            }
        }
        Ok(())
    }
}

/// Goes down for as long as the two have the same shape.
fn difference(entry: usize, path: String, recorded: &Value, replayed: &Value) -> Difference {
    let parts: Vec<(String, _, _)> = match (recorded, replayed) {
        // A field may be left out, but two that share none are of different kinds.
        (Value::Object(a), Value::Object(b)) if a.keys().any(|key| b.contains_key(key)) => {
            a.keys().chain(b.keys()).map(|key| (key.clone(), &recorded[key], &replayed[key])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).enumerate().map(|(at, (a, b))| (at.to_string(), a, b)).collect()
        }
        _ => Vec::new(),
    };
    match parts.into_iter().find(|(_, a, b)| a != b) {
        Some((part, a, b)) => difference(entry, format!("{path}/{part}"), a, b),
        None => Difference { entry, path, recorded: recorded.clone(), replayed: replayed.clone() },
    }
}
