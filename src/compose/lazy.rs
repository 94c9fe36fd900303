//! An agent that is built when it is first needed.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use tokio::sync::OnceCell;

use super::isolated;
use crate::agent::{Agent, Transcript, Wake};
use crate::domain::BoxError;
use crate::domain::text::describe;
use crate::domain::wake::Trigger;
use crate::govern;
use crate::tool::Governed;

/// An agent that `build` makes at its first run, and that is kept. If that fails, the next run tries again. A wake
/// that brings signals or news builds it at once, so that its guardrails screen them.
///
/// A wake can't know its tools until then, so after a restart it runs its approved calls itself, before its turn.
pub fn lazy<A, F>(build: impl Fn() -> F + Send + Sync + 'static) -> impl Agent
where
    A: Agent,
    F: Future<Output = Result<A, BoxError>> + Send + 'static,
{
    let build = move || -> Building {
        let building = build();
        Box::pin(async move {
            let agent = building.await?;
            Ok(Built { tools: agent.governed_tools(), agent: Box::new(agent) })
        })
    };
    Lazy { build: Arc::new(build), built: Arc::default() }
}

type Building = BoxFuture<'static, Result<Built, BoxError>>;

#[derive(Clone)]
struct Lazy {
    build: Arc<dyn Fn() -> Building + Send + Sync>,
    built: Arc<OnceCell<Built>>,
}

struct Built {
    agent: Box<dyn Agent>,
    /// They are asked for once, since an agent may have itself as a lazy sub-agent.
    tools: Vec<Governed>,
}

impl Lazy {
    async fn get(&self) -> Result<&Built, BoxError> {
        self.built.get_or_try_init(|| (self.build)()).await
    }

    async fn build_and_screen(self, wake: Wake) -> Wake {
        // One that hangs must leave the other parts time to do without it.
        let (this, patience) = (self.clone(), wake.claim().bounds.timeout / 4);
        if let Err(error) = isolated(&wake, Some(patience), async move { this.get().await.map(drop) }).await {
            wake.warn(format!("a lazy agent could not be built to screen the wake: {}", describe(&*error)));
            wake.log().input_kept = Some("".into());
            return wake;
        }
        wake.screened_by([self]).await
    }
}

#[async_trait]
impl Agent for Lazy {
    async fn run(&self, mut wake: Wake) -> Result<Transcript, BoxError> {
        let was_built = self.built.initialized();
        let Built { agent, tools } = self.get().await?;
        if !was_built && let Some(screening) = agent.screen(&wake) {
            let given = std::mem::replace(&mut wake, screening.await);
            if given.input() != wake.input() {
                wake.log().input_kept = Some("".into());
            }
        }
        let grants = Vec::from_iter(wake.grants().filter(|_| wake.trigger() != Trigger::Preview));
        for grant in grants {
            let Some(path) = wake.path_to(grant) else { continue };
            if let Some(tool) = tools.iter().find(|tool| tool.serves(&grant.kind, path))
                && let Err(govern::Error::Denied(denial)) = tool.carry_out(grant, wake.envelope()).await
            {
                wake.warn(format!("approved action {} could not run yet: {denial}", grant.number));
            }
        }
        agent.run(wake).await
    }

    fn governed_tools(&self) -> Vec<Governed> {
        self.built.get().map(|built| built.tools.clone()).unwrap_or_default()
    }

    fn screen(&self, wake: &Wake) -> Option<BoxFuture<'static, Wake>> {
        if let Some(built) = self.built.get() {
            return built.agent.screen(wake);
        }
        let has_news = wake.claim().sightings.iter().any(|seen| !matches!(seen.news, Ok(None)));
        if !has_news && wake.signals().next().is_none() {
            return None;
        }
        Some(Box::pin(self.clone().build_and_screen(wake.clone())))
    }
}
