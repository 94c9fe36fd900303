use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;

use super::{Move, Wake};
use crate::domain::Usage;
use crate::model::{Delta, Error, Model, Reply, Request};

/// A model whose calls are charged to a wake.
#[derive(Clone)]
pub(super) struct Metered<M> {
    pub(super) model: M,
    pub(super) wake: Wake,
}

impl<M: Model> Metered<M> {
    /// `begun` says whether any of the reply has arrived.
    async fn charging(
        &self,
        request: &Request,
        begun: &AtomicBool,
        call: impl Future<Output = Result<Reply, Error>>,
    ) -> Result<Reply, Error> {
        let result = match self.wake.envelope().limits_calls() {
            true => self.within_budget(request.ceiling(), begun, call).await,
            false => call.await.inspect(|reply| self.wake.charge(self.name(), reply.usage)),
        };
        if let Ok(reply) = &result {
            self.wake.record(&Move::Replied { model: self.name().into(), usage: reply.usage });
        }
        self.wake.log().model_error = result.as_ref().err().cloned();
        result
    }

    /// If the call is dropped, or the process dies, it stays charged at `most`.
    async fn within_budget(
        &self,
        most: Usage,
        begun: &AtomicBool,
        call: impl Future<Output = Result<Reply, Error>>,
    ) -> Result<Reply, Error> {
        let reservation = self.wake.envelope().reserve(self.name(), most).await?;
        self.wake.log().transcript.bills.add(self.name(), true, most);
        let result = call.await;
        let used = match &result {
            Ok(reply) if reply.usage.total() > 0 => reply.usage,
            // Nobody knows what it cost.
            Ok(_) | Err(Error::Unfinished(_)) => most,
            Err(_) if begun.load(Ordering::Relaxed) => most,
            Err(_) => Usage::default(),
        };
        self.wake.log().transcript.bills.settle(self.name(), most, used);
        self.wake.envelope().settle(reservation, self.name(), used).await;
        result
    }
}

#[async_trait]
impl<M: Model> Model for Metered<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        self.charging(request, &AtomicBool::new(false), async { self.model.complete(request).await }).await
    }

    async fn stream(
        &self,
        request: &Request,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, Error> {
        let begun = AtomicBool::new(false);
        let mut on_delta = |delta| {
            begun.store(true, Ordering::Relaxed);
            on_delta(delta);
        };
        self.charging(request, &begun, async { self.model.stream(request, &mut on_delta).await }).await
    }
}
