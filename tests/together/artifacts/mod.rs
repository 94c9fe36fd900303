//! Artifacts, in memory and on SQLite.

mod acting;
mod history;
mod provenance;
mod reacting;
mod wakes;

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wakeloop::artifact::{Artifact, Context, Item, Key, Patch, Producer, Reaction, Reactor};
use wakeloop::heartbeat::Heartbeat;
use wakeloop::store::{Database, Scope};
use wakeloop::testing::ManualClock;
use wakeloop::testing::suite::World;
use wakeloop::{Policy, WakeRecord};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    cents: u64,
    country: String,
}

impl Artifact for Order {
    const KIND: &'static str = "order";
}

macro_rules! numbers {
    ($($name:ident $kind:literal),*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        struct $name(u64);

        impl Artifact for $name {
            const KIND: &'static str = $kind;
        }
    )*};
}

numbers!(Rate "rate", Tax "tax", Total "total");

fn order(cents: u64, country: &str) -> Order {
    Order { cents, country: country.into() }
}

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

/// What producers and tools have been called on.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Taxes each order whose country has a rate.
fn tax(log: &Log) -> Producer {
    let log = log.clone();
    let body = move |order: Item<Order>, reaction: Reaction| {
        log.add(&order.key);
        async move {
            if let Some(rate) = reaction.get::<Rate>(&order.country).await? {
                let tax = reaction.put(order.id(), &Tax(order.cents * rate.0 / 100))?;
                reaction.link(&tax, "cites", &rate.key)?;
            }
            Ok(())
        }
    };
    Producer::each("tax", body).consumes::<Rate>().produces::<Tax>()
}

fn total(log: &Log) -> Producer {
    let log = log.clone();
    let body = move |taxes: Vec<Item<Tax>>, reaction: Reaction| {
        log.add("total");
        async move { Ok(reaction.put("all", &Total(taxes.iter().map(|tax| tax.0).sum())).map(drop)?) }
    };
    Producer::all("total", body).produces::<Total>()
}

fn reactor(producers: impl IntoIterator<Item = Producer>) -> Reactor {
    producers.into_iter().fold(Reactor::builder(), |it, producer| it.producer(producer)).build().unwrap()
}

/// The total comes first, and must still run last.
fn books(log: &Log) -> Reactor {
    reactor([total(log), tax(log)])
}

/// Two orders in two countries, with a total of 300.
async fn fill(context: &Context) {
    let mut patch = Patch::default();
    for (id, country, rate) in [("1", "de", 10), ("2", "fr", 20)] {
        patch.put(id, &order(1_000, country)).unwrap();
        patch.put(country, &Rate(rate)).unwrap();
    }
    context.commit(&patch, "opening").await.unwrap();
}

async fn value(context: &Context, text: &str) -> Value {
    context.record(&key(text)).await.unwrap().map_or(Value::Null, |record| Value::clone(&record.data))
}

async fn world() -> World {
    let clock = ManualClock::new();
    World::new(Database::memory().await.unwrap().with_clock(clock.clone()), clock)
}

/// The context of the entity `"e"`, as another process opens it.
fn stored(scope: &Scope) -> Context {
    Context::open(&scope.shelf("e").unwrap())
}

async fn both() -> [Context; 2] {
    [Context::memory(), stored(&world().await.scope(Policy::default()))]
}

/// A process that has the entity `"e"` started, and wakes it only when it is told to. It derefs to its scope.
struct Process {
    scope: Scope,
    heartbeat: Heartbeat,
    clock: ManualClock,
}

impl Process {
    async fn start(world: &World, reactor: Reactor, policy: Policy) -> Self {
        let scope = world.scope(policy.cadence("15m", "24h").first_wake("0s"));
        scope.start("e").await.unwrap();
        Self { scope, heartbeat: Heartbeat::new(reactor), clock: world.clock.clone() }
    }

    /// Moves the clock to the next wake, and has it.
    async fn next_wake(&self) -> WakeRecord {
        self.clock.advance_to(self.status("e").await.unwrap().next_wake.unwrap().at);
        self.heartbeat.beat(self, "e").await.unwrap()
    }
}

impl std::ops::Deref for Process {
    type Target = Scope;

    fn deref(&self) -> &Scope {
        &self.scope
    }
}
