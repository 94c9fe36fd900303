//! What an agent remembers about an entity.

use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Between, Json, Query};
use super::page::{Page, Paging};
use super::{ENTITY, Reply, Routes};
use crate::kernel::memory::{Kind, Memories};
use crate::server::problem::Problem;
use crate::server::view::Memory;

pub(super) fn routes() -> Routes {
    Routes::of("memories")
        .reader(routes!(list_memories))
        .reader(routes!(search_memories))
        .operator(routes!(add_memory))
        .operator(routes!(delete_memory))
}

/// A mistyped entity is an error, and not one with no memories.
async fn memories(asked: &Asked) -> Result<Memories, Problem> {
    let (agent, entity) = asked.owner()?;
    agent.scope.status(entity).await?;
    Ok(agent.memory.of(&agent.scope, entity)?)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Only {
    /// Only those of this sort.
    kind: Option<Kind>,
}

/// Lists an entity's memories, newest first.
#[utoipa::path(get, context_path = ENTITY, path = "/memories", params(Only, Paging),
    responses((status = 200, body = Page<Memory>)))]
async fn list_memories(
    asked: Asked,
    Query(only): Query<Only>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Memory>> {
    let found = memories(&asked).await?.list(only.kind, paging.after()?, paging.wanted() as usize).await?;
    paging.of(found, |record| record.number.to_string(), Memory::from)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// What to look for.
    #[param(min_length = 1, max_length = 2000, example = "When do releases go out?")]
    query: String,
    /// The most items to give.
    #[param(value_type = Option<u32>, minimum = 1, maximum = 50, default = 10)]
    limit: Option<Between<1, 50>>,
}

/// Finds memories by their words and, with an embedder, by their meaning. The best comes first.
#[utoipa::path(get, context_path = ENTITY, path = "/memories/search", params(Search, Only),
    responses((status = 200, body = Page<Memory>)))]
async fn search_memories(
    asked: Asked,
    Query(search): Query<Search>,
    Query(only): Query<Only>,
) -> Reply<Page<Memory>> {
    let limit = search.limit.map_or(10, |limit| limit.0 as usize);
    let found = memories(&asked).await?.search(&search.query, only.kind, limit).await?;
    Ok(Json(Page { items: found.into_iter().map(Memory::from).collect(), next: None }))
}

/// Something to remember.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewMemory {
    /// Up to 2,000 bytes.
    #[schema(min_length = 1, max_length = 2000, examples("Releases go out on Tuesdays."))]
    text: String,
    /// Its sort. Default: `semantic`.
    kind: Option<Kind>,
}

/// Adds a memory that no model can replace or delete. Adding the same one again only renews its date.
#[utoipa::path(post, context_path = ENTITY, path = "/memories", responses((status = 200, body = Memory)))]
async fn add_memory(asked: Asked, Json(new): Json<NewMemory>) -> Reply<Memory> {
    Ok(Json(memories(&asked).await?.add(new.kind.unwrap_or_default(), &new.text).await?.into()))
}

/// Deletes a memory.
#[utoipa::path(delete, context_path = ENTITY, path = "/memories/{memory}", responses((status = 200, body = Memory)))]
async fn delete_memory(asked: Asked) -> Reply<Memory> {
    let (memories, number) = (memories(&asked).await?, asked.number("memory")?);
    let deleted = memories.delete(number).await?;
    Ok(Json(deleted.ok_or_else(|| Problem::not_found(format!("there is no memory {number}")))?.into()))
}
