//! Starting, stopping and editing an entity.

use super::goals::{declare, declared_needs};
use super::{Rule, Setting};
use crate::domain::clock::Moment;
use crate::domain::entity::{Entity, Profile};
use crate::domain::wake::{Chooser, NextWake, Trigger};
use crate::domain::{Digest, Dossier, Error, Need, Policy};

/// Gives an entity a loop, unless it has one.
pub(crate) struct Start {
    pub(crate) profile: Profile,
    /// Whether it is one of many, which should not all wake together.
    pub(crate) spread: bool,
}

impl Rule for Start {
    type Answer = NextWake;

    fn creates(&self) -> bool {
        true
    }

    fn needs(&self, _: &Entity, policy: &Policy) -> Vec<Need> {
        declared_needs(policy)
    }

    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<NextWake, Error> {
        let Setting { agent, policy, now } = setting;
        declare(&mut dossier.goals, setting);
        let entity = &mut dossier.entity;
        edit(entity, &self.profile, setting);
        if let Some(next) = &entity.next {
            return Ok(next.clone());
        }

        let cadence = entity.cadence(policy);
        let room = cadence.min().min(cadence.max() - cadence.min());
        let share =
            if self.spread { Digest::of(&[agent.as_bytes(), entity.id.as_bytes()]).fraction() } else { 0.0 };
        let wait = policy.first_wake.unwrap_or(cadence.min() + room.mul_f64(share));
        let first = NextWake { at: now.plus(wait), by: Chooser::Start, reason: "the first wake".into() };
        entity.next = Some(first.clone());
        if let Some(underway) = &mut entity.underway {
            underway.stopped = false;
        }
        if entity.inbox.waiting > 0 {
            entity.ask(Trigger::Signal, policy, now);
        }
        Ok(first)
    }
}

/// Ends an entity's loop. A wake that is underway finishes, and waiting signals are kept.
pub(crate) struct Stop;

impl Rule for Stop {
    type Answer = ();

    fn apply(&self, dossier: &mut Dossier, _: Setting<'_>) -> Result<(), Error> {
        let entity = &mut dossier.entity;
        entity.next = None;
        entity.inbox.asked = None;
        if let Some(underway) = &mut entity.underway {
            underway.stopped = true;
        }
        Ok(())
    }
}

/// Changes an entity's data, cadence or limits.
pub(crate) struct EditProfile(pub(crate) Profile);

impl Rule for EditProfile {
    type Answer = ();

    fn apply(&self, dossier: &mut Dossier, setting: Setting<'_>) -> Result<(), Error> {
        edit(&mut dossier.entity, &self.0, setting);
        Ok(())
    }
}

fn edit(entity: &mut Entity, profile: &Profile, Setting { policy, now, .. }: Setting<'_>) {
    let old_cadence = entity.cadence;
    profile.apply(entity);
    // A narrower window must not wait for a wake that the wider one scheduled.
    let latest = now.plus(entity.cadence(policy).max());
    if let Some(next) = &mut entity.next
        && entity.cadence != old_cadence
        && next.by != Chooser::RateLimit
    {
        next.at = next.at.min(latest);
    }
}
