//! Choosing the moment of a worker's death.

use std::time::Duration;

use tokio::time::sleep;
use wakeloop::store::Scope;

use crate::process::{Life, Process};
use crate::worker::{Note, Orders, send_signal};

/// Kills a new worker a random time after a random number of its notes, and sends a signal meanwhile.
///
/// Counting notes, and not time alone, keeps a slow machine from killing every worker as it boots.
pub(crate) async fn start_and_kill(orders: &Orders, scope: &Scope) -> Life {
    let mut rng = fastrand::Rng::with_seed(orders.seed);
    let (notes, micros) = match rng.u8(..10) {
        0 => (0, rng.u64(..30_000)),
        _ => (rng.usize(1..70), rng.u64(..4_000)),
    };
    let life = async {
        let process = Process::start(orders);
        process.until("something to do", |said| said.len() >= notes).await;
        sleep(Duration::from_micros(micros)).await;
        process.kill().await
    };
    let (mut life, signal) = tokio::join!(life, send_signal(scope, &mut rng));
    life.notes.push(Note::Accepted(signal.unwrap()));
    life
}
