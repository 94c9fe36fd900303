//! Word that an entity has fallen due, so that workers need not wait for their next poll.

use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt as _;
use futures_util::stream::{self, BoxStream};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::domain::clock::Timestamp;
use crate::domain::{BoxError, Id};

/// How often a worker looks for what it was not told.
pub(crate) const POLL: Duration = Duration::from_millis(500);

/// Carries hints from one process to another. See `Database::with_queue`.
///
/// # Contract
///
/// A hint only makes a worker try the store's claim. So a queue may lose, repeat and reorder hints, and a lost
/// one delays a wake by half a second at most. It must not grow without bound while nobody takes from it.
#[async_trait]
pub trait Queue: Send + Sync + 'static {
    /// Tells one of the agent's workers that an entity is due at this time, which is past or within a second.
    async fn push(&self, agent: &Id, due_at: Timestamp) -> Result<(), BoxError>;

    /// What is pushed for this agent. A worker polls the stream only while it has room for a wake, and drops
    /// it when it shuts down. The stream outlasts an outage of the queue.
    fn take(&self, agent: &Id) -> BoxStream<'static, Timestamp>;
}

/// Carries hints within a process, for a [`Store`](super::Store) to hand out. Clones share their listeners.
#[derive(Clone, Debug)]
pub struct Hints(broadcast::Sender<(Id, Timestamp)>);

impl Default for Hints {
    fn default() -> Self {
        Self(broadcast::Sender::new(1_024))
    }
}

impl Hints {
    /// Tells the agent's workers that one of its entities is due at this time.
    pub fn announce(&self, agent: &Id, due_at: Timestamp) {
        _ = self.0.send((agent.clone(), due_at));
    }

    /// What is announced for this agent from now on. A listener that has missed some is told to look at once.
    pub fn listen(&self, agent: &Id) -> BoxStream<'static, Timestamp> {
        let next = async |(mut hints, agent): (broadcast::Receiver<(Id, Timestamp)>, Id)| loop {
            match hints.recv().await {
                Ok((about, due_at)) if about == agent => return Some((due_at, (hints, agent))),
                Ok(_) => {}
                Err(RecvError::Lagged(_)) => return Some((Timestamp::MIN, (hints.resubscribe(), agent))),
                Err(RecvError::Closed) => return None,
            }
        };
        stream::unfold((self.0.subscribe(), agent.clone()), next).boxed()
    }
}
