use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::stream::BoxStream;
use tokio::sync::watch;

use super::{Puppet, Turn};
use crate::action::ActionRecord;
use crate::domain::clock::{Clock, Moment, Timestamp};
use crate::domain::entity::Entity;
use crate::domain::step::{Answer, Step};
use crate::domain::{Dossier, Id};
use crate::store::{Due, Needs, Open, Scope, Store, Which};
use crate::testing::ManualClock;
use crate::{Agent, Builder, Error, Handle, Policy, WakeRecord, proactive};

/// One store on a manual clock, and any number of pretend processes that share it.
#[derive(Clone)]
pub struct World {
    /// The store's clock.
    pub clock: ManualClock,
    pub(super) store: Arc<dyn Store>,
}

impl World {
    /// A world around a store that runs on `clock`.
    pub fn new(store: impl Store, clock: ManualClock) -> Self {
        Self { clock, store: Arc::new(store) }
    }

    /// The scope of the agent that every process here runs, with no worker.
    pub fn scope(&self, policy: Policy) -> Scope {
        Scope::new("agent", self.store.clone(), policy).unwrap()
    }

    /// A quiet builder for that agent, on this store.
    pub fn builder(&self, agent: impl Agent) -> Builder {
        self.named("agent", agent)
    }

    /// The same for another agent.
    pub fn named(&self, name: &str, agent: impl Agent) -> Builder {
        proactive(name, agent).store(self.store.clone()).quiet()
    }

    /// A process that runs a [`Puppet`], with whatever settings `set_up` adds.
    pub async fn process(&self, set_up: impl FnOnce(Builder) -> Builder) -> Process {
        let (puppet, link) = (Puppet::default(), watch::Sender::new(Link::Up));
        let store = Linked { store: self.store.clone(), link: link.clone() };
        let handle = set_up(self.builder(puppet.clone()).store(store)).build().await.unwrap();
        Process { handle, puppet, link, clock: self.clock.clone() }
    }

    /// The same, with the entity `"e"` started.
    pub async fn started(&self, set_up: impl FnOnce(Builder) -> Builder) -> Process {
        let process = self.process(set_up).await;
        process.start("e").await.unwrap();
        process
    }

    /// Kills a process, lets its leases run out, and resumes in a new one.
    pub async fn crash(&self, process: &Process, set_up: impl FnOnce(Builder) -> Builder) -> Process {
        process.set_link(Link::Frozen);
        let successor = self.process(set_up).await;
        let due_at = self.store.next_due(successor.agent()).await.unwrap();
        self.clock.advance_to(due_at.expect("something should be due"));
        successor.resume().await.unwrap();
        successor
    }
}

/// A handle that runs a [`Puppet`], and whose link to the store can be cut. It derefs to the [`Handle`].
#[derive(Debug)]
pub struct Process {
    handle: Handle,
    puppet: Puppet,
    link: watch::Sender<Link>,
    clock: ManualClock,
}

/// The state of a process's link to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// Calls go through.
    Up,
    /// Calls fail.
    Down,
    /// Calls wait. To the others, the process is dead.
    Frozen,
    /// The next step is applied, and its reply is lost.
    LosingOneReply,
}

impl Process {
    /// Changes the link.
    pub fn set_link(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Waits for the agent to be run.
    pub async fn turn(&self) -> Turn {
        self.puppet.turn().await
    }

    /// Moves the clock to the next wake of `"e"`, and waits for the agent to be run.
    pub async fn next_turn(&self) -> Turn {
        self.clock.advance(self.wait().await);
        self.turn().await
    }

    /// Moves the clock to the next wake of `"e"`, which must not run the agent, and waits for its commit.
    pub async fn next_without_a_turn(&self) -> WakeRecord {
        let number = self.status("e").await.unwrap().wakes + 1;
        self.clock.advance(self.wait().await);
        tokio::select! {
            record = self.finished("e", number) => record.unwrap(),
            turn = self.turn() => panic!("the agent ran: {}", turn.report()),
        }
    }

    /// How long it is until the next wake of `"e"`.
    pub async fn wait(&self) -> Duration {
        let next = self.status("e").await.unwrap().next_wake.expect("there should be a next wake");
        next.at.past(self.clock.now())
    }

    /// Ends a turn well, and waits for its commit.
    pub async fn succeed(&self, turn: Turn) -> WakeRecord {
        self.finish(turn, Turn::succeed).await
    }

    /// Ends a turn with `end`, and waits for its commit.
    pub async fn finish(&self, turn: Turn, end: impl FnOnce(Turn)) -> WakeRecord {
        let (entity, number) = (turn.entity().clone(), turn.number());
        end(turn);
        self.finished(&entity, number).await.unwrap()
    }
}

impl std::ops::Deref for Process {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

struct Linked {
    store: Arc<dyn Store>,
    link: watch::Sender<Link>,
}

impl Linked {
    async fn reach(&self) -> Result<&dyn Store, Error> {
        match self.link.subscribe().wait_for(|link| *link != Link::Frozen).await.map(|link| *link) {
            Ok(Link::Down) => Err(Error::unavailable("the link is down")),
            _ => Ok(&*self.store),
        }
    }
}

#[async_trait]
impl Store for Linked {
    fn clock(&self) -> Arc<dyn Clock> {
        self.store.clock()
    }

    async fn apply(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        entity: &Id,
        step: Arc<dyn Step>,
    ) -> Result<Answer, Error> {
        let answer = self.reach().await?.apply(agent, policy, entity, step).await;
        if *self.link.borrow() != Link::LosingOneReply {
            return answer;
        }
        self.link.send_replace(Link::Up);
        Err(Error::unavailable("the reply was lost"))
    }

    async fn claim_due(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        due_by: Timestamp,
        limit: usize,
    ) -> Result<Due, Error> {
        self.reach().await?.claim_due(agent, policy, due_by, limit).await
    }

    async fn next_due(&self, agent: &Id) -> Result<Option<Timestamp>, Error> {
        self.reach().await?.next_due(agent).await
    }

    async fn count_due(&self, agent: &Id, by: Timestamp) -> Result<u64, Error> {
        self.reach().await?.count_due(agent, by).await
    }

    async fn read(&self, agent: &Id, entity: &Id, needs: &Needs<'_>) -> Result<Dossier, Error> {
        self.reach().await?.read(agent, entity, needs).await
    }

    async fn entities(
        &self,
        agent: &Id,
        which: Which,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Entity>, Error> {
        self.reach().await?.entities(agent, which, after, limit).await
    }

    async fn open_actions(
        &self,
        agent: &Id,
        open: Open,
        after: (&str, u64),
        limit: usize,
    ) -> Result<Vec<ActionRecord>, Error> {
        self.reach().await?.open_actions(agent, open, after, limit).await
    }

    async fn forget(&self, agent: &Id, entity: &Id) -> Result<bool, Error> {
        self.reach().await?.forget(agent, entity).await
    }

    fn hints(&self, agent: &Id) -> BoxStream<'static, Timestamp> {
        self.store.hints(agent)
    }
}
