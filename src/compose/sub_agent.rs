//! An agent that another hands a task to.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Answer, check_names, failure_of, isolated};
use crate::agent::{Agent, Room, Wake};
use crate::domain::BoxError;
use crate::govern::NotDone;
use crate::tool::{Context, Governed, Tool, ToolSpec, schema_of};

/// An agent that has itself as a sub-agent has no last level.
const SCREENED_LEVELS: u32 = 6;

/// An agent that code [spawns](SubAgent::spawn), or that a model calls as a tool, within the caller's wake.
///
/// The call is not an action, so do not wrap it in [`governed`](crate::governed): each action of the sub-agent
/// passes the envelope on its own. Outside a wake there is nothing to govern those, and the call is refused.
#[derive(Clone)]
pub struct SubAgent {
    name: String,
    description: String,
    agent: Arc<dyn Agent>,
    room: Room,
}

#[derive(Deserialize, JsonSchema)]
struct Errand {
    /// What to do, with all that is needed to do it.
    task: String,
    // Strategies also tell by this argument that a tool has effects.
    /// Leave this out, unless an action was held back and you were told that a reason lets it pass.
    override_reason: Option<String>,
}

impl SubAgent {
    /// The name is the tool's, and the one that its actions are audited under. The description is for a model.
    pub fn new(name: impl Into<String>, description: impl Into<String>, agent: impl Agent) -> Self {
        let room = Room { depth: 3, spawns: 16 };
        Self { name: name.into(), description: description.into(), agent: Arc::new(agent), room }
    }

    /// Sets how many levels of sub-agents there may be, counting this one. None below can raise it. Default: 3.
    pub fn max_depth(self, depth: u32) -> Self {
        Self { room: Room { depth, ..self.room }, ..self }
    }

    /// Refuses this one, and any below it, once the wake has spawned this many sub-agents in all. Default: 16.
    pub fn max_spawns(self, spawns: u32) -> Self {
        Self { room: Room { spawns, ..self.room }, ..self }
    }

    /// Runs it on `task`, and returns its output. Past a limit, the error is [`NotDone`].
    pub async fn spawn(&self, wake: &Wake, task: &str) -> Result<String, BoxError> {
        check_names([&*self.name])?;
        let mut its_wake = wake.for_errand(task).for_part(&self.name).with_input(task);
        its_wake.room = self.make_room(wake)?;
        let agent = self.agent.clone();
        let answer = isolated(wake, None, async move { Answer::of(&*agent, &its_wake).await }).await;
        let answer = answer.map_err(|error| failure_of(&self.name, error))?;
        answer.adopt(wake);
        Ok(answer.output)
    }

    fn depth_below(&self, wake: &Wake) -> Option<u32> {
        wake.room.depth.min(self.room.depth).checked_sub(1)
    }

    fn make_room(&self, wake: &Wake) -> Result<Room, NotDone> {
        let depth =
            self.depth_below(wake).ok_or(NotDone::because("sub-agents may not be nested any deeper"))?;
        let (spawns, mut log) = (wake.room.spawns.min(self.room.spawns), wake.log());
        if log.spawned >= spawns {
            return Err(NotDone::because(format!("this wake may spawn no more than {spawns} sub-agents")));
        }
        log.spawned += 1;
        Ok(Room { depth, spawns })
    }
}

#[async_trait]
impl Tool for SubAgent {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(&self.name, &self.description, schema_of::<Errand>())
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let outside = "an agent is a tool only within a wake: give the kernel a store, or use `run_once`";
        let wake = Wake::of(context).ok_or(NotDone::because(outside))?;
        let Errand { mut task, override_reason } =
            serde_json::from_value(arguments).map_err(NotDone::because)?;
        if let Some(reason) = override_reason.filter(|reason| !reason.trim().is_empty()) {
            task = format!("{task}\n\nIf an action is held back, this is the reason to go ahead: {reason}");
        }
        let part = wake.for_part(&self.name);
        let acted =
            || wake.actions().iter().any(|action| action.went_ahead() && part.path_to(action).is_some());
        match self.spawn(wake, &task).await {
            Ok(output) => Ok(output.into()),
            Err(error) if acted() => Err(error),
            Err(error) => Err(NotDone::because(error).into()),
        }
    }

    fn has_effects(&self) -> bool {
        true
    }

    fn governed_tools(&self) -> Vec<Governed> {
        Agent::governed_tools(&self.agent)
    }

    fn screen(&self, context: &Context) -> Option<BoxFuture<'static, Context>> {
        let mut wake = Wake::of(context)?.clone();
        // One that is too deep to be spawned has no say.
        let room = wake.room;
        wake.room.depth = self.depth_below(&wake)?.min(SCREENED_LEVELS - 1);
        let screening = Agent::screen(&self.agent, &wake)?;
        Some(Box::pin(async move {
            let mut wake = screening.await;
            wake.room = room;
            wake.context()
        }))
    }
}

impl fmt::Debug for SubAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SubAgent").field("name", &self.name).field("room", &self.room).finish_non_exhaustive()
    }
}
