//! Logs and spans.

use std::sync::mpsc;

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use tokio::net::TcpListener;

use crate::folder::{Folder, Ran};
use crate::stand_in::RUNTIME;
use crate::stocked::{API, file};

/// Runs one wake with this environment.
fn run_once(environment: &[(&str, &str)]) -> Ran {
    let folder = Folder::of(file("watcher"));
    folder.ok(&["start", API]);
    folder.ok(&["wake", API]);
    folder.run_with(&["run", "--once"], environment)
}

#[test]
fn only_our_own_logs_are_printed_and_only_when_asked_for() {
    assert!(!run_once(&[("RUST_LOG", "trace")]).stderr.contains("INFO"));
    let log = run_once(&[("WAKELOOP_LOG", "TRACE")]).stderr;
    let events = Vec::from_iter(
        log.lines().filter(|line| ["INFO", "DEBUG", "TRACE"].iter().any(|it| line.contains(it))),
    );
    assert!(log.contains("wake finished") && events.iter().all(|line| line.contains(" wakeloop")), "{log}");

    let refused = run_once(&[("WAKELOOP_LOG", "sqlx=trace")]);
    assert!(refused.code == Some(2) && refused.stderr.contains("WAKELOOP_LOG"), "{refused:?}");
}

#[test]
fn spans_reach_a_collector_before_the_process_ends() {
    let (sender, received) = mpsc::channel();
    let collect = async move |headers: HeaderMap, body: Bytes| sender.send((headers, body)).unwrap();
    let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    RUNTIME
        .spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", post(collect))).into_future());

    let traces = format!("{base}/v1/traces");
    for endpoint in [("OTEL_EXPORTER_OTLP_ENDPOINT", &*base), ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &traces)]
    {
        // With this delay, only the flush at the end can send them.
        let ran = run_once(&[endpoint, ("OTEL_BSP_SCHEDULE_DELAY", "600000")]);
        assert_eq!(ran.code, Some(0), "{ran:?}");
        let (headers, body) = received.try_recv().unwrap();
        assert_eq!(headers["content-type"], "application/x-protobuf");
        let body = String::from_utf8_lossy(&body);
        assert!(
            ["service.name", "wakeloop", API, "wake finished"].iter().all(|it| body.contains(it)),
            "{body}"
        );
    }

    let wrong = base.replace("//", "//user:hunter2@") + "/elsewhere";
    let ran = run_once(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &wrong)]);
    assert!(ran.code == Some(0) && ran.stderr.contains("cannot export spans"), "{ran:?}");
    assert!(!ran.stderr.contains("hunter2"), "{ran:?}");
}
