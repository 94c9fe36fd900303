//! The dashboard. Its pages only read: their forms go to the HTTP API.
//!
//! Every page lies at the router's top level and every link is relative, so no page needs to know where the router
//! is mounted, or what a proxy has cut from its address.

mod action;
#[cfg(feature = "artifacts")]
mod artifacts;
mod chart;
#[cfg(feature = "artifacts")]
mod drawing;
mod entity;
mod findings;
mod login;
mod overview;
mod page;
mod place;
mod run;
mod runs;
mod show;
mod standing;
mod trace;
mod wake;

use std::sync::LazyLock;

use axum::Router;
use axum::http::HeaderValue;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};

use super::app::App;
use crate::domain::Digest;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const STYLESHEET: &str = include_str!("assets/dashboard.css");
const SCRIPT: &str = include_str!("assets/dashboard.js");
const ICON: &str = include_str!("assets/icon.svg");

/// Goes into the assets' addresses, so that a browser can keep them for good.
static VERSION: LazyLock<u32> =
    LazyLock::new(|| Digest::of(&[STYLESHEET, SCRIPT, ICON].map(str::as_bytes)).short() as u32);

pub(super) fn routes() -> Router<App> {
    let router = Router::new();
    #[cfg(feature = "artifacts")]
    let router =
        router.route("/artifacts", get(artifacts::artifacts)).route("/artifact", get(artifacts::artifact));
    router
        .route("/", get(overview::overview))
        // `Router::nest` serves the root with a trailing slash or without, never both, so links can't lead there.
        .route("/overview", get(overview::overview))
        .route("/waiting", get(overview::waiting))
        .route("/entity", get(entity::entity))
        .route("/wake", get(wake::wake))
        .route("/runs", get(runs::runs))
        .route("/run", get(run::run))
        .route("/login", get(login::login))
        .route("/assets/dashboard.css", asset("text/css; charset=utf-8", STYLESHEET))
        .route("/assets/dashboard.js", asset("text/javascript; charset=utf-8", SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
        .route_layer(map_response(protect))
}

fn asset(kind: &'static str, text: &'static str) -> MethodRouter<App> {
    get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], text))
}

fn version() -> u32 {
    *VERSION
}

async fn protect(mut response: Response) -> impl IntoResponse {
    response.headers_mut().entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_FRAME_OPTIONS, "DENY"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Addresses name entities. With `no-referrer`, the `Origin` that makes a cookie `Secure` could go too.
        (REFERRER_POLICY, "same-origin"),
    ];
    (headers, response)
}
