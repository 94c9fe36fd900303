//! The end of a wake: ledger, goals, signals, next wake and lease, all at once.

use std::sync::Arc;
use std::time::Duration;

use super::action::abandon_running;
use super::begin::to_fold;
use super::{Proposals, Rule, Setting};
use crate::domain::action::{ActionRecord, MAX_REASON};
use crate::domain::clock::{Moment, human};
use crate::domain::entity::Entity;
use crate::domain::goal::Goal;
use crate::domain::signal::State;
use crate::domain::text::cut;
use crate::domain::wake::{Chooser, Conclusion, Lease, NextWake, Outcome, Trigger, Underway, WakeRecord};
use crate::domain::{Dossier, Error, Need, Page, Policy};

const MAX_ENTRY: usize = 2_000;
pub(crate) const MAX_SUMMARY: usize = 4_000;
const MAX_BRIEFS: usize = 20;
const MAX_WARNINGS: usize = 20;
/// How soon signals get another wake after one has failed. It doubles like the pace.
const SIGNAL_BACKOFF: Duration = Duration::from_secs(30);
/// The longest monthly quota. No header can silence an entity for longer.
const MAX_RETRY_AFTER: Duration = Duration::from_hours(31 * 24);

/// Finishes a wake. Committing it a second time answers with the same record, since a reply can be lost.
pub(crate) struct CommitIfHeld {
    pub(crate) lease: Lease,
    /// The goals as the wake was shown them.
    pub(crate) seen: Arc<[Goal]>,
    pub(crate) conclusion: Conclusion,
}

impl Rule for CommitIfHeld {
    type Answer = WakeRecord;

    fn needs(&self, entity: &Entity, _: &Policy) -> Vec<Need> {
        let Some(underway) = entity.underway.as_ref().filter(|_| entity.wakes == self.lease.wake) else {
            return vec![Need::Wakes(Page::only(self.lease.wake))];
        };
        let mut needs: Vec<_> = Proposals::needs(&self.conclusion.goals).collect();
        needs.extend(Page::covering(&underway.signals).map(Need::Signals));
        if underway.ran > 0 {
            needs.push(Need::Actions(Page { first: underway.first_action, last: entity.actions }));
        }
        needs
    }

    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<WakeRecord, Error> {
        let Self { lease, seen, conclusion } = self;
        let Ok(underway) = dossier.entity.held_by(lease).cloned() else {
            let ours = |record: &&WakeRecord| {
                record.attempts == lease.attempt && dossier.entity.serial == lease.serial
            };
            return dossier
                .wakes
                .get(&lease.wake)
                .filter(ours)
                .map(WakeRecord::without_detail)
                .ok_or(Error::LeaseLost);
        };
        dossier.entity.underway = None;
        abandon_running(&mut dossier.actions, "the wake ended while it ran");

        let succeeded = conclusion.outcome == Outcome::Succeeded;
        let changes = if succeeded { conclusion.goals.as_slice() } else { &[] };
        let proposals = Proposals::apply(&mut dossier.goals, seen, changes, setting.now);
        let mut warnings = [conclusion.warnings.as_slice(), &proposals.warnings].concat();
        if underway.trigger != Trigger::Direct {
            warnings.extend(schedule(&mut dossier.entity, conclusion, setting));
            warnings.extend(settle_signals(dossier, &underway, &conclusion.outcome, setting));
        }

        let entity = &mut dossier.entity;
        let trail = dossier.actions.on(Page { first: underway.first_action, last: entity.actions });
        let ran: Vec<_> = trail.filter(|action| action.ran()).collect();
        let record = WakeRecord {
            number: lease.wake,
            trigger: underway.trigger,
            attempts: underway.attempt,
            due_at: underway.due_at,
            started_at: underway.started_at,
            finished_at: setting.now,
            outcome: bounded(&conclusion.outcome),
            entry: cut(&conclusion.entry, MAX_ENTRY).into(),
            changed: succeeded.then_some(conclusion.changed),
            acted: ran.iter().any(|action| action.holds().is_some()),
            actions: ran.iter().copied().take(MAX_BRIEFS).map(ActionRecord::brief).collect(),
            more_actions: ran.len().saturating_sub(MAX_BRIEFS),
            signals: underway.signals,
            goals: proposals.changed,
            usage: conclusion.usage,
            warnings: bounded_warnings(warnings),
            next: entity.next_wake(),
            detail: None,
        };
        remember(entity, &record, conclusion.summary.as_deref(), setting.policy);
        dossier.wakes.put(WakeRecord { detail: Some(conclusion.detail.clone()), ..record.clone() });
        Ok(record)
    }
}

/// Sets the next wake, unless the entity is stopped. Warns if reflection left the window.
fn schedule(
    entity: &mut Entity,
    conclusion: &Conclusion,
    Setting { policy, now, .. }: Setting<'_>,
) -> Option<String> {
    let cadence = entity.cadence(policy);
    let (mut hold, mut warning) = (Duration::ZERO, None);
    let (mut wait, mut by, mut reason) = match (&conclusion.outcome, &conclusion.pace) {
        (Outcome::Failed { .. }, _) => {
            let doubling = 2u32.saturating_pow(entity.failures);
            entity.failures = entity.failures.saturating_add(1);
            let wait = cadence.clamp(cadence.min().saturating_mul(doubling));
            hold = SIGNAL_BACKOFF.saturating_mul(doubling).min(wait);
            (wait, Chooser::Backoff, format!("backing off after failure {}", entity.failures))
        }
        (Outcome::Succeeded, Some((proposed, reason))) => {
            let wait = cadence.clamp(*proposed);
            warning = (wait != *proposed).then(|| {
                format!("a wait of {} is outside the window, and became {}", human(*proposed), human(wait))
            });
            entity.pace = Some(wait);
            (wait, Chooser::Reflection, cut(reason, 500).into())
        }
        _ => (entity.pace(policy), Chooser::Pace, "the usual pace".into()),
    };
    if conclusion.outcome == Outcome::Succeeded {
        entity.failures = 0;
    }

    if let Some(asked) = conclusion.retry_after.map(|asked| asked.min(MAX_RETRY_AFTER)) {
        hold = hold.max(asked);
        if asked > wait {
            (wait, by, reason) =
                (asked, Chooser::RateLimit, "the model's provider asked for this wait".into());
        }
    }
    entity.inbox.held_until = (!hold.is_zero()).then(|| now.plus(hold));
    if let Some(next) = &mut entity.next {
        *next = NextWake { at: now.plus(wait), by, reason };
    }
    warning
}

/// Takes or parks the signals that the wake was shown, and asks for a wake for the rest.
fn settle_signals(
    dossier: &mut Dossier,
    underway: &Underway,
    outcome: &Outcome,
    setting: Setting<'_>,
) -> Option<String> {
    let Dossier { entity, signals, .. } = dossier;
    let (wake, bounds, inbox) = (entity.wakes, entity.bounds(setting.policy), &mut entity.inbox);
    let shown = underway.signals.as_slice();
    let mut mark = |state| {
        shown.iter().for_each(|number| signals.edit(number).into_iter().for_each(|it| it.state = state))
    };
    let passed_over = std::mem::take(&mut inbox.passed_over);
    let (mut warning, mut more_to_show) = (None, true);

    match (outcome, shown) {
        (Outcome::Succeeded, _) => {
            mark(State::Taken(wake));
            (inbox.waiting, inbox.window, inbox.strikes) = (inbox.waiting - shown.len() as u32, None, 0);
        }
        (Outcome::Skipped { .. }, _) => {
            let last = shown.last().copied();
            more_to_show =
                last.is_some_and(|last| last < inbox.accepted) && inbox.waiting as usize > shown.len();
            inbox.passed_over = last.map_or(0, |last| if more_to_show { last } else { passed_over });
        }
        (Outcome::Failed { cause, .. }, _) if !cause.implicates_signals() || underway.stopped => {}
        (Outcome::Failed { .. }, []) => {}
        (Outcome::Failed { .. }, [number]) => {
            (inbox.window, inbox.strikes) = (Some(1), inbox.strikes + 1);
            if inbox.strikes >= bounds.signal_failures {
                mark(State::Parked(wake));
                warning =
                    Some(format!("parked signal {number}, which failed {} wakes on its own", inbox.strikes));
                (inbox.waiting, inbox.parked) = (inbox.waiting - 1, inbox.parked + 1);
                (inbox.window, inbox.strikes) = (None, 0);
            }
        }
        (Outcome::Failed { .. }, _) => inbox.window = Some(shown.len().div_ceil(2) as u32),
    }

    // A request made during the wake is made again, so that it meets the back-off that the wake may have set.
    let leftover = (inbox.waiting > 0 && more_to_show && !underway.stopped).then_some(Trigger::Signal);
    if let Some(trigger) = inbox.asked.take().map(|(trigger, _)| trigger).or(leftover) {
        entity.ask(trigger, setting.policy, setting.now);
    }
    warning
}

/// Decides which wakes later reports show.
fn remember(entity: &mut Entity, record: &WakeRecord, summary: Option<&str>, policy: &Policy) {
    if let Some(summary) = summary {
        entity.recent.drain(..to_fold(entity, policy));
        entity.summary = cut(summary, MAX_SUMMARY).into();
    }
    let worth_showing = match record.outcome {
        _ if record.trigger == Trigger::Direct => record.acted,
        Outcome::Succeeded => true,
        // An outage must not push the wakes that did something out of the report.
        Outcome::Failed { .. } => entity.failures == 1 || !record.actions.is_empty(),
        Outcome::Skipped { .. } => false,
    };
    if worth_showing {
        entity.recent.push(record.number);
    }
    if record.outcome == Outcome::Succeeded && record.trigger != Trigger::Direct {
        entity.last_awake = Some(record.finished_at);
    }
    let room = if policy.rolling_summary { 3 * policy.report_depth + 1 } else { policy.report_depth };
    entity.recent.drain(..entity.recent.len().saturating_sub(room));
}

fn bounded(outcome: &Outcome) -> Outcome {
    let mut outcome = outcome.clone();
    if let Outcome::Skipped { reason: text } | Outcome::Failed { error: text, .. } = &mut outcome {
        *text = cut(text, MAX_REASON).into();
    }
    outcome
}

fn bounded_warnings(warnings: Vec<String>) -> Vec<String> {
    let more = warnings.len().checked_sub(MAX_WARNINGS).filter(|more| *more > 0);
    let kept = warnings.iter().take(MAX_WARNINGS).map(|warning| cut(warning, 500).into());
    kept.chain(more.map(|more| format!("[cut: {more} more warnings]"))).collect()
}
