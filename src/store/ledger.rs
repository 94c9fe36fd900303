//! Verifying, exporting and forgetting what is stored about an entity.

use super::Scope;
use crate::domain::entity::Entity;
use crate::domain::receipt::{Trust, Verified, Verifier};
use crate::domain::{Error, Export, Id, Need, Page};

const WAKES_AT_ONCE: u64 = 200;

impl Scope {
    /// Checks an entity's ledger, a page at a time. [`Error::Tampered`] names the first record that was
    /// altered, removed or reordered.
    pub async fn verify(&self, entity: &str, trust: &Trust) -> Result<Verified, Error> {
        let mut before = self.read(entity, |_| Vec::new()).await?.entity;
        loop {
            let result = self.verify_as_of(&before, trust).await;
            let after = self.read(entity, |_| Vec::new()).await?.entity;
            // Retention may have taken records away meanwhile.
            if result.is_ok() || after.ledger.oldest_wake == before.ledger.oldest_wake {
                return result;
            }
            before = after;
        }
    }

    async fn verify_as_of(&self, entity: &Entity, trust: &Trust) -> Result<Verified, Error> {
        let mut verifier = Verifier::new(trust, self.agent(), entity);
        while verifier.next() <= entity.finished_wakes() {
            let first = verifier.next();
            let page = Page { first, last: entity.finished_wakes().min(first + WAKES_AT_ONCE - 1) };
            let wakes = self.read(&entity.id, |_| vec![Need::WakeDetails(page)]).await?.wakes;
            let wakes = Vec::from_iter(wakes.on(page).cloned());

            let mut receipts = wakes.iter().filter_map(|wake| wake.receipt.as_deref());
            let first = receipts.clone().next().map_or(1, |receipt| receipt.first_action);
            let end = receipts
                .next_back()
                .map_or(1, |last| last.first_action.saturating_add(last.actions.len() as u64));
            // After the last wake, look further, for rows that claim to be its own.
            let trail = Page {
                first,
                last: if page.last == entity.finished_wakes() { u64::MAX } else { end.saturating_sub(1) },
            };
            let actions = self.read(&entity.id, |_| vec![Need::Actions(trail)]).await?.actions;
            verifier.page(&wakes, &Vec::from_iter(actions.on(trail).cloned()), page.last)?;
        }
        Ok(verifier.finish()?)
    }

    /// Everything that is stored about an entity, as of one moment.
    pub async fn export(&self, entity: &str) -> Result<Export, Error> {
        Ok(Export::new(self.agent().clone(), self.read(entity, |_| Need::everything()).await?))
    }

    /// Deletes everything that is stored about an entity, its `once` keys included, and returns whether
    /// there was anything. A wake that is underway can neither act nor commit after this.
    pub async fn forget(&self, entity: &str) -> Result<bool, Error> {
        self.store().forget(self.agent(), &Id::new(entity)?).await
    }
}
