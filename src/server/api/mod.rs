//! The HTTP API: a thin layer over `Handle` and `Scope`, with one file for each resource.

mod actions;
mod agents;
#[cfg(feature = "artifacts")]
mod artifacts;
mod asked;
mod entities;
mod events;
mod extract;
mod follow_ups;
mod goals;
mod ledger;
mod memories;
mod openapi;
mod page;
mod profile;
mod routes;
mod runs;
mod signals;
#[cfg(feature = "skills")]
mod skills;
pub(super) mod sse;
mod tasks;
mod wakes;

use axum::extract::OriginalUri;
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Router};
use utoipa_axum::router::OpenApiRouter;

pub(super) use self::extract::Json;
use self::routes::Routes;
use super::app::App;
use super::problem::Problem;

const AGENT: &str = "/v1/agents/{agent}";
const ENTITY: &str = "/v1/agents/{agent}/entities/{entity}";
const DOCUMENT: &str = "/openapi.json";

type Reply<T> = Result<Json<T>, Problem>;
/// The reply to a request that is stored, and whose work is yet to be done.
type Accepted<T> = Result<(StatusCode, Json<T>), Problem>;

pub(super) fn routes() -> Router<App> {
    let resources = [
        agents::routes(),
        entities::routes(),
        signals::routes(),
        goals::routes(),
        follow_ups::routes(),
        memories::routes(),
        #[cfg(feature = "artifacts")]
        artifacts::routes(),
        wakes::routes(),
        ledger::routes(),
        actions::routes(),
        runs::routes(),
        #[cfg(feature = "skills")]
        skills::routes(),
        events::routes(),
    ];
    let all = OpenApiRouter::with_openapi(openapi::outline());
    let (router, document) =
        resources.map(Routes::finish).into_iter().fold(all, OpenApiRouter::merge).split_for_parts();
    let document = std::sync::Arc::new(openapi::finish(&document));
    let describe = async move |OriginalUri(uri): OriginalUri| {
        Json(openapi::mounted_at(&document, uri.path().strip_suffix(DOCUMENT).unwrap_or_default()))
    };
    #[cfg(feature = "artifacts")]
    let router = router.route_layer(Extension(artifacts::Replaying::default()));
    router
        .route(DOCUMENT, get(describe))
        .method_not_allowed_fallback(wrong_method)
        .route("/v1/{*rest}", any(no_such_route))
        .route_layer(Extension(tasks::Tasks::default()))
}

/// Keeps a reply out of caches, and keeps a browser from taking it for a page.
pub(super) async fn uncached(response: Response) -> impl IntoResponse {
    ([(CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], response)
}

fn accepted<T>(reply: impl Into<T>) -> Accepted<T> {
    Ok((StatusCode::ACCEPTED, Json(reply.into())))
}

async fn wrong_method(method: Method) -> Problem {
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", format!("this route does not take {method}"))
}

async fn no_such_route() -> Problem {
    Problem::not_found("there is no such route (a / inside an id is written %2F)")
}
