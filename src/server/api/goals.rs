//! An entity's goals.

use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::profile::With as _;
use super::{ENTITY, Reply, Routes};
use crate::domain::goal::{self, Edit, Priority};
use crate::server::view::Goal;

pub(super) fn routes() -> Routes {
    Routes::of("goals").reader(routes!(list_goals)).operator(routes!(add_goal)).operator(routes!(edit_goal))
}

/// Lists an entity's goals: the open ones first, by priority.
#[utoipa::path(get, context_path = ENTITY, path = "/goals", params(Paging),
    responses((status = 200, body = Page<Goal>)))]
async fn list_goals(asked: Asked, Query(paging): Query<Paging>) -> Reply<Page<Goal>> {
    let (scope, entity) = asked.entity()?;
    let place = |it: &goal::Goal| {
        format!("{}{}-{}", u8::from(!it.is_open()), Priority::High as u8 - it.priority as u8, it.key)
    };
    paging.among(scope.list_goals(entity).await?, place, Goal::from)
}

/// A goal to add.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewGoal {
    /// A short name.
    #[schema(min_length = 1, max_length = 512, examples("Ship 2.0"))]
    title: String,
    /// What to pursue.
    #[schema(max_length = 4000)]
    objective: String,
    /// Names it within its entity. Default: the title.
    #[schema(min_length = 1, max_length = 512, examples("release"))]
    key: Option<String>,
    /// How to tell that it is finished.
    done_when: Option<String>,
    /// Default: `normal`.
    priority: Option<Priority>,
    /// Whether a model can change nothing but its scratchpad.
    #[serde(default)]
    pinned: bool,
    /// Whether to ask for a wake too, if the goal is new.
    #[serde(default)]
    wake: bool,
}

/// Adds a goal. If its key is taken, that goal is returned and nothing changes.
///
/// The entity need not have been started, and this does not start it.
#[utoipa::path(post, context_path = ENTITY, path = "/goals", responses((status = 200, body = Goal)))]
async fn add_goal(asked: Asked, Json(new): Json<NewGoal>) -> Reply<Goal> {
    let (handle, entity) = asked.entity_with_loop()?;
    let goal = goal::Goal { pinned: new.pinned, ..goal::Goal::new(new.title, new.objective) }
        .with(new.key, goal::Goal::key)
        .with(new.done_when, goal::Goal::done_when)
        .with(new.priority, goal::Goal::priority);
    let added = match new.wake {
        true => handle.add_goal_and_wake(entity, goal).await?,
        false => handle.add_goal(entity, goal).await?,
    };
    Ok(Json(added.into()))
}

/// A change to a goal. A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct GoalEdit {
    title: Option<String>,
    objective: Option<String>,
    done_when: Option<String>,
    priority: Option<Priority>,
    pinned: Option<bool>,
    status: Option<goal::Status>,
    scratchpad: Option<String>,
}

/// Edits a goal, pinned or not. A wake that is underway does not undo the edit.
#[utoipa::path(patch, context_path = ENTITY, path = "/goals/{goal}", responses((status = 200, body = Goal)))]
async fn edit_goal(asked: Asked, Json(edit): Json<GoalEdit>) -> Reply<Goal> {
    let (scope, entity) = asked.entity()?;
    let GoalEdit { title, objective, done_when, priority, pinned, status, scratchpad } = edit;
    let edit = Edit { title, objective, done_when, priority, pinned, status, scratchpad };
    Ok(Json(scope.update_goal(entity, asked.segment("goal"), edit).await?.into()))
}
