//! A rig agent, made proactive. It watches a status file.
//!
//! ```sh
//! ANTHROPIC_API_KEY=... cargo run --example watch_status -- FILE
//! RIG_MODEL=openai:gpt-6-sol OPENAI_API_KEY=... cargo run --example watch_status -- FILE
//! ```
//!
//! `RIG_MODEL` may name any provider that rig has, whose own variables give the key and the URL.
//! Posts go to standard output, and the narration to standard error. State is in `./wakeloop.db`.

use std::convert::Infallible;

use rig_agent::AgentBuilder;
use rig_core::providers::registry::ProviderRef;
use rig_core::tool::PortableTool;
use serde_json::{Value, json};
use wakeloop::{BoxError, Goal, Limits, Model, proactive};
use wakeloop_rig::{RigAgent, RigModel};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let file = std::env::args().nth(1).ok_or("name the file to watch")?;
    let model = std::env::var("RIG_MODEL").unwrap_or("anthropic:claude-sonnet-5-6".into());
    let model = ProviderRef::parse(&model)?.completion_model()?;
    let agent = AgentBuilder::new(model.clone())
        .preamble("You watch a service's status, and post to the team when it changes.")
        .max_tokens(4_096)
        .tool(ReadStatus(file.clone()))
        .tool(Post)
        .build();

    // The agent and its tools are plain rig. These lines make it proactive.
    let model = RigModel::new(model);
    let handle = proactive("status-watcher", RigAgent::new(agent, model.name()).govern("post")?)
        .reflect_with(model)
        .goal(Goal::new("Watch the status", "Post once for each change.").pinned())
        .first_wake("0s")
        .limits(Limits::default().lease("5s"))
        .build()
        .await?;

    handle.start(file).await?;
    tokio::signal::ctrl_c().await?;
    handle.shutdown().await;
    Ok(())
}

struct ReadStatus(String);

impl PortableTool for ReadStatus {
    const NAME: &str = "read_status";
    type Args = Value;
    type Output = String;
    type Error = std::io::Error;

    fn description(&self) -> String {
        "Read the current status.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {}})
    }

    async fn call(&self, _: Value) -> std::io::Result<String> {
        tokio::fs::read_to_string(&self.0).await
    }
}

struct Post;

#[derive(serde::Deserialize)]
struct Text {
    text: String,
}

impl PortableTool for Post {
    const NAME: &str = "post";
    type Args = Text;
    type Output = &'static str;
    type Error = Infallible;

    fn description(&self) -> String {
        "Post to the team.".into()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]})
    }

    async fn call(&self, Text { text }: Text) -> Result<&'static str, Infallible> {
        println!("{}", text.replace(char::is_control, " "));
        Ok("posted")
    }
}
