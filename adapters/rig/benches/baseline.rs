//! For each count of tool steps in the arguments, prints the median seconds that rig takes for one run.
//! It is the baseline of the main crate's `cargo bench --bench kernel`.

#![allow(clippy::expect_used)]

use std::time::{Duration, Instant};

use rig_agent::agent::AgentBuilder;
use rig_agent::test_utils::MockAddTool;
use rig_core::test_utils::{MockCompletionModel, MockTurn};
use serde_json::json;

async fn one_run(steps: usize) -> Duration {
    let calls =
        (0..steps).map(|step| MockTurn::tool_call(format!("c{step}"), "add", json!({"x": step, "y": 1})));
    let model = MockCompletionModel::from_turns(calls.chain([MockTurn::text("All are added.")]));
    let agent = AgentBuilder::new(model.clone()).tool(MockAddTool).build();
    let began = Instant::now();
    agent.prompt("Add them up.").max_turns(steps + 1).run().await.expect("the run should end well");
    let took = began.elapsed();
    assert_eq!(model.request_count(), steps + 1);
    took
}

#[tokio::main]
async fn main() {
    for steps in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        let (steps, mut times) = (steps.parse().expect("a count of steps"), Vec::new());
        for _ in 0..(2_000 / steps) | 1 {
            times.push(one_run(steps).await);
        }
        times.sort();
        println!("{}", times[times.len() / 2].as_secs_f64());
    }
}
