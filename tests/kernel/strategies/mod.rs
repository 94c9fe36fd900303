//! The strategies that plan, critique and search.

mod blueprint;
mod every;
mod plan_execute;
mod reflexion;
mod tree;

use serde_json::{Value, json};

use crate::rig::Rig;

const CONTINUE: &str = r#"{"reason": "", "verdict": "continue"}"#;
const GOOD: &str = r#"{"problems": [], "verdict": "good"}"#;

fn steps(steps: &[&str]) -> String {
    json!({"steps": steps}).to_string()
}

/// Each step is its id, its tool, its argument `it`, and the ids that it comes after.
fn calls(steps: &[(&str, &str, &str, &[&str])]) -> String {
    let step = |(id, tool, it, after): &(&str, &str, &str, &[&str])| json!({"id": id, "tool": tool, "with": {"it": it}, "after": after});
    json!({"steps": Value::from_iter(steps.iter().map(step))}).to_string()
}

fn improve(problem: &str) -> String {
    json!({"problems": [problem], "verdict": "improve"}).to_string()
}

fn ideas(ideas: &[&str]) -> String {
    json!({"ideas": ideas}).to_string()
}

fn scores(scores: &[u8]) -> String {
    json!({"scores": scores}).to_string()
}

fn prompt(rig: &Rig, nth: usize) -> String {
    rig.model.requests()[nth].to_prompt()
}
