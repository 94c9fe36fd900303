//! What an orchestrator and a monitor ask: `/health`, `/ready` and `/metrics`.

mod counts;
mod metrics;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::FutureExt as _;
use futures_util::future::{BoxFuture, Shared, try_join_all};
use tokio::time::{Instant, timeout};

pub(super) use self::metrics::routes as metrics;
use super::app::App;

/// How long a store may take before it counts as out.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a verdict on the stores is reused.
const FRESH: Duration = Duration::from_secs(1);

type Verdict = Shared<BoxFuture<'static, bool>>;

/// The latest look at the stores. Strangers may ask, so however many do, there is one look at a time.
#[derive(Clone, Default)]
struct Probe(Arc<Mutex<Option<(Instant, Verdict)>>>);

pub(super) fn routes() -> Router<App> {
    let probe = Probe::default();
    Router::new()
        .route("/health", get(async || "ok\n"))
        .route("/ready", get(move |State(app)| ready(app, probe.clone())))
}

async fn ready(app: App, probe: Probe) -> (StatusCode, &'static str) {
    let closing = app.closing().is_cancelled()
        || app.agents().values().any(|it| it.handle().is_ok_and(crate::Handle::is_leaving));
    if !closing && probe.verdict(app).await {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not ready\n")
    }
}

impl Probe {
    fn verdict(&self, app: App) -> Verdict {
        let mut latest = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        latest
            .take_if(|(since, verdict)| since.elapsed() >= FRESH && verdict.clone().now_or_never().is_some());
        // It is a task, so that a caller who hangs up leaves no query half done.
        let look = || tokio::spawn(stores_answer(app)).map(|ended| ended.unwrap_or(false)).boxed().shared();
        latest.get_or_insert_with(|| (Instant::now(), look())).1.clone()
    }
}

async fn stores_answer(app: App) -> bool {
    let asked = Vec::from_iter(app.agents().values().map(|it| it.scope.store().next_due(it.name())));
    matches!(timeout(PATIENCE, try_join_all(asked)).await, Ok(Ok(_)))
}
