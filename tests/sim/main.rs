//! A seeded simulation of several workers under faults, on the production code and the manual clock.
//!
//! ```sh
//! SIM_WAKES=1000000 cargo test --release --test sim every_promise -- --nocapture
//! SIM_SEED=17 cargo test --test sim every_promise    # replays one seed
//! ```

#![cfg(feature = "sqlite")]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agent;
mod audit;
mod faults;
mod link;
mod operator;
mod outside;
#[path = "../core/own_store.rs"]
mod own_store;
mod process;
mod run;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use faults::{Fault, Faults};
use run::{Backend, Outcome, Sim};

/// How often each thing happened, which shows that a run was not an easy one.
type Counts = BTreeMap<String, u64>;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

fn simulate(seed: u64, backend: Backend) -> Outcome {
    let run = std::panic::catch_unwind(|| Sim::new(seed, backend, Faults::drawn(seed)).run(300));
    run.unwrap_or_else(|_| panic!("replay this with SIM_SEED={seed}"))
}

/// One seed in twenty also runs on SQLite. It must come out the same as on a store that always loads
/// everything, or else a step reads a record that it did not ask for.
fn check_seed(seed: u64) -> Counts {
    let mut outcome = simulate(seed, Backend::Memory);
    if seed.is_multiple_of(20) {
        let on_sqlite = simulate(seed, Backend::Sqlite);
        let difference = outcome.ledger.iter().zip(&on_sqlite.ledger).find(|(a, b)| a != b);
        assert_eq!(difference, None, "the stores disagree: replay this with SIM_SEED={seed}");
        assert_eq!(outcome.counts, on_sqlite.counts);
        outcome.counts.insert("wakes, again on SQLite".into(), on_sqlite.counts["wakes"]);
    }
    outcome.counts.insert("seeds".into(), 1);
    outcome.counts
}

#[test]
fn every_promise_holds_under_faults() {
    if let Some(seed) = setting("SIM_SEED") {
        return println!("{:#?}", check_seed(seed));
    }
    let wakes = setting("SIM_WAKES").unwrap_or(6_000);
    let (seeds, totals) = (AtomicU64::new(0), Mutex::new(Counts::from([("wakes".into(), 0)])));
    let work = || {
        while totals.lock().unwrap()["wakes"] < wakes {
            let counts = std::panic::catch_unwind(|| check_seed(seeds.fetch_add(1, Ordering::Relaxed)));
            // A failure poisons the lock, which stops the other threads.
            let mut totals = totals.lock().unwrap();
            for (what, count) in counts.expect("the seed should pass") {
                *totals.entry(what).or_default() += count;
            }
        }
    };
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));

    let totals = totals.into_inner().unwrap();
    totals.iter().for_each(|(what, count)| println!("{count:>10}  {what}"));
    assert!(totals["items from a source"] > 0);
    let faults = Fault::ALL.map(|fault| format!("{fault:?}"));
    let hard_cases = ["clock jumps", "signal bursts", "wakes retried", "actions unknown", "approved and run"];
    for what in faults.iter().map(String::as_str).chain(hard_cases) {
        assert!(totals.contains_key(what), "the batch had no case of: {what}");
    }
}

#[test]
fn a_crash_before_or_after_any_store_call_breaks_no_promise() {
    // The second seed has a source.
    for (seed, wakes) in [(3, 12), (7, 24)] {
        let run = |faults| Sim::new(seed, Backend::Memory, faults).run(wakes).counts;
        let calls = run(Faults::default())["writes under test"];
        assert!(calls > 50, "only {calls} calls");
        for (call, fault) in
            (1..=calls).flat_map(|call| [(call, Fault::CrashBefore), (call, Fault::CrashAfter)])
        {
            assert_eq!(run(Faults::only(fault, call))[&format!("{fault:?}")], 1);
        }
    }
}

#[test]
fn a_seed_replays_exactly() {
    let [first, again, other] = [7, 7, 8].map(|seed| simulate(seed, Backend::Memory).ledger);
    assert!(first == again && first != other);
}
