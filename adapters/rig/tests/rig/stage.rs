//! A rig agent with a tool that keeps its calls, and the steps of a wake.

use std::sync::{Arc, Mutex};

use rig_agent::agent::{AgentBuilder, WithBuilderTools};
use rig_core::DynModel;
use rig_core::message::ToolName;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::AnthropicConfig;
use rig_core::tool::{DynamicTool, ToolContext, ToolExecutionError, ToolOutput};
use serde_json::{Value, json};
use wakeloop::store::Database;
use wakeloop::{Builder, Handle, Profile, WakeRecord, proactive};
use wakeloop_rig::RigAgent;

use crate::messages::Server;
use crate::soon;

pub(crate) const MODEL: &str = "claude-sonnet-5-6";

pub(crate) fn tool(
    name: &str,
    run: impl Fn(&ToolContext, Value) -> Result<ToolOutput, ToolExecutionError> + Send + Sync + 'static,
) -> DynamicTool {
    let schema =
        json!({"type": "object", "properties": {"text": {"type": "string"}, "to": {"type": "string"}}});
    DynamicTool::new_with_context(
        ToolName::new(name).unwrap(),
        "A tool.",
        schema,
        move |context, arguments| Box::pin(std::future::ready(run(context, arguments))),
    )
}

pub(crate) struct Stage {
    pub(crate) server: Server,
    posts: Arc<Mutex<Vec<Value>>>,
}

impl Stage {
    pub(crate) async fn new() -> Self {
        Self { server: Server::start().await, posts: Arc::default() }
    }

    pub(crate) fn model(&self) -> DynModel<Completion> {
        AnthropicConfig::new("test-key").with_base_url(&self.server.url).client().completion(MODEL).erase()
    }

    /// An agent with the tool `post`.
    pub(crate) fn agent(&self) -> AgentBuilder<WithBuilderTools> {
        let posts = self.posts.clone();
        AgentBuilder::new(self.model()).max_tokens(500).dynamic_tool(tool("post", move |_, arguments| {
            posts.lock().unwrap().push(arguments);
            Ok("posted".into())
        }))
    }

    pub(crate) fn wrapped(&self) -> RigAgent {
        RigAgent::new(self.agent().build(), MODEL)
    }

    /// The arguments of each call of `post` that ran.
    pub(crate) fn posts(&self) -> Vec<Value> {
        self.posts.lock().unwrap().clone()
    }

    /// Has the model make these calls one by one and then end its run. Returns what it read of each.
    pub(crate) async fn calls<const N: usize>(
        &mut self,
        calls: [(&str, Value); N],
    ) -> [Result<String, String>; N] {
        let (mut ask, mut results) = (self.server.next().await, Vec::new());
        for (tool, arguments) in calls {
            ask.call(tool, arguments);
            ask = self.server.next().await;
            results.push(ask.result());
        }
        ask.say("Done.");
        results.try_into().unwrap()
    }
}

pub(crate) async fn builder(agent: RigAgent) -> Builder {
    proactive("agent", agent).store(Database::memory().await.unwrap()).first_wake("0s").quiet()
}

/// Begins the first wake of the entity `"e"`.
pub(crate) async fn start(builder: Builder) -> Handle {
    let handle = builder.build().await.unwrap();
    handle.start(Profile::new("e").data(json!({"channel": "#eng"}))).await.unwrap();
    handle
}

pub(crate) async fn finished(handle: &Handle, wake: u64) -> WakeRecord {
    soon(handle.finished("e", wake)).await.unwrap();
    handle.wake_record("e", wake).await.unwrap().unwrap()
}
