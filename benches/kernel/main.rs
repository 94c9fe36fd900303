//! The kernel's own cost for each step, beside LangGraph's and rig's in the same run.
//!
//! ```sh
//! cargo bench --bench kernel    # needs Python 3.10 or later; installs LangGraph and builds rig under target/
//! scripts/install-servers && cargo bench --bench kernel -- memory    # recall instead, at the sizes that follow, if any
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod memory;
mod peer;
#[path = "../../tests/fleet/servers.rs"]
mod servers;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use async_trait::async_trait;
use wakeloop::model::{self, Reply, Request, ToolCall};
use wakeloop::store::Database;
use wakeloop::{Kernel, Model, kernel, tool};

const STEPS: [usize; 2] = [10, 200];

/// Calls `add` this many times, and then answers.
struct Scripted(usize);

#[async_trait]
impl Model for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, model::Error> {
        let step = request.messages.len() / 2;
        if step == self.0 {
            return Ok(Reply::from_text("All are added."));
        }
        let call = ToolCall {
            id: format!("c{step}"),
            name: "add".into(),
            arguments: format!(r#"{{"x":{step},"y":1}}"#),
        };
        Ok(Reply { calls: vec![call], ..Reply::default() })
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Terms {
    x: i64,
    y: i64,
}

/// The median seconds for one run, with every default on.
async fn ours(steps: usize, set_up: impl FnOnce(kernel::Builder) -> kernel::Builder) -> f64 {
    let add = tool::from_fn("add", "Adds x and y.", async |Terms { x, y }, _| Ok(x + y));
    let kernel = set_up(Kernel::builder(Scripted(steps)).tool(add).max_steps(1_000)).build().unwrap();
    let mut times = Vec::new();
    for _ in 0..(2_000 / steps) | 1 {
        let began = Instant::now();
        let run = kernel.run("Add them up.").await.unwrap();
        times.push(began.elapsed());
        assert_eq!((run.answer(), run.receipt.tool_calls() as usize), (Ok("All are added."), steps));
    }
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

#[tokio::main]
async fn main() {
    if std::env::args().any(|part| part == "memory") {
        return memory::measure(std::env::args().filter_map(|size| size.parse().ok()).collect()).await;
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = peer::python_with("langgraph~=1.3");

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["bench", "--quiet", "--bench", "baseline", "--target-dir"]).arg(peer::cache().join("rig"));
    let rig = peer::figures(cargo.arg("--").current_dir(root.join("adapters/rig")), &STEPS);
    let [plain, checkpointed] = ["plain", "checkpointed"].map(|mode| {
        let baseline = root.join("benches/kernel/langgraph_baseline.py");
        peer::figures(Command::new(&python).arg(baseline).arg(mode), &STEPS)
    });
    let folder = tempfile::tempdir().unwrap();
    let store = Database::sqlite(folder.path().join("runs.db")).await.unwrap();
    for (at, steps) in STEPS.into_iter().enumerate() {
        let (bare, journaled) = (ours(steps, |it| it).await, ours(steps, |it| it.store(store.clone())).await);
        println!("{steps} steps, in microseconds a step:");
        for (name, ours, peer, theirs) in [
            ("kernel", bare, "LangGraph", plain[at]),
            ("kernel", bare, "rig", rig[at]),
            (
                "kernel with its SQLite journal",
                journaled,
                "LangGraph with its in-memory checkpointer",
                checkpointed[at],
            ),
        ] {
            let [a, b] = [ours, theirs].map(|seconds| seconds * 1e6 / steps as f64);
            println!("  {name} {a:.1}, {peer} {b:.1}: {:.4} of it", a / b);
        }
    }
}
