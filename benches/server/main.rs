//! The speed of the server, which runs in a process of its own, on Postgres and on SQLite.
//!
//! ```sh
//! scripts/install-servers
//! cargo bench --features server --bench server           # the server itself
//! cargo bench --features server --bench server -- pages  # or `webhooks`, or `kill`, or `packages`
//! ```
//!
//! `BENCH_SHRINK=20` divides the sizes by 20, to try the benchmark itself.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../../tests/server/webhooks/flood.rs"]
mod flood;
#[path = "../../tests/server/webhooks/github.rs"]
mod github;
mod pages;
#[allow(dead_code, reason = "this benchmark uses a part")]
#[path = "../wakes/probe.rs"]
mod probe;
#[path = "../../tests/fleet/servers.rs"]
mod servers;
mod webhooks;

use servers::Postgres;

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn shrunk(size: usize) -> usize {
    size.div_ceil(std::env::var("BENCH_SHRINK").map_or(1, |by| by.parse().unwrap()))
}

#[tokio::main]
async fn main() {
    flood::serve_if_child().await;
    let named = Vec::from_iter(std::env::args().skip(1).filter(|name| !name.starts_with('-')));
    let wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    let (server, folder) = (Postgres::start(""), tempfile::tempdir().unwrap());
    let empty_stores = async |part: &str| {
        let file = folder.path().join(format!("{part}.db")).display().to_string();
        [("Postgres", server.database().await), ("SQLite", file)]
    };

    if wanted("webhooks") {
        let baseline = probe::pgbench(&server.database().await, 32).await;
        println!("pgbench, 32 clients: {baseline:.0} a second");
        for connections in [32, 256] {
            for (name, store) in empty_stores(&format!("webhooks-{connections}")).await {
                webhooks::rate(name, &store, connections, baseline).await;
            }
        }
    }
    if wanted("kill") {
        for (name, store) in empty_stores("kill").await {
            webhooks::kills(name, &store).await;
        }
    }
    if wanted("pages") {
        for (name, store) in empty_stores("pages").await {
            pages::latency(name, &store).await;
        }
    }
    // It needs Python, Node and a release build of the binary, so it runs only when it is named.
    if named.iter().any(|name| name == "packages") {
        println!("pgbench, 32 clients: {:.0} a second", probe::pgbench(&server.database().await, 32).await);
        let binary = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release/wakeloop");
        let typescript = ["npm", "run", "--silent", "--prefix", "adapters/typescript", "bench", "--"];
        for (name, command) in
            [("Python", &["python3", "adapters/python/bench.py"][..]), ("TypeScript", &typescript)]
        {
            println!("{name}, on Postgres:");
            let mut bench = std::process::Command::new(command[0]);
            bench
                .args(&command[1..])
                .args([&server.database().await, binary])
                .env("PYTHONPATH", "adapters/python/src");
            assert!(bench.status().unwrap().success());
        }
    }
}
