use async_trait::async_trait;

use super::Wake;
use crate::domain::Usage;
use crate::model::{Delta, Error, Model, Reply, Request};

/// A model whose calls are charged to a wake.
#[derive(Clone)]
pub(super) struct Metered<M> {
    pub(super) model: M,
    pub(super) wake: Wake,
}

impl<M: Model> Metered<M> {
    async fn charging(
        &self,
        request: &Request,
        call: impl Future<Output = Result<Reply, Error>>,
    ) -> Result<Reply, Error> {
        let result = match self.wake.envelope().limits_calls() {
            true => self.within_budget(request.ceiling(), call).await,
            false => call.await.inspect(|reply| self.wake.charge(self.name(), reply.usage)),
        };
        self.wake.log().model_error = result.as_ref().err().cloned();
        result
    }

    /// If the call is dropped, or the process dies, it stays charged at `most`.
    async fn within_budget(
        &self,
        most: Usage,
        call: impl Future<Output = Result<Reply, Error>>,
    ) -> Result<Reply, Error> {
        let reservation = self.wake.envelope().reserve(self.name(), most).await?;
        let result = call.await;
        let used = match &result {
            Ok(reply) if reply.usage.total() > 0 => reply.usage,
            // Nobody knows what it cost.
            Ok(_) | Err(Error::Unfinished(_)) => most,
            Err(_) => Usage::default(),
        };
        self.wake.log().transcript.bills.add(self.name(), true, used);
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
        self.charging(request, async { self.model.complete(request).await }).await
    }

    async fn stream(
        &self,
        request: &Request,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, Error> {
        self.charging(request, async { self.model.stream(request, on_delta).await }).await
    }
}
