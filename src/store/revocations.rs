//! The links of delegations that were revoked. They are documents of an agent that no user can name, so that all the
//! agents of a store share them.

use std::sync::Arc;

use super::Scope;
use crate::domain::mandate::{LinkId, Mandate};
use crate::domain::step::Revoke;
use crate::domain::{Error, Id, Need};

impl Scope {
    /// Ends a link and all that was delegated below it, for every agent and process that uses this store. An action
    /// that is already under way goes on.
    pub async fn revoke(&self, link: LinkId) -> Result<(), Error> {
        let nobody = Id::shared();
        self.store().apply(&nobody, self.policy(), &nobody, Arc::new(Revoke(link))).await.map(drop)
    }

    /// Fails with [`Error::Refused`] if the mandate has expired by the store's clock, was revoked, or is no longer
    /// [trusted](crate::Policy::trust_only).
    pub async fn honours(&self, mandate: &Mandate) -> Result<(), Error> {
        let revoked = self.revoked_among(mandate.links().collect()).await?;
        Ok(mandate.stands(self.policy(), self.now(), &revoked)?)
    }

    pub(crate) async fn revoked_among(&self, mut links: Vec<LinkId>) -> Result<Vec<LinkId>, Error> {
        if links.is_empty() {
            return Ok(links);
        }
        let needs = Vec::from_iter(links.iter().map(|link| Need::Document(link.to_string())));
        let nobody = Id::shared();
        let found = match self.store().read(&nobody, &nobody, &|_| needs.clone()).await {
            Err(Error::UnknownEntity(_)) => return Ok(Vec::new()),
            read => read?.documents,
        };
        links.retain(|link| found.get(&link.to_string()).is_some());
        Ok(links)
    }
}
