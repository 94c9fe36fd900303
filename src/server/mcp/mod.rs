//! MCP.
use axum::Router;

use super::app::App;

pub(super) fn routes(_: &App) -> Router<App> {
    Router::new()
}
