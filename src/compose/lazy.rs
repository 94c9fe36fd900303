//! An agent that is built when it is first needed.

use async_trait::async_trait;
use tokio::sync::OnceCell;

use crate::agent::{Agent, Transcript, Wake};
use crate::domain::BoxError;
use crate::domain::action::ActionRecord;
use crate::domain::wake::Trigger;
use crate::govern;
use crate::tool::Governed;

/// An agent that `build` makes at its first run, and that is kept. If that fails, the next run tries again.
///
/// A wake can't know its tools until then, so after a restart it runs its approved calls itself, before its turn.
pub fn lazy<A, F>(build: impl Fn() -> F + Send + Sync + 'static) -> impl Agent
where
    A: Agent,
    F: Future<Output = Result<A, BoxError>> + Send,
{
    Lazy { build, agent: OnceCell::new() }
}

struct Lazy<B, A> {
    build: B,
    agent: OnceCell<A>,
}

#[async_trait]
impl<B, F, A> Agent for Lazy<B, A>
where
    B: Fn() -> F + Send + Sync + 'static,
    F: Future<Output = Result<A, BoxError>> + Send,
    A: Agent,
{
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let agent = self.agent.get_or_try_init(&self.build).await?;
        let is_due = |grant: &&ActionRecord| wake.trigger() != Trigger::Preview && wake.owns(grant);
        let grants = Vec::from_iter(wake.grants().filter(is_due));
        for grant in grants {
            let tool = agent.governed_tools().into_iter().find(|tool| tool.name() == grant.kind);
            if let Some(tool) = tool
                && let Err(govern::Error::Denied(denial)) = tool.carry_out(grant, wake.envelope()).await
            {
                wake.warn(format!("approved action {} could not run yet: {denial}", grant.number));
            }
        }
        agent.run(wake).await
    }

    fn governed_tools(&self) -> Vec<Governed> {
        self.agent.get().map(Agent::governed_tools).unwrap_or_default()
    }
}
