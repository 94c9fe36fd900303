//! The cost of one reaction and of one branch as a context grows, beside reactifact's in the same run.
//!
//! ```sh
//! cargo bench --bench artifacts --features artifacts    # needs Python 3.11 or later; installs reactifact under target/
//! ```
//!
//! A reaction is timed from putting one more order until its tax is committed and nothing is due.

#![allow(clippy::unwrap_used, clippy::expect_used)]

#[path = "../kernel/peer.rs"]
mod peer;

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wakeloop::Policy;
use wakeloop::artifact::{Artifact, Context, Item, Patch, Producer, Reaction, Reactor};
use wakeloop::store::{Database, Scope};

const SIZES: [usize; 2] = [1_000, 10_000];
const SAMPLES: usize = 201;

#[derive(Serialize, Deserialize)]
struct Order {
    cents: usize,
}

#[derive(Serialize, Deserialize)]
struct Tax {
    cents: usize,
}

impl Artifact for Order {
    const KIND: &'static str = "order";
}

impl Artifact for Tax {
    const KIND: &'static str = "tax";
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// The median seconds for a reaction and for a branch, among `size` orders and their taxes.
async fn ours(context: Context, size: usize) -> [f64; 2] {
    let tax = Producer::each("tax", async |order: Item<Order>, reaction: Reaction| {
        reaction.put(order.id(), &Tax { cents: order.cents / 5 })?;
        Ok(())
    });
    let reactor = Reactor::builder().producer(tax.produces::<Tax>()).build().unwrap();
    let mut orders = Patch::default();
    for cents in 0..size {
        orders.put(&cents.to_string(), &Order { cents }).unwrap();
    }
    context.commit(&orders, "").await.unwrap();
    assert_eq!(reactor.settle(&context).await.unwrap().reactions, size);

    let (mut reactions, mut branches) = (Vec::new(), Vec::new());
    for cents in size..size + SAMPLES {
        let began = Instant::now();
        context.put(&cents.to_string(), &Order { cents }).await.unwrap();
        let settled = reactor.settle(&context).await.unwrap();
        reactions.push(began.elapsed());
        assert_eq!(settled.reactions, 1);

        let began = Instant::now();
        let branch = context.branch("b").await.unwrap();
        branches.push(began.elapsed());
        assert!(branch.get::<Tax>(&cents.to_string()).await.unwrap().is_some());
        context.discard("b").await.unwrap();
    }
    [reactions, branches].map(median)
}

#[tokio::main]
async fn main() {
    let python = peer::python_with("reactifact~=0.15.3");
    let baseline = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/artifacts/reactifact_baseline.py");
    let folder = tempfile::tempdir().unwrap();
    let store = Database::sqlite(folder.path().join("ours.db")).await.unwrap();
    let scope = Scope::new("bench", store, Policy::default()).unwrap();
    for (place, durable) in [("in memory", false), ("on SQLite", true)] {
        let file = if durable { folder.path().join("theirs.db") } else { "memory".into() };
        let theirs = peer::figures(Command::new(&python).arg(&baseline).arg(file), &SIZES);
        for (size, theirs) in SIZES.into_iter().zip(theirs.chunks(2)) {
            let shelf = scope.shelf(&size.to_string()).unwrap();
            let ours = ours(if durable { Context::open(&shelf) } else { Context::memory() }, size).await;
            println!("{size} artifacts of the consumed kind, {place}, in microseconds:");
            for (at, what) in ["a reaction", "a branch"].into_iter().enumerate() {
                let [a, b] = [ours[at], theirs[at]].map(|seconds| seconds * 1e6);
                println!("  {what} {a:.1}, reactifact {b:.1}: {:.0} times as fast", b / a);
            }
        }
    }
}
