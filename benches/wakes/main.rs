//! The speed of the wake loop, through the public API, against `pgbench` in the same run.
//!
//! ```sh
//! scripts/install-servers
//! cargo bench --bench wakes                 # everything but the soak
//! cargo bench --bench wakes -- sqlite soak  # the parts with these names
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod latency;
mod probe;
mod scale;
#[path = "../../tests/fleet/servers.rs"]
mod servers;
mod standard;
mod throughput;

use std::collections::BTreeMap;
use std::path::Path;

use servers::Postgres;
use wakeloop::store::Database;

#[tokio::main]
async fn main() {
    if let Ok(url) = std::env::var(scale::SLEEPERS) {
        return scale::watch_sleepers(&url).await;
    }
    let named = Vec::from_iter(std::env::args().skip(1).filter(|name| !name.starts_with('-')));
    let wanted = |part: &str| named.iter().any(|name| name == part) || (named.is_empty() && part != "soak");
    let (server, folder) = (Postgres::start(""), tempfile::tempdir().unwrap());
    let sqlite = async |name: &str| Database::sqlite(folder.path().join(name)).await.unwrap();

    let baseline = probe::pgbench(&server.database().await, 32).await;
    println!("pgbench, 32 clients: {baseline:.0} a second");
    let mut rates = BTreeMap::from([("pgbench", baseline)]);
    for store in ["postgres", "redis", "sqlite"].into_iter().filter(|store| wanted(store)) {
        let rate = match store {
            "postgres" => throughput::on_postgres(&server.database().await, None).await,
            "redis" => throughput::on_postgres(&server.database().await, Some(&servers::redis().1)).await,
            _ => throughput::rate(sqlite("rate.db").await).await.0,
        };
        println!("{store}: {rate:.0} wakes a second, {:.3} of pgbench", rate / baseline);
        rates.insert(store, rate);
    }
    let results = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("bench");
    std::fs::create_dir_all(&results).unwrap();
    std::fs::write(results.join("wakes.json"), serde_json::to_string_pretty(&rates).unwrap()).unwrap();

    if wanted("latency") {
        latency::of_a_lone_wake(&server).await;
    }
    if wanted("lateness") {
        latency::at_fifty_a_second(&server.database().await).await;
    }
    if wanted("history") {
        scale::long_history("Postgres", Database::postgres(&server.database().await).await.unwrap()).await;
        scale::long_history("SQLite", sqlite("history.db").await).await;
    }
    if wanted("flight") {
        scale::in_flight(&server.database().await).await;
    }
    if wanted("sleepers") {
        scale::sleepers(&server.database().await).await;
    }
    if wanted("soak") {
        throughput::soak(&server.database().await).await;
    }
}
