//! Wakes a second, with 1,000 entities that are always due.

use std::time::{Duration, Instant};

use wakeloop::Handle;
use wakeloop::store::Database;

use crate::probe;
use crate::standard::{self, Post};

const ENTITIES: usize = 1_000;

/// Starts them, and waits until each has six wakes in its history.
async fn warm(store: Database, post: &Post) -> Handle {
    let concurrency = std::env::var("BENCH_CONCURRENCY").map_or(ENTITIES, |wakes| wakes.parse().unwrap());
    let builder = standard::builder(store, post, |_| ()).cadence("1ms", "1h").concurrency(concurrency);
    let handle = builder.build().await.unwrap();
    handle.start_many(standard::ids(ENTITIES)).await.unwrap();
    while standard::wakes(&handle).await.0 < 6 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    handle
}

/// Counts the wakes that are committed.
async fn over(handle: &Handle, time: Duration) -> f64 {
    let (before, began) = (standard::wakes(handle).await.1, Instant::now());
    tokio::time::sleep(time).await;
    (standard::wakes(handle).await.1 - before) as f64 / began.elapsed().as_secs_f64()
}

/// The rate, and how many wakes there were in all.
pub(crate) async fn rate(store: Database) -> (f64, u64) {
    let post = Post::default();
    let handle = warm(store, &post).await;
    (over(&handle, Duration::from_secs(15)).await, standard::finish(&handle, &post).await)
}

pub(crate) async fn on_postgres(url: &str, redis: Option<&str>) -> f64 {
    let mut store = Database::postgres(url).await.unwrap();
    if let Some(redis) = redis {
        let _ = (redis, &mut store); // REDIS
    }
    let before = probe::writing_transactions(url).await;
    let (rate, wakes) = rate(store).await;
    let commits = probe::writing_transactions(url).await - before;
    println!("commits under load: {:.3} a wake", commits as f64 / wakes as f64);
    rate
}

/// Ten minutes. The ledger grows, as it must, and nothing else should.
pub(crate) async fn soak(url: &str) {
    let post = Post::default();
    let handle = warm(Database::postgres(url).await.unwrap(), &post).await;
    let size = async |tables: [&str; 2]| {
        let [a, b] = tables.map(|table| format!("pg_total_relation_size('wakeloop_{table}')"));
        probe::number(url, &format!("SELECT {a} + {b}")).await as f64
    };
    for minute in 1..=10 {
        let rate = over(&handle, Duration::from_mins(1)).await;
        let (state, ledger) = (size(["entities", "goals"]).await, size(["wakes", "actions"]).await);
        println!(
            "minute {minute}: {rate:.0} wakes a second, {:.0} MB resident, entities and goals {:.0} MB, ledger {:.0} bytes a wake",
            probe::resident_megabytes(),
            state / 1e6,
            ledger / post.calls() as f64,
        );
    }
    standard::finish(&handle, &post).await;
}
