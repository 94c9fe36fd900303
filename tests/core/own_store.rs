//! A store as a user would write one, from the public API alone.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::broadcast;
use wakeloop::domain::clock::{Clock, Timestamp};
use wakeloop::domain::entity::Entity;
use wakeloop::domain::step::{Answer, Begin, Setting, Step};
use wakeloop::domain::{Dossier, Id};
use wakeloop::store::{Due, Hint, Needs, Store};
use wakeloop::{Error, Policy};

pub(crate) struct OwnStore {
    agents: Mutex<BTreeMap<Id, BTreeMap<Id, Dossier>>>,
    hints: broadcast::Sender<Hint>,
    clock: Arc<dyn Clock>,
}

impl OwnStore {
    pub(crate) fn new(clock: impl Clock) -> Self {
        Self { agents: Mutex::default(), hints: broadcast::Sender::new(64), clock: Arc::new(clock) }
    }

    fn with<T>(&self, agent: &Id, work: impl FnOnce(&mut BTreeMap<Id, Dossier>) -> T) -> T {
        work(self.agents.lock().unwrap().entry(agent.clone()).or_default())
    }
}

fn next_due(dossiers: &mut BTreeMap<Id, Dossier>) -> Option<Timestamp> {
    dossiers.values().filter_map(|dossier| dossier.entity.due_at()).min()
}

#[async_trait]
impl Store for OwnStore {
    fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    async fn apply(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        id: &Id,
        step: Arc<dyn Step>,
    ) -> Result<Answer, Error> {
        self.with(agent, |dossiers| {
            let now = self.clock.now();
            if step.creates() && !dossiers.contains_key(id) {
                let mut entity = Entity::new(id.clone(), now);
                entity.serial = dossiers.len() as u64 + 1;
                dossiers.insert(id.clone(), Dossier::new(entity));
            }
            let dossier = dossiers.get_mut(id).ok_or_else(|| Error::UnknownEntity(id.clone()))?;
            let answer = step.apply(dossier, Setting { agent, policy, now });
            if let Some(due_at) = dossier.entity.due_at() {
                _ = self.hints.send(Hint { agent: agent.clone(), due_at });
            }
            answer
        })
    }

    async fn claim_due(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        by: Timestamp,
        limit: usize,
    ) -> Result<Due, Error> {
        self.with(agent, |dossiers| {
            let setting = Setting { agent, policy, now: self.clock.now() };
            let mut due = Vec::from_iter(
                dossiers.values_mut().filter(|it| it.entity.due_at().is_some_and(|at| at <= by)),
            );
            due.sort_by_key(|dossier| dossier.entity.due_at());
            let claims = due.into_iter().take(limit).map(|dossier| Begin::apply(dossier, setting)).collect();
            Ok(Due { claims, next: next_due(dossiers), ..Due::default() })
        })
    }

    async fn next_due(&self, agent: &Id) -> Result<Option<Timestamp>, Error> {
        Ok(self.with(agent, next_due))
    }

    async fn read(&self, agent: &Id, id: &Id, _: &Needs<'_>) -> Result<Dossier, Error> {
        self.with(agent, |dossiers| dossiers.get(id).cloned().ok_or_else(|| Error::UnknownEntity(id.clone())))
    }

    async fn entities(&self, agent: &Id, after: &str, limit: usize) -> Result<Vec<Entity>, Error> {
        self.with(agent, |dossiers| {
            Ok(dossiers
                .values()
                .map(|it| &it.entity)
                .filter(|it| &*it.id > after)
                .take(limit)
                .cloned()
                .collect())
        })
    }

    fn hints(&self) -> broadcast::Receiver<Hint> {
        self.hints.subscribe()
    }
}
