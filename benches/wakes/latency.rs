//! How soon the agent runs, on Postgres.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::OptionFuture;
use tokio::sync::mpsc;
use wakeloop::Limits;
use wakeloop::store::Database;

use crate::probe;
use crate::servers::Postgres;
use crate::standard::{self, Post};

const LONE_WAKES: usize = 1_000;

/// From the call of `wake` to the agent running, on an idle store, and the commits that such a wake takes.
pub(crate) async fn of_a_lone_wake(server: &Postgres) {
    let transaction = 1e3 / probe::pgbench(&server.database().await, 1).await;
    let (url, post, (ran, mut runs)) = (server.database().await, Post::default(), mpsc::unbounded_channel());
    let builder = standard::builder(Database::postgres(&url).await.unwrap(), &post, move |_| {
        _ = ran.send(Instant::now())
    });
    let handle = builder.limits(Limits::default().signal_refill("0s")).build().await.unwrap();
    handle.start("acme/api").await.unwrap();

    let before = probe::writing_transactions(&url).await;
    // pgbench never rests, and a core that has rested is slow to wake, so both are shown.
    for (how, rest) in [("one after another", None), ("after 10 ms of rest", Some(Duration::from_millis(10)))]
    {
        let mut times = Vec::new();
        for _ in 0..LONE_WAKES / 2 {
            OptionFuture::from(rest.map(tokio::time::sleep)).await;
            let began = Instant::now();
            let ticket = handle.wake("acme/api").await.unwrap();
            times.push(runs.recv().await.unwrap() - began);
            handle.outcome(&ticket).await.unwrap();
        }
        let median = probe::quantile(&mut times, 0.5);
        println!(
            "wake() to the agent, {how}: median {median:.2} ms, {:.1} single-client pgbench transactions",
            median / transaction
        );
    }
    standard::finish(&handle, &post).await;

    let writing = probe::writing_transactions(&url).await - before;
    // An idle connection reports its counts within ten seconds.
    tokio::time::sleep(Duration::from_secs(11)).await;
    let all =
        probe::number(&url, "SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()")
            .await;
    let [writing, all] = [writing, all].map(|commits| commits as f64 / LONE_WAKES as f64 - 1.0);
    println!(
        "commits for a lone wake, beside the call's own: {writing:.1} that write, {all:.1} with the listener's read"
    );
}

/// From the time that a wake is due to the agent running.
pub(crate) async fn at_fifty_a_second(url: &str) {
    let (post, runs) = (Post::default(), Arc::new(Mutex::new(BTreeMap::new())));
    let its_runs = runs.clone();
    let builder = standard::builder(Database::postgres(url).await.unwrap(), &post, move |wake| {
        its_runs.lock().unwrap().insert((wake.entity().clone(), wake.number()), wake.now());
    });
    let handle = builder.cadence("2s", "1h").build().await.unwrap();
    handle.start_many(standard::ids(100)).await.unwrap();
    tokio::time::sleep(Duration::from_secs(40)).await;
    standard::finish(&handle, &post).await;

    let (runs, mut times) = (std::mem::take(&mut *runs.lock().unwrap()), Vec::new());
    for ((entity, number), ran_at) in runs {
        let due_at = handle.wake_record(&entity, number).await.unwrap().unwrap().due_at;
        times.push(ran_at.duration_since(due_at).unsigned_abs());
    }
    let [median, p99] = [0.5, 0.99].map(|share| probe::quantile(&mut times, share));
    println!(
        "lateness at 50 wakes a second: median {median:.1} ms, p99 {p99:.1} ms, of {} wakes",
        times.len()
    );
}
