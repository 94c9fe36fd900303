//! A worker process, and what it tells its parent.

use std::io::{Read as _, Write as _};
use std::net::SocketAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wakeloop::store::Scope;
use wakeloop::{Limits, Signal, proactive};

use crate::agent::{Courier, POISON};
use crate::{AGENT, ENTITIES, Location, entity, signing_key};

pub(crate) const ORDERS: &str = "WAKELOOP_KILL_ORDERS";
pub(crate) const MIN: &str = "100ms";
pub(crate) const MAX: &str = "300ms";

/// No cap is in reach, so that only the rules on repeats stand between the agent and a duplicate.
pub(crate) fn limits() -> Limits {
    Limits::default().actions_per_wake(1_000)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) store: Location,
    pub(crate) receiver: SocketAddr,
    pub(crate) seed: u64,
    /// The last worker is not. It has the default lease, so that it finishes even on a slow machine.
    pub(crate) doomed: bool,
}

impl Orders {
    pub(crate) fn received() -> Option<Self> {
        std::env::var(ORDERS).ok().map(|orders| serde_json::from_str(&orders).unwrap())
    }
}

/// Works until it is killed, or its standard input closes, as it does if the parent dies.
pub(crate) async fn run(Orders { store, receiver, seed, doomed }: Orders) {
    let handle = proactive(AGENT, Courier::new(receiver, seed))
        .store(store.open().await)
        .cadence(MIN, MAX)
        .limits(if doomed { limits().lease("200ms") } else { limits() })
        .sign_with(signing_key())
        .quiet()
        .build()
        .await
        .unwrap();
    handle.resume().await.unwrap();
    if doomed {
        // A signal must also outlive the process that accepted it.
        let mut rng = fastrand::Rng::with_seed(!seed);
        for _ in 0..2 {
            Note::Accepted(send_signal(&handle, &mut rng).await).tell();
        }
    }
    tokio::task::spawn_blocking(|| std::io::stdin().read_to_end(&mut Vec::new())).await.unwrap().unwrap();
    handle.shutdown_within(crate::PATIENCE).await;
}

/// A signal for which `wake_with` returned.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Accepted {
    pub(crate) entity: String,
    pub(crate) id: String,
}

/// Sends a signal to some entity after a short wait. One in fifty is poison.
pub(crate) async fn send_signal(scope: &Scope, rng: &mut fastrand::Rng) -> Accepted {
    tokio::time::sleep(Duration::from_millis(rng.u64(..80))).await;
    let (entity, id) = (entity(rng.usize(..ENTITIES)), format!("{:016x}", rng.u64(..)));
    let signal = Signal::new("hook", if rng.u8(..50) == 0 { POISON } else { "news" }).id(&id);
    scope.wake_with(&entity, signal).await.unwrap();
    Accepted { entity, id }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Place {
    Wake,
    Effect,
}

/// A line on the worker's standard output. It is in the pipe before the worker goes on, so no kill loses it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    Entered(Place),
    Left(Place),
    Accepted(Accepted),
}

impl Note {
    fn tell(&self) {
        // The test runner may have left a line of its own unfinished.
        _ = std::io::stdout().write_all(format!("\n{}\n", serde_json::json!(self)).as_bytes());
    }
}

/// Notes that a place is left, even by a future that is dropped. Only a kill leaves no note.
pub(crate) struct Inside(Place);

impl Inside {
    pub(crate) fn enter(place: Place) -> Self {
        Note::Entered(place).tell();
        Self(place)
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        Note::Left(self.0).tell();
    }
}
