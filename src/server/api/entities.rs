//! Entities, and their loops.

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::profile::Profile;
use super::{AGENT, ENTITY, Reply, Routes};
use crate::domain::{Error, Id, Invalid};
use crate::server::problem::Problem;
use crate::server::view::{Entity, Spending};
use crate::store::Which;

const MAX_STARTS: usize = 10_000;

pub(super) fn routes() -> Routes {
    Routes::of("entities")
        .reader(routes!(list_entities))
        .operator(routes!(start_entities))
        .reader(routes!(get_entity))
        .operator(routes!(start_entity))
        .operator(routes!(edit_entity))
        .operator(routes!(forget_entity))
        .operator(routes!(stop_entity))
        .operator(routes!(pause_entity))
        .operator(routes!(unpause_entity))
        .operator(routes!(get_data))
        .reader(routes!(get_spending))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
struct Filter {
    /// Only those whose ids begin with this.
    prefix: String,
    /// Only those whose loops need a person.
    troubled: bool,
}

/// Lists entities, in the order of their ids.
#[utoipa::path(get, context_path = AGENT, path = "/entities", params(Filter, Paging),
    responses((status = 200, body = Page<Entity>)))]
async fn list_entities(
    asked: Asked,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Entity>> {
    Invalid::unless(!filter.prefix.contains('\0'), "the prefix", "free of NUL")?;
    let which = if filter.troubled { Which::Troubled } else { Which::All };
    let (after, wanted) = (paging.after::<String>()?.unwrap_or_default(), paging.wanted() as usize);
    let found = asked.caller.entities(asked.agent()?, which, &filter.prefix, &after, wanted).await?;
    paging.of(found, |entity| entity.id.to_string(), |entity| entity.status().into())
}

/// Entities to start.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Starts {
    #[schema(max_items = 10_000)]
    entities: Vec<Start>,
}

/// An entity to start.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    #[schema(min_length = 1, max_length = 512, examples("acme/api"))]
    id: String,
    #[serde(default)]
    profile: Profile,
}

/// Starts many entities, with their first wakes spread. If one is refused, none is started.
#[utoipa::path(post, context_path = AGENT, path = "/entities", responses((status = 204)))]
async fn start_entities(asked: Asked, Json(starts): Json<Starts>) -> Result<StatusCode, Problem> {
    let handle = asked.agent()?.handle()?;
    Invalid::unless(starts.entities.len() <= MAX_STARTS, "the number of entities", "10,000 at most")?;
    let checked = starts.entities.into_iter().enumerate().map(|(at, Start { id, profile })| {
        let profile = profile.of(&id);
        match profile.check(handle.policy()).map_err(Problem::from).and_then(|id| asked.may_start(&id)) {
            Ok(()) => Ok(profile),
            Err(problem) => Err(Problem { message: format!("entities[{at}]: {problem}"), ..problem }),
        }
    });
    handle.start_many(checked.collect::<Result<Vec<_>, _>>()?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Shows how an entity is doing.
#[utoipa::path(get, path = ENTITY, responses((status = 200, body = Entity)))]
async fn get_entity(asked: Asked) -> Reply<Entity> {
    let (scope, entity) = asked.entity()?;
    Ok(Json(scope.status(entity).await?.into()))
}

/// Gives an entity a loop, or revives a stopped one. A running entity keeps its schedule.
#[utoipa::path(put, path = ENTITY, responses((status = 200, body = Entity)))]
async fn start_entity(asked: Asked, Json(profile): Json<Profile>) -> Reply<Entity> {
    let (handle, entity) = (asked.agent()?.handle()?, Id::new(asked.segment("entity"))?);
    asked.may_start(&entity)?;
    handle.start(profile.of(&entity)).await?;
    get_entity(asked).await
}

/// Changes an entity's profile, without starting it.
#[utoipa::path(patch, path = ENTITY, responses((status = 200, body = Entity)))]
async fn edit_entity(asked: Asked, Json(profile): Json<Profile>) -> Reply<Entity> {
    let (scope, entity) = asked.entity()?;
    scope.edit(profile.of(entity)).await?;
    get_entity(asked).await
}

/// Deletes everything that is stored about an entity.
#[utoipa::path(delete, path = ENTITY, responses((status = 204)))]
async fn forget_entity(asked: Asked) -> Result<StatusCode, Problem> {
    let (scope, entity) = asked.entity()?;
    match scope.forget(entity).await? {
        true => Ok(StatusCode::NO_CONTENT),
        false => Err(Error::UnknownEntity(Id::new(entity)?).into()),
    }
}

/// Ends an entity's loop, and cancels its requests to a person. A wake that is underway finishes.
#[utoipa::path(post, context_path = ENTITY, path = "/stop", responses((status = 200, body = Entity)))]
async fn stop_entity(asked: Asked) -> Reply<Entity> {
    let (scope, entity) = asked.entity()?;
    scope.stop(entity).await?;
    get_entity(asked).await
}

/// Stops an entity's actions, even in a wake that is underway, and skips its wakes.
#[utoipa::path(post, context_path = ENTITY, path = "/pause", responses((status = 200, body = Entity)))]
async fn pause_entity(asked: Asked) -> Reply<Entity> {
    let (scope, entity) = asked.entity()?;
    scope.pause(entity).await?;
    get_entity(asked).await
}

/// Ends an entity's own pause.
#[utoipa::path(post, context_path = ENTITY, path = "/unpause", responses((status = 200, body = Entity)))]
async fn unpause_entity(asked: Asked) -> Reply<Entity> {
    let (scope, entity) = asked.entity()?;
    scope.unpause(entity).await?;
    get_entity(asked).await
}

/// Gives the data of an entity's profile, which may hold secrets.
#[utoipa::path(get, context_path = ENTITY, path = "/data", responses((status = 200, body = Value)))]
async fn get_data(asked: Asked) -> Reply<Value> {
    let (scope, entity) = asked.entity()?;
    Ok(Json(scope.status(entity).await?.data))
}

/// Shows what an entity has spent today and this month.
#[utoipa::path(get, context_path = ENTITY, path = "/budget", responses((status = 200, body = Spending)))]
async fn get_spending(asked: Asked) -> Reply<Spending> {
    let (scope, entity) = asked.entity()?;
    Ok(Json(scope.spending(entity).await?.into()))
}
