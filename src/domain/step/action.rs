//! Whether an action may run, and what became of it.

use std::sync::Arc;

use serde_json::Value;

use super::{Rule, Setting};
use crate::domain::action::{Action, ActionRecord, Denial, Effect, Finding, Resolution, Status};
use crate::domain::clock::Moment;
use crate::domain::entity::Entity;
use crate::domain::limits::Bounds;
use crate::domain::wake::{Lease, Underway};
use crate::domain::{Digest, Dossier, Error, Invalid, Need, Page, Policy, Table};

/// Writes an action into the audit trail, with the verdict on it. Only after that may its effect start.
pub(crate) struct ClaimActionIfHeld {
    lease: Lease,
    action: Action,
    fingerprint: Digest,
    invalid: Option<Invalid>,
}

#[derive(Debug)]
pub(crate) enum Verdict {
    Run,
    Replay(Arc<Value>),
    Deny(Denial),
}

impl ClaimActionIfHeld {
    /// Checks and hashes here, so that the store's transaction does not wait for it.
    pub(crate) fn new(lease: Lease, action: Action) -> Self {
        let invalid = action.check().err();
        let action = if invalid.is_some() { action.abridged() } else { action };
        Self { lease, fingerprint: action.fingerprint(), action, invalid }
    }

    fn judge(&self, holder: Option<&ActionRecord>, underway: &Underway, bounds: Bounds) -> Verdict {
        let Self { action, lease, .. } = self;
        if let Some(invalid) = &self.invalid {
            return Verdict::Deny(Denial::Invalid { problem: invalid.to_string() });
        }
        if let Some(holder) = holder {
            match holder.effect() {
                Effect::Done(result) if holder.wake == lease.wake => return Verdict::Replay(result.clone()),
                Effect::Running => return Verdict::Deny(Denial::InFlight { action: holder.number }),
                Effect::Unknown if !action.rules.idempotent => {
                    return Verdict::Deny(Denial::Unresolved { action: holder.number, wake: holder.wake });
                }
                Effect::Done(_) | Effect::Unknown | Effect::None => {}
            }
        }
        let for_goal = action.goal.as_ref().map(|goal| underway.ran_by_goal.get(goal).copied().unwrap_or(0));
        if underway.ran >= bounds.actions_per_wake {
            Verdict::Deny(Denial::WakeCap { limit: bounds.actions_per_wake })
        } else if for_goal.is_some_and(|ran| ran >= bounds.actions_per_goal) {
            Verdict::Deny(Denial::GoalCap { limit: bounds.actions_per_goal })
        } else {
            Verdict::Run
        }
    }
}

impl Rule for ClaimActionIfHeld {
    type Answer = (ActionRecord, Verdict);

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::Holders(self.fingerprint)]
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        Setting { agent, policy, now }: Setting<'_>,
    ) -> Result<Self::Answer, Error> {
        let Self { action, lease, fingerprint, .. } = self;
        let Dossier { entity, actions, .. } = dossier;
        let (bounds, number) = (entity.bounds(policy), entity.actions + 1);
        // The entity's birth is in the key, so that an id that is used again does not repeat old keys.
        let born = entity.created_at.as_microsecond().to_be_bytes();
        let key = Digest::of(&[
            agent.as_bytes(),
            lease.entity.as_bytes(),
            &born,
            &lease.wake.to_be_bytes(),
            fingerprint.bytes(),
        ]);

        let underway = entity.held_by(lease)?;
        let holder = actions.iter().rfind(|record| record.holds() == Some(*fingerprint));
        let verdict = self.judge(holder, underway, bounds);
        let retried = holder.filter(|holder| matches!(verdict, Verdict::Run) && holder.is_open());
        let record = ActionRecord {
            number,
            wake: lease.wake,
            attempt: lease.attempt,
            kind: action.kind.clone(),
            arguments: action.arguments.clone(),
            subject: action.subject.clone(),
            goal: action.goal.clone(),
            override_reason: action.override_reason.clone(),
            fingerprint: *fingerprint,
            key: retried.map_or(key, |first| first.key),
            at: now,
            deadline: now.plus(action.rules.timeout),
            retries: retried.map(|first| first.number),
            status: match &verdict {
                Verdict::Run => Status::Running,
                Verdict::Replay(_) => Status::Replayed(holder.map_or(0, |holder| holder.number)),
                Verdict::Deny(denial) => Status::Denied(denial.clone()),
            },
            resolution: None,
        };

        if let Verdict::Run = verdict {
            underway.ran += 1;
            action.goal.iter().for_each(|goal| *underway.ran_by_goal.entry(goal.clone()).or_default() += 1);
        }
        if let Some(first) = record.retries.and_then(|number| actions.edit(&number)) {
            first.resolution =
                Some(Resolution { at: now, by: "envelope".into(), finding: Finding::Retried(number) });
        }
        entity.actions = number;
        actions.put(record.clone());
        Ok((record, verdict))
    }
}

/// Records how an effect ended.
///
/// It needs no lease: a worker that was fenced out still knows best what became of its own effect.
pub(crate) struct Settle {
    pub(crate) lease: Lease,
    pub(crate) number: u64,
    /// Done, not done or unknown.
    pub(crate) status: Status,
}

impl Rule for Settle {
    type Answer = ActionRecord;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::Actions(Page::only(self.number))]
    }

    fn apply(&self, dossier: &mut Dossier, Setting { now, .. }: Setting<'_>) -> Result<ActionRecord, Error> {
        if dossier.entity.serial != self.lease.serial {
            return Err(Error::LeaseLost);
        }
        let record = dossier.actions.edit(&self.number).ok_or(Error::LeaseLost)?;
        let late = |finding| Some(Resolution { at: now, by: "its worker, late".into(), finding });
        // Every legal transition of an action that ran.
        match (record.effect(), &self.status) {
            (Effect::Running, Status::NotDone(why)) if record.retries.is_some() => {
                record.status =
                    Status::Unknown(format!("the first try may have landed, and this one failed: {why}"));
            }
            (Effect::Unknown, Status::NotDone(_)) if record.retries.is_some() => {}
            (Effect::Running, status) => record.status = status.clone(),
            (Effect::Unknown, Status::Done(result)) => {
                record.resolution = late(Finding::Done(result.clone()))
            }
            (Effect::Unknown, Status::NotDone(_)) => record.resolution = late(Finding::NotDone),
            (Effect::Unknown | Effect::Done(_) | Effect::None, _) => {}
        }
        Ok(record.clone())
    }
}

/// Marks the actions that nobody is going to settle.
pub(super) fn abandon_running(actions: &mut Table<ActionRecord>, why: &str) {
    let running = actions.iter().filter(|record| record.status == Status::Running);
    for record in running.cloned().collect::<Vec<_>>() {
        actions.put(ActionRecord { status: Status::Unknown(why.into()), ..record });
    }
}
