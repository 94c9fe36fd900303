//! An entity's inbox.

use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::asked::Asked;
use super::extract::{Json, Query};
use super::page::{Page, Paging};
use super::{Accepted, ENTITY, Reply, Routes, accepted};
use crate::server::problem::Problem;
use crate::server::view::{Signal, Ticket};

pub(super) fn routes() -> Routes {
    Routes::of("signals")
        .reader(routes!(list_signals))
        .operator(routes!(send_signal))
        .operator(routes!(retry_parked))
}

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
struct Filter {
    /// Only those that were set aside for making wakes fail.
    parked: bool,
}

/// Lists the signals that an entity has accepted, newest first.
#[utoipa::path(get, context_path = ENTITY, path = "/signals", params(Filter, Paging),
    responses((status = 200, body = Page<Signal>)))]
async fn list_signals(
    asked: Asked,
    Query(filter): Query<Filter>,
    Query(paging): Query<Paging>,
) -> Reply<Page<Signal>> {
    let (scope, entity) = asked.entity()?;
    let found = if filter.parked {
        let before = paging.after()?.unwrap_or(u64::MAX);
        scope.parked_signals(entity).await?.into_iter().rev().filter(|it| it.number < before).collect()
    } else {
        scope.signals(entity, paging.latest()?).await?
    };
    paging.of_numbered(found, Signal::from)
}

/// An outside event that asks for a wake.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSignal {
    /// Where it comes from, or what happened.
    #[schema(min_length = 1, max_length = 512, examples("deploy"))]
    kind: String,
    /// The sender's id for it. An entity accepts each kind and id once, so this makes the request safe to repeat.
    #[schema(min_length = 1, max_length = 512, examples("delivery-41"))]
    id: Option<String>,
    /// What the sender said.
    #[serde(default)]
    payload: Value,
    #[serde(default)]
    when: When,
}

/// Which entities take a signal. With `always`, a stopped one gets one look. With `started`, only one that has a loop
/// takes it. With `not_stopped`, one that is new or was never started is started too.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum When {
    #[default]
    Always,
    Started,
    NotStopped,
}

/// Stores a signal, and asks for a wake.
#[utoipa::path(post, context_path = ENTITY, path = "/signals", responses((status = 202, body = Ticket)))]
async fn send_signal(asked: Asked, Json(new): Json<NewSignal>) -> Accepted<Ticket> {
    let ((handle, entity), NewSignal { kind, id, payload, when }) = (asked.entity_with_loop()?, new);
    let signal = crate::Signal { kind, id, payload };
    let ticket = match when {
        When::Always => Some(handle.wake_with(entity, signal).await?),
        When::Started => handle.wake_if_started(entity, signal).await?,
        When::NotStopped => handle.wake_unless_stopped(entity, signal).await?,
    };
    let refusal =
        || Problem::new(StatusCode::CONFLICT, "not_started", "the entity has no loop, so nothing was stored");
    accepted(ticket.ok_or_else(refusal)?)
}

/// The parked signals that are waiting again.
#[derive(Serialize, ToSchema)]
struct Retried {
    /// How many there were.
    count: u32,
}

/// Puts an entity's parked signals back in its inbox, and asks for a wake.
#[utoipa::path(post, context_path = ENTITY, path = "/signals/retry", responses((status = 200, body = Retried)))]
async fn retry_parked(asked: Asked) -> Reply<Retried> {
    let (handle, entity) = asked.entity_with_loop()?;
    Ok(Json(Retried { count: handle.retry_parked(entity).await? }))
}
