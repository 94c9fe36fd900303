//! Settling what an action left open: approvals, answers and unknown outcomes.

use super::{Rule, Setting};
use crate::domain::action::{ActionId, ActionRecord, Effect, Finding, Status};
use crate::domain::clock::Timestamp;
use crate::domain::entity::Entity;
use crate::domain::wake::Trigger;
use crate::domain::{Dossier, Error, Need, Page, Policy};

/// Records a person's decision or a reconcile check's finding. The first one stands.
pub(crate) struct DecideIfOpen {
    pub(crate) id: ActionId,
    pub(crate) finding: Finding,
    pub(crate) by: String,
    /// Whether the entity should wake to hear of it.
    pub(crate) wake: bool,
}

impl Rule for DecideIfOpen {
    type Answer = ActionRecord;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::Actions(Page::only(self.id.number))]
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        _: &mut Dossier,
        setting: Setting<'_>,
    ) -> Result<ActionRecord, Error> {
        let (Dossier { entity, actions, .. }, Setting { policy, now, .. }) = (dossier, setting);
        let stored = actions.get(&self.id.number).filter(|record| record.id() == self.id);
        let mut record = stored.cloned().ok_or_else(|| Error::UnknownAction(self.id.clone()))?;
        let not_open = |state| Err(Error::NotOpen { id: self.id.clone(), state });

        // Every legal decision.
        match (&record.status, record.finding(), &self.finding) {
            (_, Some(Finding::CarriedOut(_)), Finding::Approved) => return Ok(record),
            (_, Some(standing), _) if *standing == self.finding && !record.has_lapsed(now) => {
                return Ok(record);
            }
            _ if record.has_lapsed(now) => return not_open("expired".into()),
            // Its effect may land until the deadline, even if its worker has lost the lease.
            (Status::Unknown(_), None, Finding::NotDone) if now < record.deadline => {
                return not_open(format!("it may still happen, until {}", record.deadline));
            }
            (Status::Unknown(_), None, Finding::Done(_) | Finding::NotDone)
            | (Status::Pending, None, Finding::Approved)
            | (Status::Pending | Status::Asked, None, Finding::Rejected(_))
            | (Status::Asked, None, Finding::Answered(_)) => {}
            _ => return not_open(record.brief().outcome),
        }

        record.resolve(self.finding.clone(), &self.by, now);
        actions.put(record.clone());
        // A yes needs no telling: the wake runs it, or is shown the grant.
        if self.finding != Finding::Approved {
            entity.tell(record.number);
        }
        if self.wake && (record.is_request() || entity.next.is_some()) {
            entity.ask(Trigger::Decision, policy, now);
        }
        Ok(record)
    }
}

/// Closes the requests and grants whose time has run out.
pub(super) fn expire(dossier: &mut Dossier, now: Timestamp) {
    close(dossier, Finding::Expired, now, |record| record.has_lapsed(now));
}

/// Closes every request, and every grant that has not been used.
pub(super) fn cancel(dossier: &mut Dossier, now: Timestamp) {
    withdraw(dossier, now, |_| true);
}

/// Closes some of them.
pub(crate) fn withdraw(dossier: &mut Dossier, now: Timestamp, which: impl Fn(&ActionRecord) -> bool) {
    close(dossier, Finding::Cancelled, now, |record| {
        matches!(record.effect(), Effect::Waiting | Effect::Granted) && which(record)
    });
}

/// Closes one grant.
pub(super) fn cancel_grant(dossier: &mut Dossier, number: u64, now: Timestamp) {
    close(dossier, Finding::Cancelled, now, |it| it.number == number && it.effect() == Effect::Granted);
}

fn close(dossier: &mut Dossier, finding: Finding, now: Timestamp, which: impl Fn(&ActionRecord) -> bool) {
    let Dossier { entity, actions, .. } = dossier;
    actions.edit_if(which, |record| {
        // A yes that was never used still says who gave it.
        let by = record
            .resolution
            .take()
            .map_or("envelope".into(), |yes| format!("envelope, after a yes by {}", yes.by));
        record.resolve(finding.clone(), &by, now);
        entity.tell(record.number);
    });
}
