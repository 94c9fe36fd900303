//! Requests for a wake.

use std::sync::Arc;

use super::{Rule, Setting, Start};
use crate::domain::entity::Entity;
use crate::domain::signal::{Signal, SignalRecord, State, Ticket};
use crate::domain::wake::{NextWake, Trigger};
use crate::domain::{Dossier, Error, Need, Policy};

/// Asks for a wake, and stores the signal that comes with the request.
pub(crate) struct Ask(pub(crate) Option<Arc<Signal>>);

impl Ask {
    /// The ticket of the same signal, if that was accepted before.
    fn repeats(&self, Dossier { entity, signals, .. }: &Dossier) -> Option<Ticket> {
        let signal = self.0.as_ref().filter(|signal| signal.id.is_some())?;
        let first = signals.iter().find(|it| it.signal.id == signal.id && it.signal.kind == signal.kind)?;
        let wake = match first.state {
            State::Taken(wake) | State::Parked(wake) => wake,
            State::Waiting => entity.finished_wakes() + 1,
        };
        Some(Ticket { wake, duplicate: true, ..ticket(entity, Some(first.number)) })
    }
}

impl Rule for Ask {
    type Answer = Ticket;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        self.0.iter().filter_map(|signal| signal.identity()).map(Need::SignalWith).collect()
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        _: &mut Dossier,
        Setting { policy, now, .. }: Setting<'_>,
    ) -> Result<Ticket, Error> {
        if let Some(first) = self.repeats(dossier) {
            return Ok(first);
        }
        let Dossier { entity, signals, .. } = dossier;
        let Some(signal) = &self.0 else {
            entity.ask(Trigger::Call, policy, now);
            return Ok(ticket(entity, None));
        };

        let limit = entity.bounds(policy).inbox;
        if entity.inbox.waiting >= limit {
            return Err(Error::Full { what: "signals waiting", limit: limit as usize });
        }
        entity.inbox.accepted += 1;
        entity.inbox.waiting += 1;
        let number = entity.inbox.accepted;
        signals.put(SignalRecord { number, at: now, state: State::Waiting, signal: signal.clone() });
        entity.ask(Trigger::Signal, policy, now);
        Ok(ticket(entity, Some(number)))
    }
}

/// Asks on behalf of someone who must not overrule an operator: only an entity that has a loop takes the signal.
pub(crate) struct AskIfWanted {
    pub(crate) ask: Ask,
    /// What to do with an entity that was never started or stopped.
    pub(crate) start: Option<Start>,
}

impl Rule for AskIfWanted {
    /// No ticket if the signal is not wanted, and the first wake if the entity was started for it.
    type Answer = (Option<Ticket>, Option<NextWake>);

    fn creates(&self) -> bool {
        self.start.is_some()
    }

    fn needs(&self, entity: &Entity, policy: &Policy) -> Vec<Need> {
        let start = self.start.iter().filter(|_| entity.next.is_none());
        start.flat_map(|start| start.needs(entity, policy)).chain(self.ask.needs(entity, policy)).collect()
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        shared: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<Self::Answer, Error> {
        let start = match &self.start {
            _ if dossier.entity.next.is_some() => None,
            Some(start) if !dossier.entity.stopped => Some(start),
            _ => return Ok((self.ask.repeats(dossier), None)),
        };
        // Only this can fail, so it comes first.
        let ticket = self.ask.apply(dossier, shared, setting)?;
        Ok((Some(ticket), start.map(|start| start.apply(dossier, shared, setting)).transpose()?.flatten()))
    }
}

fn ticket(entity: &Entity, signal: Option<u64>) -> Ticket {
    let due_at = match entity.underway {
        Some(_) => entity.inbox.asked.map(|(_, at)| at),
        None => entity.due_at(),
    };
    Ticket { entity: entity.id.clone(), wake: entity.wakes + 1, signal, duplicate: false, due_at }
}

/// Puts parked signals back in the inbox, and answers how many.
pub(crate) struct RetryParked;

impl Rule for RetryParked {
    type Answer = u32;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::ParkedSignals]
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        _: &mut Dossier,
        Setting { policy, now, .. }: Setting<'_>,
    ) -> Result<u32, Error> {
        let Dossier { entity, signals, .. } = dossier;
        let parked = signals.iter().filter(|record| matches!(record.state, State::Parked(_)));
        let waiting: Vec<_> =
            parked.map(|record| SignalRecord { state: State::Waiting, ..record.clone() }).collect();
        let count = waiting.len() as u32;
        if count > 0 {
            waiting.into_iter().for_each(|record| signals.put(record));
            let inbox = &mut entity.inbox;
            (inbox.waiting, inbox.parked) = (inbox.waiting + count, inbox.parked - count);
            (inbox.strikes, inbox.passed_over) = (None, 0);
            entity.ask(Trigger::Call, policy, now);
        }
        Ok(count)
    }
}
