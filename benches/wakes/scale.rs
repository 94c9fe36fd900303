//! What must not grow: with an entity's history, with the wakes in flight, and with the entities that sleep.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use wakeloop::store::Database;
use wakeloop::{Handle, Limits};

use crate::probe;
use crate::standard::{self, Post, Scripted};

/// Set for a process that is only to resume the store at this URL.
pub(crate) const SLEEPERS: &str = "BENCH_SLEEPERS";

async fn one_wake(handle: &Handle, entity: &str) -> Duration {
    let began = Instant::now();
    handle.outcome(&handle.wake(entity).await.unwrap()).await.unwrap();
    began.elapsed()
}

/// The two kinds take turns, so that both meet the same machine.
pub(crate) async fn long_history(name: &str, store: Database) {
    let post = Post::default();
    let builder = standard::builder(store, &post, |_| ()).limits(Limits::default().signal_refill("0s"));
    let (handle, young) = (builder.build().await.unwrap(), Vec::from_iter(standard::ids(300)));
    handle.start_many(young.iter().cloned().chain(["old".into()])).await.unwrap();
    for id in young.iter().flat_map(|id| [id.as_str(); 10]).chain(["old"; 10_000]) {
        one_wake(&handle, id).await;
    }
    let (mut short, mut long) = (Vec::new(), Vec::new());
    for id in &young {
        short.push(one_wake(&handle, id).await);
        long.push(one_wake(&handle, "old").await);
    }
    standard::finish(&handle, &post).await;
    let [short, long] = [short, long].map(|mut times| probe::quantile(&mut times, 0.5));
    println!(
        "{name}, a wake after 10,000 against after 10: {long:.2} ms / {short:.2} ms = {:.2}",
        long / short
    );
}

pub(crate) async fn in_flight(url: &str) {
    const WAKES: usize = 5_000;
    let (post, retried) = (Post::default(), Arc::new(AtomicU64::new(0)));
    let its_retried = retried.clone();
    let builder = standard::builder(Database::postgres(url).await.unwrap(), &post, move |wake| {
        its_retried.fetch_add((wake.attempt() > 1).into(), Ordering::Relaxed);
    });
    let builder = builder.reflect_with(Scripted::taking(Duration::from_secs(2))).cadence("1ms", "1h");
    let handle = builder.concurrency(WAKES).build().await.unwrap();
    handle.start_many(standard::ids(WAKES)).await.unwrap();

    let (mut most_wakes, mut most_connections) = (0, 0);
    let ours = "SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'";
    for _ in 0..40 {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let statuses = handle.entities(None, WAKES as u32).await.unwrap();
        most_wakes = most_wakes.max(statuses.iter().filter(|status| status.underway.is_some()).count());
        most_connections = most_connections.max(probe::number(url, ours).await);
    }
    let (wakes, lost) = (standard::finish(&handle, &post).await, retried.load(Ordering::Relaxed));
    println!(
        "in flight: {most_wakes} wakes at once on {most_connections} connections, {lost} leases lost in {wakes} wakes"
    );
}

pub(crate) async fn sleepers(url: &str) {
    let builder = standard::builder(Database::postgres(url).await.unwrap(), &Post::default(), |_| ());
    let handle = builder.cadence("12h", "24h").control_only().build().await.unwrap();
    for count in [1_000, 1_000_000] {
        let began = Instant::now();
        handle.start_many(standard::ids(count)).await.unwrap();
        println!("{count} sleeping entities, started in {:.1} s:", began.elapsed().as_secs_f64());
        let mut worker = tokio::process::Command::new(std::env::current_exe().unwrap());
        assert!(worker.env(SLEEPERS, url).status().await.unwrap().success());
    }
}

/// Runs in a new process, so that its memory is a worker's alone.
pub(crate) async fn watch_sleepers(url: &str) {
    let began = Instant::now();
    let builder = standard::builder(Database::postgres(url).await.unwrap(), &Post::default(), |_| ());
    let handle = builder.build().await.unwrap();
    handle.resume().await.unwrap();
    let took = began.elapsed().as_secs_f64() * 1e3;
    tokio::time::sleep(Duration::from_secs(3)).await;
    println!("  connect and resume {took:.0} ms, {:.1} MB resident", probe::resident_megabytes());
}
