use axum::Router;

use super::app::App;

pub(super) fn routes() -> Router<App> {
    Router::new()
}
pub(super) fn metrics(_: &App) -> Router<App> {
    Router::new().route("/metrics", axum::routing::get(async || ""))
}
