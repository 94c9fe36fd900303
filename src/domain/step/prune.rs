//! Retention. A commit clears away a little, so that there is no job to run and no long transaction.

use std::time::Duration;

use serde_json::Map;

use crate::domain::action::{ActionRecord, Status};
use crate::domain::clock::{Moment, Timestamp};
use crate::domain::entity::Entity;
use crate::domain::signal::State;
use crate::domain::{Digest, Dossier, Need, Page, Policy};

const WAKES_AT_ONCE: u64 = 64;
const ROWS_AT_ONCE: u64 = 256;
/// Few of these numbers still have a row.
const SPARED_AT_ONCE: u64 = 2_048;
/// Lets a few records come of age before the next round.
const REST: Duration = Duration::from_hours(1);

/// The wakes, actions and signals to look at, if a round is due in this wake.
fn pages(entity: &Entity, policy: &Policy, began: Timestamp) -> Option<[Page; 3]> {
    let ledger = &entity.ledger;
    let due =
        policy.retention.is_some() && ledger.pruned_at.is_none_or(|at| at > began || began.past(at) >= REST);
    let from = |first, count| Page { first, last: first + count - 1 };
    due.then(|| {
        [
            from(ledger.oldest_wake, WAKES_AT_ONCE),
            from(ledger.oldest_action, ROWS_AT_ONCE),
            from(ledger.oldest_signal, ROWS_AT_ONCE),
        ]
    })
}

/// Actions that earlier rounds spared, and that may be done with by now. A long trail is looked at in
/// parts, drawn by lot, so that tombstones do not make a round ever longer.
fn spared(entity: &Entity) -> Page {
    let passed = entity.ledger.oldest_action.saturating_sub(1);
    let lot = Digest::of(&[&entity.wakes.to_be_bytes()]).short().unsigned_abs();
    let skipped = lot % passed.div_ceil(SPARED_AT_ONCE).max(1) * SPARED_AT_ONCE;
    Page { first: skipped + 1, last: passed.min(skipped + SPARED_AT_ONCE) }
}

pub(super) fn needs(entity: &Entity, policy: &Policy, began: Timestamp) -> Vec<Need> {
    let needs = |[wakes, actions, signals]: [Page; 3]| {
        vec![
            Need::Wakes(wakes),
            Need::Actions(actions),
            Need::Actions(spared(entity)),
            Need::Signals(signals),
        ]
    };
    pages(entity, policy, began).map(needs).unwrap_or_default()
}

/// Removes records from the old end only, so that what is left is still one chain.
pub(super) fn prune(dossier: &mut Dossier, policy: &Policy, began: Timestamp) {
    let Some(retention) = policy.retention else { return };
    let Dossier { entity, signals, actions, wakes, journal, .. } = dossier;
    // A signal that was still waiting or parked when its time came goes with the wake that takes it.
    signals.remove_if(|it| it.number < entity.ledger.oldest_signal && matches!(it.state, State::Taken(_)));

    let Some(pages) = pages(entity, policy, began) else { return };
    let mut old = Vec::from_iter(actions.on(spared(entity)).cloned());
    let (ledger, cutoff) = (&mut entity.ledger, began.minus(retention));

    while ledger.oldest_wake <= pages[0].last
        && wakes.get(&ledger.oldest_wake).is_some_and(|it| it.finished_at < cutoff)
    {
        wakes.remove(&ledger.oldest_wake);
        ledger.oldest_wake += 1;
    }
    entity.recent.retain(|wake| *wake >= ledger.oldest_wake);
    entity.journals.prune(ledger.oldest_wake, journal);

    while ledger.oldest_action <= pages[1].last
        && let Some(action) = actions.get(&ledger.oldest_action).filter(|it| it.wake < ledger.oldest_wake)
    {
        old.push(action.clone());
        ledger.oldest_action += 1;
    }
    for action in old {
        let decided_lately = action.resolution.as_ref().is_some_and(|it| it.at >= cutoff);
        if action.is_open() || decided_lately || entity.news.contains(&action.number) {
            // It stays whole: someone has yet to deal with it, or to hear of it.
        } else if !action.acted() || action.holds_until.is_none_or(|until| until <= began) {
            actions.remove(&action.number);
        } else if let Some(tombstone) = Some(tombstone(action.clone())).filter(|it| *it != action) {
            actions.put(tombstone);
        }
    }

    while ledger.oldest_signal <= pages[2].last
        && let Some(signal) = signals.get(&ledger.oldest_signal).filter(|it| it.at < cutoff)
    {
        if let State::Taken(_) = signal.state {
            signals.remove(&ledger.oldest_signal);
        }
        ledger.oldest_signal += 1;
    }

    let behind = [ledger.oldest_wake, ledger.oldest_action, ledger.oldest_signal]
        .iter()
        .zip(pages)
        .any(|(next, page)| *next > page.last);
    ledger.pruned_at = (!behind).then_some(began);
}

/// Enough of an action to deny its repeat, with none of its content.
fn tombstone(action: ActionRecord) -> ActionRecord {
    ActionRecord {
        arguments: Default::default(),
        bound: Map::new(),
        subject: None,
        goal: None,
        mandate: None,
        approval: None,
        override_reason: None,
        overrode: Vec::new(),
        status: Status::Done(Default::default()),
        resolution: None,
        ..action
    }
}
