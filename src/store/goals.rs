//! The goal store.

use std::cmp::Reverse;

use super::Scope;
use crate::domain::goal::{Change, Edit, Goal, MAX_SCRATCHPAD, Status};
use crate::domain::step::{ChangeGoal, ProposeGoal};
use crate::domain::text::{check_name, check_size};
use crate::domain::{Error, Id, Need};

impl Scope {
    /// Adds a goal and returns it. If its key is taken, that goal is returned and nothing changes.
    ///
    /// The entity need not have been started, and this does not start it.
    pub async fn add_goal(&self, entity: &str, goal: Goal) -> Result<Goal, Error> {
        self.add(entity, goal, false).await
    }

    /// Adds a goal and, if it is new, asks for a wake in the same transaction.
    pub async fn add_goal_and_wake(&self, entity: &str, goal: Goal) -> Result<Goal, Error> {
        self.add(entity, goal, true).await
    }

    async fn add(&self, entity: &str, goal: Goal, wake: bool) -> Result<Goal, Error> {
        goal.check()?;
        self.apply(&Id::new(entity)?, ChangeGoal { change: Change::Add(goal), wake }).await
    }

    /// Edits a goal, pinned or not, and returns it. A wake that is underway does not undo the edit.
    pub async fn update_goal(&self, entity: &str, key: &str, edit: Edit) -> Result<Goal, Error> {
        check_name("the goal's key", key)?;
        self.apply(&Id::new(entity)?, ChangeGoal { change: Change::Edit(key.into(), edit), wake: false })
            .await
    }

    /// Changes a goal with a model's rights, and returns it. If a model may not make some part of the change,
    /// none is made, and the error says why.
    pub async fn propose_goal(&self, entity: &str, change: Change) -> Result<Goal, Error> {
        match &change {
            Change::Add(goal) => goal.check()?,
            Change::Edit(_, Edit { scratchpad, .. }) => check_size(
                "the goal's scratchpad",
                scratchpad.as_deref().unwrap_or_default(),
                MAX_SCRATCHPAD,
            )?,
        }
        self.apply(&Id::new(entity)?, ProposeGoal(change)).await
    }

    /// Marks a goal as reached.
    pub async fn complete_goal(&self, entity: &str, key: &str) -> Result<Goal, Error> {
        self.update_goal(entity, key, Edit::default().status(Status::Completed)).await
    }

    /// All of an entity's goals: the open ones first, by priority.
    pub async fn list_goals(&self, entity: &str) -> Result<Vec<Goal>, Error> {
        let dossier = self.read(entity, |_| vec![Need::Goals]).await?;
        let mut goals: Vec<_> = dossier.goals.iter().cloned().collect();
        goals.sort_by_key(|goal| (!goal.is_open(), Reverse(goal.priority)));
        Ok(goals)
    }
}
