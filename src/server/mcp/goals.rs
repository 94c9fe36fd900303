//! The tools that change goals, with a model's rights.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::call::Call;
use super::menu::Reply;
use crate::goal::{Change, Edit, Goal, Priority, Status};
use crate::server::view;

/// Gives an entity a standing goal, which the agent pursues from its next wake on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Add {
    /// A short name, which becomes the goal's key.
    title: String,
    /// What to pursue.
    objective: String,
    /// How to tell that it is finished.
    done_when: Option<String>,
    priority: Option<Priority>,
    /// The first notes on it.
    scratchpad: Option<String>,
}

pub(super) async fn add(Add { title, objective, done_when, priority, scratchpad }: Add, call: Call) -> Reply {
    let goal = Goal::new(title, objective).done_when(done_when.unwrap_or_default());
    let goal =
        Goal { scratchpad: scratchpad.unwrap_or_default(), ..goal.priority(priority.unwrap_or_default()) };
    propose(Change::Add(goal), call).await
}

/// Changes, pauses or closes an open goal. What is left out stays as it is. Of a pinned goal, only the scratchpad
/// can change.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Update {
    /// The goal's key, as list_goals gives it.
    key: String,
    /// The notes that carry it from wake to wake. This replaces them all, so keep what still matters.
    scratchpad: Option<String>,
    status: Option<Status>,
    /// A short name.
    title: Option<String>,
    /// What to pursue.
    objective: Option<String>,
    /// How to tell that it is finished.
    done_when: Option<String>,
    priority: Option<Priority>,
    /// Not offered. A model that tries it is told who may.
    #[schemars(skip)]
    pinned: Option<bool>,
}

pub(super) async fn update(update: Update, call: Call) -> Reply {
    let Update { key, scratchpad, status, title, objective, done_when, priority, pinned } = update;
    propose(
        Change::Edit(key, Edit { title, objective, done_when, priority, pinned, status, scratchpad }),
        call,
    )
    .await
}

async fn propose(change: Change, call: Call) -> Reply {
    Ok(json!(view::Goal::from(call.handle().propose_goal(&call.entity().await?, change).await?)))
}
