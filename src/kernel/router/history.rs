//! What the router knows of a run. It is all in the run's remarks, and so survives a kill.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Difficulty;
use crate::kernel::{Entry, Feedback, Remark, Scene};

const KIND: &str = "router";

/// The detail of one of the router's remarks.
#[derive(Deserialize, Serialize)]
struct Note {
    /// The index of the entry that the reply in hand was to become.
    at: usize,
    model: String,
    event: Event,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Event {
    /// It rated the task, or could not.
    Rated(Option<Difficulty>),
    /// It serves from here on.
    Chosen,
    /// Its replies were not good enough.
    FellShort,
    /// Its call met an outage.
    Out,
    /// It would not take the request, with this error.
    Rejected(String),
}

pub(super) struct History<'a> {
    run: Scene<'a>,
    notes: Vec<Note>,
}

impl<'a> History<'a> {
    pub(super) fn of(run: Scene<'a>) -> Self {
        Self { notes: run.remarks_so_far(KIND).iter().filter_map(read).collect(), run }
    }

    pub(super) fn note(&mut self, model: &str, event: Event, text: String) {
        let note = Note { at: self.run.entries().len(), model: model.into(), event };
        self.run.remark(Remark::new(KIND, text, &note));
        self.notes.push(note);
    }

    /// `None` until the judge has been asked.
    pub(super) fn rating(&self) -> Option<Option<Difficulty>> {
        self.notes.iter().find_map(|it| if let Event::Rated(rated) = it.event { Some(rated) } else { None })
    }

    pub(super) fn serving(&self) -> Option<&str> {
        self.notes.iter().rfind(|it| it.event == Event::Chosen).map(|it| it.model.as_str())
    }

    pub(super) fn fell_short(&self, model: &str) -> bool {
        self.events(model, 0).any(|event| *event == Event::FellShort)
    }

    /// Whether it has failed the call in hand. Its rest may be over by the time that the others have failed too.
    pub(super) fn was_just_out(&self, model: &str) -> bool {
        self.events(model, self.run.entries().len()).any(|event| *event == Event::Out)
    }

    /// A run that is resumed tries it again, since someone may have put it right.
    pub(super) fn rejection(&self, model: &str) -> Option<&str> {
        let resumed = self.run.entries().iter().rposition(|entry| *entry == Entry::Resumed);
        self.events(model, resumed.unwrap_or(0))
            .find_map(|event| if let Event::Rejected(error) = event { Some(error.as_str()) } else { None })
    }

    /// What the model has been reproached with since its last reply, unless that has been noted.
    pub(super) fn reproach(&self) -> Option<&'static str> {
        let replied = self.run.turn.replied_at;
        let is_noted = self.notes.iter().any(|it| it.at > replied && it.event == Event::FellShort);
        let cached = self.run.entries()[replied].as_reply().is_some_and(|it| it.stood_in);
        self.run.entries()[replied..].iter().filter(|_| !is_noted && !cached).find_map(|entry| match entry {
            Entry::Told(Feedback::Repeat, _) => Some("stalled"),
            Entry::Told(Feedback::Retry, _) => Some("gave an answer that was refused"),
            _ => None,
        })
    }

    /// The [carries](crate::model::Reply::carry) that came from this model, in any task of the conversation.
    pub(super) fn carries_of(&self, model: &str) -> Vec<&Value> {
        let entries = self.run.entries();
        let notes = entries.iter().filter_map(Entry::as_remark).filter(|it| it.kind == KIND).filter_map(read);
        let chosen = Vec::from_iter(notes.filter(|it| it.event == Event::Chosen));
        let served = |at: usize| chosen.iter().rfind(|it| it.at <= at).is_some_and(|it| it.model == model);
        let replies = entries.iter().enumerate().filter(|(at, _)| served(*at));
        replies.filter_map(|(_, entry)| entry.as_reply()?.reply.carry.as_ref()).collect()
    }

    fn events(&self, model: &str, since: usize) -> impl Iterator<Item = &Event> + use<'_, 'a> {
        let model = model.to_owned();
        self.notes.iter().filter(move |it| it.model == model && it.at >= since).map(|it| &it.event)
    }
}

fn read(remark: &Remark) -> Option<Note> {
    Note::deserialize(&remark.detail).ok()
}
