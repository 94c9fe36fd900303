//! Requests for a wake.

use std::sync::Arc;

use super::{Rule, Setting};
use crate::domain::entity::Entity;
use crate::domain::signal::{Signal, SignalRecord, State, Ticket};
use crate::domain::wake::Trigger;
use crate::domain::{Dossier, Error, Need, Policy};

/// Asks for a wake, and stores the signal that comes with the request.
pub(crate) struct Ask(pub(crate) Option<Arc<Signal>>);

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
        let Dossier { entity, signals, .. } = dossier;
        let Some(signal) = &self.0 else {
            entity.ask(Trigger::Call, policy, now);
            return Ok(ticket(entity, None));
        };

        let same =
            |record: &&SignalRecord| record.signal.id == signal.id && record.signal.kind == signal.kind;
        if let Some(first) = signal.id.as_ref().and_then(|_| signals.iter().find(same)) {
            let wake = match first.state {
                State::Taken(wake) | State::Parked(wake) => wake,
                State::Waiting => entity.finished_wakes() + 1,
            };
            return Ok(Ticket { wake, duplicate: true, ..ticket(entity, Some(first.number)) });
        }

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
