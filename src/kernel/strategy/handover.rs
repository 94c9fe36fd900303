//! How a strategy that wraps others hands over to one of them, and finds it again in the journal.

use serde::de::DeserializeOwned;

use crate::kernel::{Entry, State};

/// Parts the names in a switch that one wrapper passes on for another.
const WITHIN: &str = " > ";

/// The name of the stage in which the wrapper `by` runs the strategy `name`.
pub(super) fn stage(by: &str, name: &str) -> String {
    format!("{by}: {name}")
}

/// The name of a stage that is part of another.
pub(super) fn within(outer: &str, inner: &str) -> String {
    format!("{outer}{WITHIN}{inner}")
}

/// Whether the stage `name` is `wanted`, or a part of it, or has it as a part.
pub(super) fn involves(name: &str, wanted: &str) -> bool {
    name.split(WITHIN).any(|part| part == wanted)
}

/// The names of the stages that the task in hand was switched to, the latest first.
pub(super) fn switches(run: &State) -> impl Iterator<Item = &str> {
    run.turn().iter().rev().filter_map(|entry| match entry {
        Entry::Switched(name) => Some(name.as_str()),
        _ => None,
    })
}

/// Which of `names` the wrapper `by` handed over to last.
pub(super) fn latest(run: &State, by: &str, names: &[&str]) -> Option<usize> {
    switches(run).find_map(|switch| names.iter().position(|name| involves(switch, &stage(by, name))))
}

/// What the entry has under `key`, if it is such a note.
pub(super) fn noted<T: DeserializeOwned>(entry: &Entry, key: &str) -> Option<T> {
    if let Entry::Noted(note) = entry { T::deserialize(note.get(key)?).ok() } else { None }
}
