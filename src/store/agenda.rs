//! Follow-ups, and a look at the wakes ahead.

use super::{Scope, Which};
use crate::domain::entity::Entity;
use crate::domain::follow_up::{Change, FollowUp};
use crate::domain::step::{Begin, ChangeFollowUp, Realign, Setting, upcoming};
use crate::domain::wake::{Claim, NextWake};
use crate::domain::{Dossier, Error, Id, Invalid};

const PAGE: usize = 1_000;

impl Scope {
    /// Records a promise, and returns it with its number. Recording the same one again changes nothing.
    pub async fn add_follow_up(&self, entity: &str, follow_up: FollowUp) -> Result<FollowUp, Error> {
        follow_up.check()?;
        self.apply(&Id::new(entity)?, ChangeFollowUp(Change::Add(follow_up))).await
    }

    /// Closes the follow-up with this number, and returns it.
    pub async fn close_follow_up(&self, entity: &str, number: u64) -> Result<FollowUp, Error> {
        self.apply(&Id::new(entity)?, ChangeFollowUp(Change::Close(number))).await
    }

    /// An entity's open follow-ups, the first due first.
    pub async fn follow_ups(&self, entity: &str) -> Result<Vec<FollowUp>, Error> {
        Ok(self.read(entity, |_| Vec::new()).await?.entity.agenda.follow_ups)
    }

    /// An entity's next `count` wakes, as they would come if none of them found anything. It writes nothing.
    pub async fn upcoming_wakes(&self, entity: &str, count: usize) -> Result<Vec<NextWake>, Error> {
        Invalid::unless(count <= 1_000, "a count of upcoming wakes", "1,000 at most")?;
        let entity = self.read(entity, |_| Vec::new()).await?.entity;
        let setting = Setting { agent: self.agent(), policy: self.policy(), now: self.now() };
        Ok(upcoming(entity, setting).take(count).collect())
    }

    /// The claim that a wake would get now. It is begun on a copy, so it holds no lease.
    pub(crate) async fn foresee(&self, entity: &str) -> Result<Claim, Error> {
        let setting @ Setting { policy, now, .. } =
            Setting { agent: self.agent(), policy: self.policy(), now: self.now() };
        let mut copy = self.read(entity, |it| Begin::needs(&Begin::ahead(it.clone(), now), policy)).await?;
        copy.entity = Begin::ahead(copy.entity, now);
        Ok(Begin::apply(&mut copy, &Dossier::new(Entity::new(Id::shared(), now)), setting))
    }

    /// Goes through all the agent's entities after the clock was set back, so that none sleeps the difference.
    pub(crate) async fn realign(&self) -> Result<(), Error> {
        let mut after = Id::shared();
        loop {
            let page = self.store().entities(self.agent(), Which::All, &after, PAGE).await?;
            let ahead = page.iter().filter(|entity| Realign::is_needed(entity, self.policy(), self.now()));
            let steps = Vec::from_iter(ahead.map(|entity| self.apply(&entity.id, Realign)));
            futures_util::future::try_join_all(steps).await?;
            match page.get(PAGE - 1) {
                Some(last) => after = last.id.clone(),
                None => return Ok(()),
            }
        }
    }
}
