//! The tools that only read. None shows an entity's data, or the arguments that are bound to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use super::menu::Reply;
use crate::action::{ActionRecord, Brief};
use crate::server::view;
use crate::store::Latest;

/// A page goes into a model's context, so it is bounded in items and in bytes.
pub(super) const PAGE: u32 = 20;
pub(super) const PAGE_BYTES: usize = 32_000;

/// Lists the entities that the agent looks after, with the state and the next wake of each.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListEntities {
    /// Only ids that begin with this.
    prefix: Option<String>,
    /// The `next` of the page before.
    cursor: Option<String>,
}

pub(super) async fn list_entities(ListEntities { prefix, cursor }: ListEntities, call: Call) -> Reply {
    let (prefix, after) = (prefix.unwrap_or_default(), cursor.unwrap_or_default());
    // Neither may hold what no id can, since they reach a query.
    if format!("{prefix}{after}").contains(char::is_control) {
        return Err("the prefix or the cursor holds a control character".into());
    }
    let entities = call.entities(&prefix, &after, PAGE as usize + 1).await?;
    Ok(page(entities.iter().map(|it| (&it.id, view::Entity::from(it.status())))))
}

/// Gives what the agent would be told if the entity woke now: its goals, waiting signals, recent wakes and
/// whatever waits for a person. It changes nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetReport {}

pub(super) async fn get_report(GetReport {}: GetReport, call: Call) -> Reply {
    Ok(call.handle().report(&call.entity().await?).await?.into())
}

/// Lists an entity's finished wakes, newest first, with what each found and how it ended.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListWakes {
    /// The `next` of the page before.
    cursor: Option<u64>,
}

pub(super) async fn list_wakes(ListWakes { cursor }: ListWakes, call: Call) -> Reply {
    let wakes = call.handle().wakes(&call.entity().await?, latest(cursor)).await?;
    Ok(page(wakes.iter().map(|it| (it.number, view::Wake::from(it)))))
}

/// Lists every attempt at an action for an entity, newest first, with where it stands by now. Look here for
/// what became of a call that was pending or was cut off.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListActions {
    /// The `next` of the page before.
    cursor: Option<u64>,
}

pub(super) async fn list_actions(ListActions { cursor }: ListActions, call: Call) -> Reply {
    let actions = call.handle().actions(&call.entity().await?, latest(cursor)).await?;
    // No more than a report would show of it.
    let shown = |it: &ActionRecord| {
        let Brief { number, what, outcome, .. } = it.brief_within(1_000);
        let (id, state) = (it.id().to_string(), view::action_state(it));
        json!({"id": id, "number": number, "wake": it.wake, "at": it.at, "what": what, "state": state, "outcome": outcome})
    };
    Ok(page(actions.iter().map(|it| (it.number, shown(it)))))
}

/// Lists an entity's goals with their scratchpads: the open ones first, by priority.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListGoals {
    /// The `next` of the page before.
    cursor: Option<usize>,
}

pub(super) async fn list_goals(ListGoals { cursor }: ListGoals, call: Call) -> Reply {
    let goals = call.handle().list_goals(&call.entity().await?).await?;
    Ok(page((1..).zip(goals.into_iter().map(view::Goal::from)).skip(cursor.unwrap_or(0))))
}

/// One more than a page, to tell whether another follows. No cursor is zero, which small models send for none.
fn latest(cursor: Option<u64>) -> Latest {
    Latest::from(PAGE + 1).before(cursor.filter(|number| *number > 0).unwrap_or(u64::MAX))
}

/// The first items that fit, each whole. Each comes with the cursor that goes on after it.
pub(super) fn page(all: impl Iterator<Item = (impl Serialize, impl Serialize)>) -> Value {
    let (mut items, mut used, mut last) = (Vec::new(), 0, None);
    for (cursor, item) in all {
        let item = json!(item);
        used += item.to_string().len();
        if items.len() == PAGE as usize || (used > PAGE_BYTES && last.is_some()) {
            return json!({"items": items, "next": last});
        }
        items.push(item);
        last = Some(cursor);
    }
    json!({"items": items, "next": null})
}
