//! What a run comes to.

use std::collections::BTreeMap;

use super::Bus;
use crate::agent::Transcript;
use crate::compose::failure_of;
use crate::domain::BoxError;
use crate::team::log::Sort;
use crate::team::{Kind, USER};

impl Bus<'_> {
    /// Trouble is a warning, unless it leaves the team with no output, a call that a guard could not check, or a
    /// model call or an agent that failed with no later one of the same participant to make up for it.
    pub(super) fn outcome(mut self) -> Result<Transcript, BoxError> {
        let (mut transcript, mut output) = (Transcript::default(), None);
        let (mut troubles, mut unmended) = (Vec::new(), BTreeMap::new());
        for (number, entry) in self.log.entries.iter().enumerate() {
            let (from, is_thought) = (&entry.event.from, entry.ends == Some(Sort::Thought));
            transcript.changed = transcript.changed.max(entry.answer.as_ref().and_then(|it| it.changed));
            if is_thought {
                unmended.remove(from);
            }
            match &entry.event.kind {
                Kind::Message(text) if self.team.speaker.as_ref().map_or(from != USER, |it| it == from) => {
                    output = Some(text.clone());
                }
                Kind::Error(why) => {
                    troubles.push(format!("{from} failed: {why}"));
                    unmended.extend(is_thought.then_some((from, (number, why))));
                }
                _ => {}
            }
        }
        troubles.extend(self.spent.take().map(|budget| format!("the team stopped at {budget}")));
        troubles.iter().for_each(|trouble| self.wake.warn(trouble));

        if let Some((from, (number, why))) = unmended.into_iter().max_by_key(|(_, (number, _))| *number) {
            return Err(failure_of(from, self.errors.remove(&number).unwrap_or_else(|| why.clone().into())));
        }
        // Were the wake to succeed, it would take its signals, and nobody would make that call again.
        for guard in self.seats.iter().filter(|it| it.guards && self.log.number_of(&it.failure()).is_some()) {
            if self.log.entries[guard.next..].iter().any(|entry| matches!(entry.event.kind, Kind::Call(_))) {
                return Err(format!(
                    "the guard {} could not check a call: {}",
                    guard.name,
                    troubles.join("; ")
                )
                .into());
            }
        }
        transcript.output = match output {
            Some(output) => output,
            None if troubles.is_empty() => "The team had nothing to say.".into(),
            None => return Err(format!("the team gave no answer: {}", troubles.join("; ")).into()),
        };
        Ok(transcript)
    }
}
