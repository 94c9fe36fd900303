//! Verifying, exporting and forgetting what is stored about an entity.

use std::ops::Range;

use super::Scope;
use crate::domain::entity::Entity;
use crate::domain::receipt::{Problem, Trust, Verified, Verifier};
use crate::domain::{Dossier, Error, Export, Id, Need, Page, Record, Table};

impl Scope {
    /// Checks an entity's ledger, while its wakes go on. [`Error::Tampered`] names the first record that
    /// was altered, removed or reordered.
    pub async fn verify(&self, entity: &str, trust: &Trust) -> Result<Verified, Error> {
        let start = |entity: &Entity| (entity.serial, entity.ledger.oldest_wake);
        let mut before = self.read(entity, |_| Vec::new()).await?.entity;
        loop {
            let result = self.verify_as_of(&before, trust).await;
            let after = self.read(entity, |_| Vec::new()).await?.entity;
            // Retention or `forget` may have taken records away meanwhile.
            if result.is_ok() || start(&after) == start(&before) {
                return result;
            }
            before = after;
        }
    }

    async fn verify_as_of(&self, entity: &Entity, trust: &Trust) -> Result<Verified, Error> {
        let mut verifier = Verifier::new(trust, self.agent(), entity)?;
        for wake in verifier.wakes() {
            let found = self.filed_under(entity, wake, Need::WakeDetails, |it| it.wakes).await?;
            for action in verifier.wake(wake, found.as_ref().map_err(|problem| *problem))? {
                let found = self.filed_under(entity, action, Need::Actions, |it| it.actions).await?;
                verifier.action(action, found.as_ref().map_err(|problem| *problem))?;
            }
        }

        let (wakes, actions) = (verifier.wakes(), verifier.covered());
        let needs = [outside(&wakes).map(Need::Wakes), outside(&actions).map(Need::Actions)].concat();
        let rest = self.read(&entity.id, |_| needs.clone()).await?;
        let other_wakes = rest.wakes.iter().filter(|it| !wakes.contains(&it.number));
        let other_actions = rest.actions.iter().filter(|it| !actions.contains(&it.number));
        Ok(verifier.finish(&rest.entity, other_wakes, other_actions)?)
    }

    /// Reads one record alone. Only that shows which one is unreadable, or is filed under another's number.
    async fn filed_under<R: Record<Key = u64>>(
        &self,
        entity: &Entity,
        number: u64,
        need: fn(Page) -> Need,
        table: fn(Dossier) -> Table<R>,
    ) -> Result<Result<R, Problem>, Error> {
        let found = match self.read(&entity.id, |_| vec![need(Page::only(number))]).await {
            Err(Error::Damaged { .. }) => return Ok(Err(Problem::Altered)),
            read => table(read?).into_vec(),
        };
        let problem = if found.len() == 1 { Problem::Reordered } else { Problem::Removed };
        Ok(found.into_iter().find(|record| record.key() == number).ok_or(problem))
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

fn outside(numbers: &Range<u64>) -> [Page; 2] {
    [Page { first: 0, last: numbers.start.saturating_sub(1) }, Page { first: numbers.end, last: u64::MAX }]
}
