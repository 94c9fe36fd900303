use async_trait::async_trait;

use super::Wake;
use crate::model::{Delta, Error, Model, Reply, Request};

/// A model whose calls are charged to a wake.
#[derive(Clone)]
pub(super) struct Metered<M> {
    pub(super) model: M,
    pub(super) wake: Wake,
}

impl<M> Metered<M> {
    fn charge(&self, result: Result<Reply, Error>) -> Result<Reply, Error> {
        match &result {
            Ok(reply) => self.wake.add_usage(reply.usage),
            Err(error) => self.wake.note_model_error(error),
        }
        result
    }
}

#[async_trait]
impl<M: Model> Model for Metered<M> {
    fn name(&self) -> &str {
        self.model.name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        self.charge(self.model.complete(request).await)
    }

    async fn stream(
        &self,
        request: &Request,
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, Error> {
        self.charge(self.model.stream(request, on_delta).await)
    }
}
