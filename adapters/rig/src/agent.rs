//! A rig agent, and one run of it for each wake.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use rig_agent::AgentRunner;
use rig_core::tool::ToolContext;
use wakeloop::tool::{Context, Governed};
use wakeloop::{BoxError, Transcript, Wake, governed};

use crate::gate::Gate;
use crate::recorder::Recorder;
use crate::tool::{MakeContext, RigTool};

/// In place of rig's default of one, which leaves no turn to read a tool's result.
const MAX_TURNS: usize = 25;

type Adjust = Arc<dyn Fn(AgentRunner, &Wake) -> AgentRunner + Send + Sync>;

/// A rig agent that takes wakes. Each wake is one run, with [`Wake::input`] as its prompt.
///
/// The rig agent itself is not changed, and its clones go on as before.
#[derive(Clone)]
pub struct RigAgent {
    agent: rig_agent::Agent,
    model: String,
    governed: Vec<Governed>,
    tool_context: MakeContext,
    adjust: Adjust,
}

/// A mistake in naming the tools to govern.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The tool that was meant would have run ungoverned.
    #[error("the agent has no tool {name:?} to govern: its tools are {tools:?}")]
    NoSuchTool {
        /// The name that was given.
        name: String,
        /// The names that the agent has.
        tools: Vec<String>,
    },
    /// One of the two sets of rules would have been lost.
    #[error("the tool {0:?} is governed twice: give all its rules in one call")]
    GovernedTwice(String),
}

impl RigAgent {
    /// Wraps an agent. `model` is the name that prices and records know its model by, which a rig agent
    /// does not tell. A model that a hook routes to is known by its label.
    pub fn new(agent: rig_agent::Agent, model: impl Into<String>) -> Self {
        Self {
            agent,
            model: model.into(),
            governed: Vec::new(),
            tool_context: Arc::new(|_| Ok(ToolContext::new())),
            adjust: Arc::new(|run, _| run),
        }
    }

    /// Sends each call of this tool through the envelope, as [`governed`] does.
    pub fn govern(self, tool: &str) -> Result<Self, Error> {
        self.govern_with(tool, |tool| tool)
    }

    /// The same, with any of [`Governed`]'s rules.
    pub fn govern_with(
        mut self,
        tool: &str,
        rules: impl FnOnce(Governed) -> Governed,
    ) -> Result<Self, Error> {
        let tools = self.agent.tool_server_handle().toolset();
        if !tools.contains(tool) {
            return Err(Error::NoSuchTool {
                name: tool.into(),
                tools: tools.names().map(Into::into).collect(),
            });
        }
        if self.governed.iter().any(|it| it.name() == tool) {
            return Err(Error::GovernedTwice(tool.into()));
        }
        self.governed.push(rules(governed(self.tool(tool))));
        Ok(self)
    }

    /// Makes the [`ToolContext`] for an entity, usually from [`Context::data`]. It serves each run, and
    /// each approved call, which has no run. If it fails, no tool runs.
    pub fn tool_context(
        self,
        make: impl Fn(&Context) -> Result<ToolContext, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self { tool_context: Arc::new(make), ..self }
    }

    /// Adjusts each wake's run, as with `max_turns` or `tool_concurrency`.
    pub fn each_run(
        self,
        adjust: impl Fn(AgentRunner, &Wake) -> AgentRunner + Send + Sync + 'static,
    ) -> Self {
        Self { adjust: Arc::new(adjust), ..self }
    }

    /// Turns one of the agent's runs into an [ordinary request](Context::ungoverned): nothing is recorded,
    /// preconditions are checked, and a call that needs approval or a bound argument is denied.
    ///
    /// Add your own hooks to the run first.
    pub fn ordinary(&self, run: AgentRunner) -> AgentRunner {
        run.add_hook(self.gate(Context::ungoverned()))
    }

    fn tool(&self, name: &str) -> RigTool {
        RigTool::new(self.agent.tool_server_handle(), name, self.tool_context.clone())
    }

    fn gate(&self, context: Context) -> Gate {
        Gate::new(self.agent.tool_server_handle(), self.governed.clone(), context)
    }
}

#[async_trait]
impl wakeloop::Agent for RigAgent {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let tool_context = (self.tool_context)(&wake.context())?.with_scope(Arc::new(wake.clone()));
        let max_turns = self.agent.run_spec().max_turns.filter(|turns| *turns > 1).unwrap_or(MAX_TURNS);
        // One conversation would be shared by all entities, and grow without end.
        let run = self.agent.prompt(wake.input()).without_memory();
        let run = (self.adjust)(run.max_turns(max_turns).tool_context(tool_context), &wake);

        // These come last, so that they see each call as the user's hooks leave it.
        let recorder = Recorder::new(&wake, self.agent.model_label(), &self.model);
        let ran = run.add_hook(self.gate(wake.context())).add_hook(recorder.clone()).await;
        Ok(Transcript::new(recorder.finish(ran).await?.output()))
    }

    fn governed_tools(&self) -> Vec<Governed> {
        self.governed.iter().map(|it| it.with_tool(self.tool(it.name()))).collect()
    }
}

impl fmt::Debug for RigAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RigAgent")
            .field("model", &self.model)
            .field("governed", &self.governed)
            .finish_non_exhaustive()
    }
}
