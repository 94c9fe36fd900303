//! Signed GitHub deliveries, spread over 1,000 entities whose wakes the server runs too.

use std::time::{Duration, Instant};

use crate::flood::{Child, Flood};
use crate::shrunk;

const ENTITIES: usize = 1_000;
const KILLS: usize = 20;

pub(crate) async fn rate(name: &str, store: &str, connections: usize, baseline: f64) {
    let flood = Flood::new(store, shrunk(ENTITIES)).await;
    let over = async |millis| {
        let (before, began) = (flood.accepted(), Instant::now());
        tokio::time::sleep(Duration::from_millis(shrunk(millis) as u64)).await;
        (flood.accepted() - before) as f64 / began.elapsed().as_secs_f64()
    };
    let once_warm = async {
        // Each entity first has the five wakes that its bucket holds. After that its signals wait.
        over(8_000).await;
        over(10_000).await
    };
    let rate = flood.pour(Child::spawn(store, &[]), connections, once_warm).await;
    flood.audit().await;
    println!(
        "{name}, {connections} connections: {rate:.0} deliveries of {:.1} KB a second, {:.3} of pgbench; all {} with a 2xx are stored",
        flood.requests[0].len() as f64 / 1e3,
        rate / baseline,
        flood.accepted(),
    );
}

pub(crate) async fn kills(name: &str, store: &str) {
    let (flood, kills) = (Flood::new(store, shrunk(ENTITIES)).await, shrunk(KILLS));
    for _ in 0..kills {
        flood.pour_for(Child::spawn(store, &[]), 256, shrunk(fastrand::usize(1_000..5_000))).await;
    }
    let (stored, accepted) = (flood.audit().await, flood.accepted());
    println!(
        "{name}, {kills} kills under load: none lost of {accepted} with a 2xx; {} more were stored unanswered",
        stored - accepted
    );
}
