//! Times a wake on SQLite, beside the same run of rig without Wakeloop.
//!
//! ```sh
//! cargo bench --manifest-path adapters/rig/Cargo.toml --bench wake
//! ```

use std::time::Instant;

use rig_agent::Agent;
use rig_agent::agent::AgentBuilder;
use rig_agent::test_utils::MockAddTool;
use rig_core::test_utils::{MockCompletionModel, MockTurn};
use serde_json::json;
use wakeloop::action::Status;
use wakeloop::store::Database;
use wakeloop::{BoxError, Limits, Outcome, proactive};
use wakeloop_rig::RigAgent;

const ROUNDS: usize = 7;

/// In each round it calls its tool that many times, with arguments that it has not used before.
fn agent(calls: usize) -> Agent {
    let round = |y| {
        let call = move |x| MockTurn::tool_call(format!("c{x}"), "add", json!({"x": x, "y": y}));
        (0..calls).map(call).chain([MockTurn::text("All are added.")])
    };
    let model = MockCompletionModel::from_turns((0..ROUNDS).flat_map(round));
    AgentBuilder::new(model).tool(MockAddTool).default_max_turns(100).build()
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    for calls in [3, 30] {
        let (bare, folder) = (agent(calls), tempfile::tempdir()?);
        let handle = proactive("bench", RigAgent::new(agent(calls), "mock").govern("add")?)
            .limits(Limits::default().actions_per_wake(100).signal_burst(100))
            .store(Database::sqlite(folder.path().join("bench.db")).await?)
            .quiet()
            .build()
            .await?;
        handle.start("e").await?;
        let (mut alone, mut woken) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let began = Instant::now();
            assert_eq!(bare.prompt("Add them up.").run().await?.output(), "All are added.");
            alone.push(began.elapsed());
            let began = Instant::now();
            assert_eq!(handle.outcome(&handle.wake("e").await?).await?.outcome, Outcome::Succeeded);
            woken.push(began.elapsed());
        }
        let actions = handle.actions("e", 1_000).await?;
        assert_eq!(actions.iter().filter(|it| matches!(it.status, Status::Done(_))).count(), ROUNDS * calls);
        let [alone, woken] = [alone, woken].map(|mut times| {
            times.sort();
            times[ROUNDS / 2].as_secs_f64() * 1e3
        });
        println!("rig, {calls} calls: {alone:.1} ms alone, {woken:.1} ms as a wake");
    }
    Ok(())
}
