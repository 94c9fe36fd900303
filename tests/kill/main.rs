//! Real worker processes are killed at random moments, while a receiver counts what they deliver.
//!
//! ```text
//! cargo test --test kill
//! ```
//!
//! `WAKELOOP_KILL_SEED` picks other moments. A seed fixes the harness's choices, but not the operating
//! system's, so it does not replay a run exactly.

#![cfg(feature = "sqlite")]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agent;
mod audit;
mod killer;
mod receiver;
mod worker;

use std::io::Write as _;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use wakeloop::receipt::SigningKey;
use wakeloop::store::{Database, Scope};
use wakeloop::{Outcome, Policy};

use crate::audit::Audit;
use crate::killer::{Death, Process};
use crate::receiver::Receiver;
use crate::worker::Orders;

const AGENT: &str = "courier";
const KILLS: usize = 200;
const ENTITIES: usize = 12;
/// Only a hang takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_mins(2);

/// Where the store is, in a form that can be handed to another process.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Location {
    Sqlite(PathBuf),
}

impl Location {
    async fn open(&self) -> Database {
        match self {
            Self::Sqlite(path) => Database::sqlite(path).await.unwrap(),
        }
    }
}

fn entity(index: usize) -> String {
    format!("e{index}")
}

fn signing_key() -> SigningKey {
    SigningKey::from_bytes([7; 32])
}

/// Every worker is this test again, run with orders in its environment.
const ENTRY: &str = "two_hundred_kills_repeat_no_action_lose_no_signal_and_end_no_loop";

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_hundred_kills_repeat_no_action_lose_no_signal_and_end_no_loop() {
    if let Some(orders) = Orders::received() {
        return worker::run(orders).await;
    }
    let folder = tempfile::tempdir().unwrap();
    prove(Location::Sqlite(folder.path().join("wakeloop.db")), 2).await;
}

/// Runs the proof on an empty store, with this many workers at a time.
async fn prove(store: Location, workers: usize) {
    let seed = std::env::var("WAKELOOP_KILL_SEED")
        .map_or(1, |seed| seed.parse().expect("WAKELOOP_KILL_SEED should be a whole number"));
    let (mut rng, began) = (fastrand::Rng::with_seed(seed), Instant::now());
    let policy = Policy::default().cadence(worker::MIN, worker::MAX).limits(worker::limits());
    let scope = Scope::new(AGENT, store.open().await, policy).unwrap();
    scope.start_many((0..ENTITIES).map(entity)).await.unwrap();
    let receiver = Receiver::start().await;

    let orders = Orders { store, receiver: receiver.address, seed, doomed: true };
    let lives = Vec::from_iter((0..KILLS).map(|_| Orders { seed: rng.u64(..), ..orders.clone() }));
    let one_after_another = async |lives: &[Orders]| {
        let mut deaths = Vec::new();
        for orders in lives {
            deaths.push(killer::start_and_kill(orders, &scope).await);
        }
        deaths
    };
    let deaths = join_all(lives.chunks(KILLS.div_ceil(workers)).map(one_after_another)).await;
    let deaths: Vec<Death> = deaths.into_iter().flatten().collect();

    let survivor = Process::start(&Orders { doomed: false, ..orders });
    let dead_loops = survivor.shut_down_after(stragglers(&scope)).await;
    let audit = Audit::of(&scope, &deaths, &receiver.deliveries(), dead_loops).await;

    // Unlike `eprintln!`, this is shown when the test passes too.
    let took = began.elapsed().as_secs();
    writeln!(std::io::stderr(), "\nseed {seed}, {workers} workers at a time, {took} s\n{audit}").unwrap();
    audit.assert();
}

/// Waits for each entity to empty its inbox and succeed at a new wake, with no call to prompt it. Returns
/// those that are left once nothing has moved for too long.
async fn stragglers(scope: &Scope) -> Vec<String> {
    let mut left = scope.entities(None, ENTITIES as u32).await.unwrap();
    let (mut backlog, mut moved_at) = (u32::MAX, Instant::now());
    while !left.is_empty() && moved_at.elapsed() < PATIENCE {
        tokio::time::sleep(Duration::from_millis(100)).await;
        let mut to_do = 0;
        for before in std::mem::take(&mut left) {
            let waiting = scope.status(&before.id).await.unwrap().signals_waiting;
            let latest = scope.wakes(&before.id, 1).await.unwrap().pop();
            let woke =
                latest.is_some_and(|it| it.number > before.wakes + 1 && it.outcome == Outcome::Succeeded);
            if waiting > 0 || !woke {
                to_do += waiting + 1;
                left.push(before);
            }
        }
        if to_do < backlog {
            (backlog, moved_at) = (to_do, Instant::now());
        }
    }
    left.iter().map(|status| status.id.to_string()).collect()
}
