//! Making and closing follow-ups.

use super::plan::replan;
use super::{Rule, Setting};
use crate::domain::clock::Timestamp;
use crate::domain::entity::Entity;
use crate::domain::follow_up::{Change, FollowUp, MAX_OPEN};
use crate::domain::goal::Author;
use crate::domain::{Dossier, Error, Invalid, Need, Policy};

/// Leaves most of the room to the user.
const MAX_OPEN_BY_MODEL: usize = 20;

/// Makes the change, and returns the follow-up that it was about.
pub(super) fn change(entity: &mut Entity, change: &Change, by: Author) -> Result<FollowUp, Error> {
    let (open, made) = (&mut entity.agenda.follow_ups, &mut entity.agenda.follow_ups_made);
    let new = match change {
        Change::Add(new) => new,
        Change::Close(number) => {
            let at = open.iter().position(|it| it.number == *number);
            let at = at.ok_or(Error::UnknownFollowUp(*number))?;
            let allowed = by == Author::User || open[at].by == Author::Model || open[at].woke;
            Invalid::unless(allowed, "a follow-up of the user's", "due before a wake closes it")?;
            return Ok(open.remove(at));
        }
    };
    new.check()?;
    // Stores index microseconds.
    let due = Timestamp::from_microsecond(new.due.as_microsecond()).unwrap_or(new.due);
    if let Some(same) = open.iter().find(|it| it.promise == new.promise && it.due == due) {
        return Ok(same.clone());
    }
    let by_model = open.iter().filter(|it| it.by == Author::Model).count();
    if open.len() >= MAX_OPEN || (by == Author::Model && by_model >= MAX_OPEN_BY_MODEL) {
        return Err(Error::Full { what: "open follow-ups", limit: open.len() });
    }
    *made += 1;
    let new = FollowUp { number: *made, by, due, woke: false, ..new.clone() };
    open.insert(open.partition_point(|it| it.due <= new.due), new.clone());
    Ok(new)
}

/// A change by the user.
pub(crate) struct ChangeFollowUp(pub(crate) Change);

impl ChangeFollowUp {
    fn goal(&self) -> Option<&String> {
        if let Change::Add(new) = &self.0 { new.goal.as_ref() } else { None }
    }
}

impl Rule for ChangeFollowUp {
    type Answer = FollowUp;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        self.goal().cloned().map(Need::Goal).into_iter().collect()
    }

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, setting: Setting<'_>) -> Result<FollowUp, Error> {
        if let Some(unknown) = self.goal().filter(|key| dossier.goals.get(key).is_none()) {
            return Err(Error::UnknownGoal(unknown.clone()));
        }
        let changed = change(&mut dossier.entity, &self.0, Author::User)?;
        replan(&mut dossier.entity, setting, |_| {});
        Ok(changed)
    }
}
