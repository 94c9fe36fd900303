//! Any agent as a participant.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::{Handled, Participant, Sender, Turn, USER};
use crate::agent::{Agent, Wake};
use crate::tool::Governed;

/// Runs an agent on each message that it hears, one at a time, and says its output unless that is empty.
///
/// Each of the agent's actions comes before the guards as a call.
#[derive(Clone)]
pub struct Seated {
    agent: Arc<dyn Agent>,
    hears: Vec<String>,
}

impl Seated {
    /// Seats an agent, which hears only the [`USER`].
    pub fn new(agent: impl Agent) -> Self {
        Self { agent: Arc::new(agent), hears: vec![USER.into()] }
    }

    /// Has it hear these instead.
    pub fn hears(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { hears: names.into_iter().map(Into::into).collect(), ..self }
    }
}

#[async_trait]
impl Participant for Seated {
    async fn on_message(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        if self.hears.iter().any(|name| name == from.name) {
            turn.run(self.agent.clone(), text);
        }
        Ok(())
    }

    fn listens_to(&self) -> &[String] {
        &self.hears
    }

    fn governed_tools(&self) -> Vec<Governed> {
        Agent::governed_tools(&self.agent)
    }

    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        Agent::screen(&self.agent, wake)
    }
}

impl fmt::Debug for Seated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seated").field("hears", &self.hears).finish_non_exhaustive()
    }
}
