//! An entity's dated promises.

use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::{ENTITY, Reply, Routes};
use crate::domain::Invalid;
use crate::domain::clock::Timestamp;
use crate::server::view::FollowUp;

pub(super) fn routes() -> Routes {
    Routes::of("follow-ups")
        .reader(routes!(list_follow_ups))
        .operator(routes!(add_follow_up))
        .operator(routes!(close_follow_up))
}

/// Lists an entity's open follow-ups, the first due first.
#[utoipa::path(get, context_path = ENTITY, path = "/follow-ups", params(Paging),
    responses((status = 200, body = Page<FollowUp>)))]
async fn list_follow_ups(asked: Asked, Query(paging): Query<Paging>) -> Reply<Page<FollowUp>> {
    let (scope, entity) = asked.entity()?;
    let place = |it: &crate::FollowUp| format!("{:.6}-{:016x}", it.due, it.number);
    paging.among(scope.follow_ups(entity).await?, place, FollowUp::from)
}

/// A promise to record.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewFollowUp {
    /// What is to be done.
    #[schema(min_length = 1, max_length = 500, examples("Ask again."))]
    promise: String,
    /// When, with an offset from UTC.
    #[schema(examples("2030-01-07T09:00:00+01:00"))]
    due: Timestamp,
    /// The key of the goal that it serves.
    goal: Option<String>,
}

/// Records a promise, for which the entity will wake. Recording the same one again changes nothing.
#[utoipa::path(post, context_path = ENTITY, path = "/follow-ups", responses((status = 200, body = FollowUp)))]
async fn add_follow_up(asked: Asked, Json(new): Json<NewFollowUp>) -> Reply<FollowUp> {
    let (handle, entity) = asked.entity_with_loop()?;
    // An earlier one is a client's unset date, and some can't be written in RFC 3339.
    Invalid::unless(new.due >= Timestamp::UNIX_EPOCH, "`due`", "in 1970 or later")?;
    let follow_up = crate::FollowUp { goal: new.goal, ..crate::FollowUp::new(new.promise, new.due) };
    Ok(Json(handle.add_follow_up(entity, follow_up).await?.into()))
}

/// Closes a follow-up.
#[utoipa::path(delete, context_path = ENTITY, path = "/follow-ups/{follow_up}",
    responses((status = 200, body = FollowUp)))]
async fn close_follow_up(asked: Asked) -> Reply<FollowUp> {
    let (scope, entity) = asked.entity()?;
    Ok(Json(scope.close_follow_up(entity, asked.number("follow_up")?).await?.into()))
}
