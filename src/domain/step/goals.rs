//! Who may change what about a goal: the policy, the user and the model.

use std::cmp::Reverse;

use super::{Rule, Setting};
use crate::domain::clock::Timestamp;
use crate::domain::entity::Entity;
use crate::domain::goal::{Author, Change, Edit, Goal, MAX_OPEN, MAX_SCRATCHPAD, Status};
use crate::domain::text::{check_name, cut, quote};
use crate::domain::wake::Trigger;
use crate::domain::{Dossier, Error, Invalid, Need, Policy, Table};

/// Leaves most of the room for goals to the user.
const MAX_OPEN_BY_MODEL: usize = 20;

pub(super) fn declared_needs(policy: &Policy) -> Vec<Need> {
    let declared = policy.goals.iter().flatten().map(|goal| Need::Goal(goal.key.clone()));
    declared.chain([Need::LiveGoals]).collect()
}

/// Brings stored goals in line with the declared ones. It writes nothing if no declaration changed, so
/// the user's and the model's edits last until one does.
pub(super) fn declare(goals: &mut Table<Goal>, Setting { policy, now, .. }: Setting<'_>) {
    let Some(declared) = &policy.goals else { return };
    for goal in declared {
        let seeded = match goals.get(&goal.key) {
            Some(stored) if stored.declaration == goal.declaration => continue,
            // A new declaration reopens what was withdrawn or closed by a model, but not what the user closed.
            Some(stored) if stored.status_by != Author::User => {
                Goal { scratchpad: stored.scratchpad.clone(), ..goal.clone() }
            }
            Some(Goal { scratchpad, status, status_by, .. }) => Goal {
                scratchpad: scratchpad.clone(),
                status: *status,
                status_by: *status_by,
                ..goal.clone()
            },
            None => goal.clone(),
        };
        goals.put(Goal { updated_at: Some(now), ..seeded });
    }

    let withdrawn =
        |stored: &&Goal| stored.declaration.is_some() && declared.iter().all(|goal| goal.key != stored.key);
    for stored in goals.iter().filter(withdrawn).cloned().collect::<Vec<_>>() {
        let archive = Edit { status: stored.is_open().then_some(Status::Archived), ..Edit::default() };
        goals.put(Goal { declaration: None, updated_at: Some(now), ..archive.onto(&stored, Author::Policy) });
    }
}

/// The open goals, most important first.
pub(super) fn open(goals: &Table<Goal>) -> Vec<Goal> {
    let mut open: Vec<_> = goals.iter().filter(|goal| goal.is_open()).cloned().collect();
    open.sort_by_key(|goal| (goal.status != Status::Active, Reverse(goal.priority), !goal.pinned));
    open
}

/// A change by the user, who may make any.
pub(crate) struct ChangeGoal {
    pub(crate) change: Change,
    /// Whether a change asks for a wake.
    pub(crate) wake: bool,
}

impl Rule for ChangeGoal {
    type Answer = Goal;

    fn creates(&self) -> bool {
        matches!(self.change, Change::Add(_))
    }

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        vec![Need::LiveGoals, Need::Goal(self.change.key().into())]
    }

    fn apply(
        &self,
        dossier: &mut Dossier,
        _: &mut Dossier,
        Setting { policy, now, .. }: Setting<'_>,
    ) -> Result<Goal, Error> {
        let stored = dossier.goals.get(&self.change.key().into());
        let goal = match (&self.change, stored) {
            (Change::Add(_), Some(stored)) => return Ok(stored.clone()),
            (Change::Add(goal), None) => fresh(goal, Author::User),
            (Change::Edit(_, edit), Some(stored)) => edit.clone().onto(stored, Author::User),
            (Change::Edit(key, _), None) => return Err(Error::UnknownGoal(key.clone())),
        };
        goal.check()?;
        let opens = goal.is_open() && !stored.is_some_and(Goal::is_open);
        if opens && dossier.goals.iter().filter(|goal| goal.is_open()).count() >= MAX_OPEN {
            return Err(Error::Full { what: "open goals", limit: MAX_OPEN });
        }

        let goal = Goal { updated_at: Some(now), ..goal };
        dossier.goals.put(goal.clone());
        if self.wake {
            dossier.entity.ask(Trigger::Call, policy, now);
        }
        Ok(goal)
    }
}

/// One change by a model outside a wake. Such a model can try again, so it is made whole or not at all.
pub(crate) struct ProposeGoal(pub(crate) Change);

impl Rule for ProposeGoal {
    type Answer = Goal;

    fn needs(&self, _: &Entity, _: &Policy) -> Vec<Need> {
        Proposals::needs(std::slice::from_ref(&self.0)).collect()
    }

    fn apply(&self, dossier: &mut Dossier, _: &mut Dossier, setting: Setting<'_>) -> Result<Goal, Error> {
        let (mut goals, change) = (dossier.goals.clone(), std::slice::from_ref(&self.0));
        let Proposals { warnings, .. } =
            Proposals::apply(&mut goals, &open(&dossier.goals), change, setting.now);
        let made = goals.get(&self.0.key().into()).filter(|_| warnings.is_empty()).cloned();
        let goal = made.ok_or_else(|| Invalid::Proposal(warnings.join("; ")))?;
        dossier.goals = goals;
        Ok(goal)
    }
}

fn fresh(goal: &Goal, by: Author) -> Goal {
    Goal { added_by: by, status_by: by, declaration: None, ..goal.clone() }
}

/// Changes by a model. Each part that it may not make is dropped with a warning, and the rest is made.
#[derive(Debug, Default)]
pub(crate) struct Proposals {
    /// The keys of the goals that changed.
    pub(crate) changed: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Proposals {
    pub(super) fn needs(changes: &[Change]) -> impl Iterator<Item = Need> {
        // A key that no goal can have may hold anything, and must not reach a query.
        let keys = changes.iter().map(Change::key).filter(|key| check_name("", key).is_ok());
        let room = changes.iter().any(|change| matches!(change, Change::Add(_))).then_some(Need::LiveGoals);
        keys.map(|key| Need::Goal(key.into())).chain(room)
    }

    /// The open goals as they would be after `changes`, and the warnings.
    pub(crate) fn preview(seen: &[Goal], changes: &[Change], now: Timestamp) -> (Vec<Goal>, Vec<String>) {
        let mut goals = Table::default();
        seen.iter().cloned().for_each(|goal| goals.load(goal));
        let Self { warnings, .. } = Self::apply(&mut goals, seen, changes, now);
        (open(&goals), warnings)
    }

    /// `seen` is the goals as the model saw them. What the user has changed since stays as they left it.
    pub(super) fn apply(goals: &mut Table<Goal>, seen: &[Goal], changes: &[Change], now: Timestamp) -> Self {
        let mut this = Self::default();
        let mut seen = seen.to_vec();
        for change in changes {
            let mut dropped = Vec::new();
            let stored = goals.get(&change.key().into());
            let at = seen.iter().position(|goal| goal.key == change.key());
            let proposed = match (change, stored, at) {
                (Change::Add(goal), None, _) => add(goal, goals).inspect(|goal| seen.push(goal.clone())),
                (Change::Add(_), Some(_), _) => Err("it exists already".into()),
                (Change::Edit(_, edit), Some(stored), Some(at)) if stored.is_open() => {
                    let edit = allowed(edit, stored, &seen[at], &mut dropped);
                    seen[at] = edit.clone().onto(&seen[at], Author::Model);
                    Ok(edit.onto(stored, Author::Model))
                }
                (Change::Edit(..), Some(stored), _) if !stored.is_open() => Err("it is closed".into()),
                (Change::Edit(..), ..) => Err("there is no such goal".into()),
            };
            match proposed.and_then(|goal| goal.check().map(|()| goal).map_err(|invalid| invalid.to_string()))
            {
                Ok(goal) if Some(&goal) == stored => {}
                Ok(goal) => {
                    if !this.changed.contains(&goal.key) {
                        this.changed.push(goal.key.clone());
                    }
                    goals.put(Goal { updated_at: Some(now), ..goal });
                }
                Err(why) => dropped.push(format!("dropped the change, because {why}")),
            }
            this.warnings
                .extend(dropped.iter().map(|what| format!("goal {}: {what}", quote(change.key(), 100))));
        }
        this
    }
}

fn add(goal: &Goal, goals: &Table<Goal>) -> Result<Goal, String> {
    let open: Vec<_> = goals.iter().filter(|goal| goal.is_open()).collect();
    let by_model = open.iter().filter(|goal| goal.added_by == Author::Model).count();
    if open.len() >= MAX_OPEN || by_model >= MAX_OPEN_BY_MODEL {
        return Err("too many goals are open".into());
    }
    let scratchpad = cut(&goal.scratchpad, MAX_SCRATCHPAD).into();
    Ok(Goal { pinned: false, status: Status::Active, scratchpad, ..fresh(goal, Author::Model) })
}

/// The part of a model's edit that it may make.
fn allowed(edit: &Edit, stored: &Goal, seen: &Goal, dropped: &mut Vec<String>) -> Edit {
    let locked = stored.pinned.then_some("the goal is pinned");
    let illegal = edit.status.filter(|status| !stored.may_become(*status, Author::Model));
    let status_locked = illegal.map(|_| locked.unwrap_or("the user paused the goal"));

    macro_rules! field {
        ($name:ident, $locked:expr) => {
            edit.$name.clone().filter(|value| *value != seen.$name).filter(|_| {
                let overtaken = (stored.$name != seen.$name).then_some("the user changed it during the wake");
                let why = overtaken.or($locked);
                dropped.extend(why.map(|why| format!("kept its {}, because {why}", stringify!($name))));
                why.is_none()
            })
        };
    }

    let mut edit = Edit {
        title: field!(title, locked),
        objective: field!(objective, locked),
        done_when: field!(done_when, locked),
        priority: field!(priority, locked),
        pinned: field!(pinned, Some("only the user pins and unpins")),
        status: field!(status, status_locked),
        scratchpad: field!(scratchpad, None),
    };
    if let Some(notes) = edit.scratchpad.as_mut().filter(|notes| notes.len() > MAX_SCRATCHPAD) {
        dropped.push(format!("cut its scratchpad to {MAX_SCRATCHPAD} bytes"));
        *notes = cut(notes, MAX_SCRATCHPAD).into();
    }
    edit
}
