//! The hook that governs one run's tool calls.
//!
//! It never lets rig dispatch a governed tool. It calls the tool itself, inside the envelope, tells rig to
//! skip the call, and then puts the result in the skip's place. So whatever goes wrong here, the tool
//! can't run ungoverned, and it runs on its own wake's task, where a timeout can stop it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rig_agent::agent::{AgentHook, DispatchAction, DispatchEvent, HookContext, OutcomeAction, OutcomeEvent};
use rig_agent::tool::server::ToolServerHandle;
use rig_core::completion::{CompletionRequest, FinishReason};
use rig_core::effect::{EffectId, EffectKind, Outcome};
use rig_core::tool::{ToolContext, ToolResult};
use tokio::sync::Mutex;
use wakeloop::Tool as _;
use wakeloop::tool::{Context, Governed};

use crate::tool::{RigTool, to_rig};

pub(crate) struct Gate {
    registry: ToolServerHandle,
    governed: Vec<Governed>,
    context: Context,
    /// Whether the latest reply hit the token limit. rig would run its calls.
    cut_off: AtomicBool,
    /// The results of the calls that rig was told to skip.
    results: Mutex<HashMap<EffectId, ToolResult>>,
}

impl Gate {
    pub(crate) fn new(registry: &ToolServerHandle, governed: Vec<Governed>, context: Context) -> Self {
        let (cut_off, results) = Default::default();
        Self { registry: registry.clone(), governed, context, cut_off, results }
    }

    fn governed(&self, name: &str) -> Option<&Governed> {
        self.governed.iter().find(|tool| tool.name() == name)
    }

    /// The request, with `override_reason` in each governed tool's schema and bound arguments out of it.
    fn offer(&self, mut request: CompletionRequest) -> CompletionRequest {
        for offered in &mut request.tools {
            if let Some(tool) = self.governed(&offered.name) {
                offered.parameters = tool.spec().parameters;
            }
        }
        request
    }

    async fn call(&self, tool: &Governed, arguments: &str, theirs: ToolContext) -> ToolResult {
        let inner = RigTool::new(&self.registry, tool.name(), Arc::new(move |_| Ok(theirs.clone())));
        to_rig(match serde_json::from_str(arguments) {
            Ok(arguments) => tool.with_tool(inner).call(arguments, &self.context).await,
            Err(error) => Err(format!("Not done: the arguments are not JSON: {error}.").into()),
        })
    }
}

impl AgentHook for Gate {
    async fn on_dispatch(&self, _: &HookContext, event: DispatchEvent<'_>) -> DispatchAction {
        match event.kind {
            EffectKind::Completion { request, stream } => {
                self.cut_off.store(false, Ordering::Relaxed);
                DispatchAction::patch(EffectKind::Completion {
                    request: self.offer(request.clone()),
                    stream: *stream,
                })
            }
            EffectKind::ToolCall { .. } if self.cut_off.load(Ordering::Relaxed) => {
                DispatchAction::skip("Not done: your reply was cut off. Be briefer.")
            }
            EffectKind::ToolCall { name, args } if let Some(tool) = self.governed(name) => {
                let result = self.call(tool, args, event.context.cloned().unwrap_or_default()).await;
                // The user's hooks see the outcome first, and may want to rewrite this text.
                let skip = DispatchAction::skip(result.output().render());
                self.results.lock().await.insert(event.id, result);
                skip
            }
            _ => DispatchAction::Proceed,
        }
    }

    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        if let Some(reply) = event.completion() {
            self.cut_off.store(reply.finish_reason() == Some(FinishReason::Length), Ordering::Relaxed);
        }
        match (self.results.lock().await.remove(&event.id), event.tool_result()) {
            (Some(result), Some(seen)) if seen.is_skipped() => {
                let rewritten = seen.output().render() != result.output().render();
                let result = if rewritten { result.with_output(seen.output().clone()) } else { result };
                OutcomeAction::replace(Ok(Outcome::ToolResult { result }))
            }
            _ => OutcomeAction::Proceed,
        }
    }
}
