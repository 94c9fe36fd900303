use axum::Router;

use super::app::App;

/// A webhook.
#[derive(Debug)]
pub struct Webhook;
pub(super) fn routes(_: &App, _: Vec<Webhook>) -> Result<Router<App>, super::Error> {
    Ok(Router::new())
}
