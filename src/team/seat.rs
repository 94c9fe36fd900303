//! Where one participant stands in a run.

use std::collections::{BTreeMap, VecDeque};

use super::Participant;
use super::job::Job;
use crate::agent::Wake;

pub(super) struct Seat {
    pub(super) name: String,
    pub(super) wake: Wake,
    pub(super) guards: bool,
    /// Absent while a handler runs, and once it has left.
    pub(super) participant: Option<Box<dyn Participant>>,
    pub(super) has_left: bool,
    /// The number of the first event that it has not handled.
    pub(super) next: usize,
    /// By the number of the call's event.
    pub(super) vetoes: BTreeMap<usize, String>,
    /// Its calls, each with the number of its event, and its agents' runs.
    pub(super) line: VecDeque<(String, Job, Option<usize>)>,
    /// Whether one from its line is running.
    pub(super) is_working: bool,
}

impl Seat {
    pub(super) fn new(name: &str, wake: &Wake, participant: Box<dyn Participant>, next: usize) -> Self {
        Self {
            name: name.into(),
            wake: wake.for_part(name),
            guards: false,
            participant: Some(participant),
            has_left: false,
            next,
            vetoes: BTreeMap::new(),
            line: VecDeque::new(),
            is_working: false,
        }
    }

    /// The id of the event that says that its handler failed, if it does so where it now stands.
    pub(super) fn failure(&self) -> String {
        format!("{}/{}/failed", self.name, self.next)
    }
}

/// Whether the call in this event may run, once that is known. Only a guard that has handled it has said yes.
pub(super) fn verdict(seats: &[Seat], event: usize) -> Option<Result<(), String>> {
    let guards = || seats.iter().filter(|seat| seat.guards);
    let refusal = guards().find_map(|guard| match guard.vetoes.get(&event) {
        Some(reason) => Some(format!("{} vetoed it: {reason}", guard.name)),
        None if guard.has_left && guard.next <= event => {
            Some(format!("the guard {} has left, so no call can pass", guard.name))
        }
        None => None,
    });
    refusal.map(Err).or_else(|| guards().all(|guard| guard.next > event).then_some(Ok(())))
}
