//! One call of a tool, and the entity that it is for.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::session::Session;
use crate::domain::Id;
use crate::domain::entity::Entity;
use crate::store::Which;
use crate::{BoxError, Error, Handle};

/// How many ids a model is shown when it has to pick one.
const EXAMPLES: usize = 5;

pub(super) struct Call {
    pub(super) session: Session,
    /// Cancelled when the client gives up or goes away.
    pub(super) abandoned: CancellationToken,
    named: Option<Value>,
}

impl Call {
    pub(super) fn new(session: Session, entity: Option<Value>, abandoned: CancellationToken) -> Self {
        // Small models fill in every argument that they are offered.
        Self { session, abandoned, named: entity.filter(|it| !it.is_null() && *it != "") }
    }

    pub(super) fn handle(&self) -> &Handle {
        &self.session.desk.handle
    }

    /// The first `limit` entities that the caller sees.
    pub(super) async fn entities(
        &self,
        prefix: &str,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Entity>, BoxError> {
        let Session { app, caller, .. } = &self.session;
        Ok(caller
            .entities(caller.agent(app, self.handle().agent())?, Which::All, prefix, after, limit)
            .await?)
    }

    /// The entity that the call names, or else the only one that the caller sees.
    pub(super) async fn entity(&self) -> Result<Id, BoxError> {
        let Some(named) = &self.named else { return self.only_entity().await };
        let id = Id::new(named.as_str().ok_or("the entity must be a string")?)?;
        let Session { app, caller, .. } = &self.session;
        let found = match caller.entity(app, self.handle().agent(), &id) {
            Ok(_) => self.handle().read(&id, |_| Vec::new()).await.map(drop),
            Err(_) => Err(Error::UnknownEntity(id.clone())),
        };
        match found {
            Err(Error::UnknownEntity(_)) => {
                Err(format!("there is no entity {id:?}: see list_entities").into())
            }
            found => Ok(found.map(|()| id)?),
        }
    }

    async fn only_entity(&self) -> Result<Id, BoxError> {
        match &Vec::from_iter(self.entities("", "", EXAMPLES).await?.into_iter().map(|it| it.id))[..] {
            [only] => Ok(only.clone()),
            [] => Err("there is no entity yet, and only a person can start one".into()),
            some => Err(format!("say which entity this is for, such as one of {some:?}").into()),
        }
    }
}
