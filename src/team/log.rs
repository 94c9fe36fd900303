//! A run's events: its one order, everyone's queue, and its journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Event, Kind, USER};
use crate::agent::{Journal, Move, Wake};
use crate::compose::Answer;
use crate::domain::Error;

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// Names its cause, which has the same id in the next attempt.
    id: String,
    pub(super) event: Arc<Event>,
    /// If a job ended in it: the job's sort.
    pub(super) ends: Option<Sort>,
    pub(super) answer: Option<Answer>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Sort {
    /// A model call, or an agent's run.
    Thought,
    Call,
}

pub(super) struct Log {
    wake: Wake,
    journal: Journal,
    pub(super) entries: Vec<Entry>,
    numbers: BTreeMap<String, usize>,
}

impl Log {
    /// Tells the wake what earlier attempts did, so that its ledger and its reflection have it all.
    pub(super) async fn open(wake: &Wake) -> Result<Self, Error> {
        let (journal, earlier) = Journal::of::<Entry>(wake, "team").await?;
        let mut log = Self { wake: wake.clone(), journal, entries: Vec::new(), numbers: BTreeMap::new() };
        for entry in earlier {
            if let Kind::Reply(model, reply) = &entry.event.kind {
                wake.charge_again(model, reply.usage);
            }
            log.push(entry);
        }
        Ok(log)
    }

    pub(super) fn number_of(&self, id: &str) -> Option<usize> {
        self.numbers.get(id).copied()
    }

    /// Adds an event unless an earlier attempt did, and returns its number.
    pub(super) fn post(&mut self, id: String, from: &str, kind: Kind) -> usize {
        let event = Arc::new(Event { from: from.into(), kind });
        self.number_of(&id).unwrap_or_else(|| self.push(Entry { id, event, ends: None, answer: None }))
    }

    /// Adds the event that the job with this id ended in.
    pub(super) fn end(&mut self, job: &str, sort: Sort, from: &str, kind: Kind, answer: Option<Answer>) {
        let event = Arc::new(Event { from: from.into(), kind });
        self.push(Entry { id: format!("{job}/end"), event, ends: Some(sort), answer });
    }

    pub(super) fn has_ended(&self, job: &str) -> bool {
        self.numbers.contains_key(&format!("{job}/end"))
    }

    pub(super) async fn save(&mut self) -> Result<(), Error> {
        self.journal.save(&self.entries, (), None).await
    }

    /// A veto is no event, since the call's result tells everyone. The wake's record has it under the guard's name.
    pub(super) fn note_veto(&self, guard: &str, call: usize, reason: &str) {
        let Event { from, kind: Kind::Call(call) } = &*self.entries[call].event else { return };
        self.record(guard, "veto", format!("{from}'s call of {}: {reason}", call.tool));
    }

    fn record(&self, from: &str, kind: &str, text: String) {
        let by = self.wake.for_part(from).part().unwrap_or_default().into();
        self.wake.record(&Move::Posted { by, kind: kind.into(), text });
    }

    fn push(&mut self, entry: Entry) -> usize {
        entry.answer.iter().for_each(|answer| answer.adopt(&self.wake));
        // The wake's record has its input already.
        if entry.event.from != USER {
            let (kind, text) = entry.event.kind.in_words();
            self.record(&entry.event.from, kind, text);
        }
        self.numbers.insert(entry.id.clone(), self.entries.len());
        self.entries.push(entry);
        self.entries.len() - 1
    }
}
