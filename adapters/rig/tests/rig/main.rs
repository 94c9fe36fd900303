//! Real rig agents, on rig's own Anthropic client, against a scripted server on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod governing;
mod key_order;
#[path = "../../../../tests/core/own_loop/messages.rs"]
mod messages;
mod model;
#[path = "../../../../tests/core/own_loop/scenarios.rs"]
mod scenarios;
mod sharing;
mod spending;
mod stage;

use std::time::Duration;

use tokio::process::Command;

/// The program that `scenarios` runs.
fn example() -> Command {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/watch_status");
    assert!(path.exists(), "build the example first, with `cargo build --examples`");
    let mut example = Command::new(path);
    example.env("RIG_MODEL", "anthropic:claude-sonnet-5-6");
    example
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future).await.expect("the test is stuck")
}
