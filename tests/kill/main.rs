//! Real worker processes are killed at random moments, while a receiver counts what they deliver.
//!
//! ```text
//! cargo test --test kill
//! ```
//!
//! That runs on SQLite. `scripts/test-fleet` runs the same on Postgres, and the faults of a fleet.
//!
//! `WAKELOOP_KILL_SEED` picks other moments. A seed fixes the harness's choices, but not the operating
//! system's, so it does not replay a run exactly.

#![cfg(feature = "sqlite")]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agent;
mod audit;
#[cfg(unix)]
mod faults;
#[cfg(unix)]
mod fleet;
mod killer;
mod location;
mod process;
mod receiver;
#[cfg(unix)]
#[path = "../fleet/servers.rs"]
mod servers;
mod worker;

use std::io::Write as _;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use wakeloop::receipt::SigningKey;
use wakeloop::store::Scope;
use wakeloop::{Outcome, Policy};

use crate::audit::Audit;
use crate::location::Location;
use crate::process::Process;
use crate::receiver::Receiver;
use crate::worker::Orders;

const AGENT: &str = "courier";
/// A second agent, with very many entities.
const CROWD: &str = "crowd";
const KILLS: usize = 200;
const ENTITIES: usize = 12;
/// Only a hang takes this long, however busy the machine is.
const PATIENCE: Duration = Duration::from_mins(2);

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

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn two_hundred_kills_do_no_more_harm_on_postgres() {
    let postgres = servers::Postgres::start("");
    prove(Location::Postgres { url: postgres.database().await, redis: None }, 3).await;
}

/// Starts the courier's entities, from a process that runs no wakes.
async fn start_entities(store: &Location) -> Scope {
    let policy = Policy::default().cadence(worker::MIN, worker::MAX).limits(worker::limits());
    let scope = Scope::new(AGENT, store.open().await, policy).unwrap();
    scope.start_many((0..ENTITIES).map(entity)).await.unwrap();
    scope
}

/// Runs the proof on an empty store, with this many workers at a time.
async fn prove(store: Location, workers: usize) {
    let seed = std::env::var("WAKELOOP_KILL_SEED")
        .map_or(1, |seed| seed.parse().expect("WAKELOOP_KILL_SEED should be a whole number"));
    let (mut rng, began) = (fastrand::Rng::with_seed(seed), Instant::now());
    let (scope, receiver) = (start_entities(&store).await, Receiver::start().await);

    let orders = Orders::new(store, receiver.address, seed);
    let doomed = Orders { lease: Duration::from_millis(200), signals: 2, ..orders.clone() };
    let doomed = Vec::from_iter((0..KILLS).map(|_| Orders { seed: rng.u64(..), ..doomed.clone() }));
    let one_after_another = async |doomed: &[Orders]| {
        let mut lives = Vec::new();
        for orders in doomed {
            lives.push(killer::start_and_kill(orders, &scope).await);
        }
        lives
    };
    let lives = join_all(doomed.chunks(KILLS.div_ceil(workers)).map(one_after_another)).await;
    let mut lives = Vec::from_iter(lives.into_iter().flatten());

    let survivor = Process::start(&orders);
    let dead_loops = stragglers(&scope).await;
    lives.push(survivor.shut_down().await);
    let audit = Audit::of(&scope, &lives, &[], &receiver.deliveries(), dead_loops).await;

    // Unlike `eprintln!`, this is shown when the test passes too.
    let took = began.elapsed().as_secs();
    _ = writeln!(std::io::stderr(), "\nseed {seed}, {workers} workers at a time, {took} s\n{audit}");
    audit.assert_no_fault();
    audit.assert_enough_kills();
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
