//! Putting a wake before the guardrails of all an agent's parts.

use futures_util::future::BoxFuture;

use super::{Agent, Wake};

impl Wake {
    /// The wake as these agents' guardrails leave it, each in turn.
    pub(crate) fn screened_by<A: Agent>(
        &self,
        agents: impl IntoIterator<Item = A>,
    ) -> BoxFuture<'static, Self> {
        self.screened_with(agents, |agent, wake| agent.screen(wake))
    }

    /// The same for the agents that are behind these tools.
    #[cfg(feature = "kernel")]
    pub(crate) fn screened_behind<T: crate::Tool>(
        &self,
        tools: impl IntoIterator<Item = T>,
    ) -> Option<BoxFuture<'static, Self>> {
        let context = self.context();
        let tools = Vec::from_iter(tools.into_iter().filter(|tool| tool.screen(&context).is_some()));
        (!tools.is_empty()).then(|| {
            self.screened_with(tools, |tool, wake| {
                let (screening, given) = (tool.screen(&wake.context())?, wake.clone());
                Some(Box::pin(async move { Self::of(&screening.await).cloned().unwrap_or(given) }))
            })
        })
    }

    /// The same for anything that can `screen` it.
    pub(crate) fn screened_with<P: Send + 'static>(
        &self,
        parts: impl IntoIterator<Item = P>,
        screen: fn(&P, &Self) -> Option<BoxFuture<'static, Self>>,
    ) -> BoxFuture<'static, Self> {
        let (parts, mut wake) = (Vec::from_iter(parts), self.clone());
        Box::pin(async move {
            for part in parts {
                let Some(screening) = screen(&part, &wake) else { continue };
                wake = screening.await;
            }
            wake
        })
    }
}
