//! Pushing hints to a queue, off the commit's path.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::mpsc;

use crate::domain::Id;
use crate::domain::clock::Timestamp;
use crate::store::{POLL, Queue};

const BACKLOG: usize = 1_024;

pub(super) struct Relay {
    pub(super) queue: Arc<dyn Queue>,
    hints: mpsc::Sender<(Id, Timestamp)>,
}

impl Relay {
    pub(super) fn spawn(queue: Arc<dyn Queue>) -> Self {
        let (hints, backlog) = mpsc::channel(BACKLOG);
        tokio::spawn(run(queue.clone(), backlog));
        Self { queue, hints }
    }

    /// A hint that finds the backlog full is dropped, and a poll stands in for it.
    pub(super) fn send(&self, agent: &Id, due_at: Timestamp) {
        _ = self.hints.try_send((agent.clone(), due_at));
    }
}

async fn run(queue: Arc<dyn Queue>, mut backlog: mpsc::Receiver<(Id, Timestamp)>) {
    let (mut hints, mut failing) = (Vec::new(), false);
    while backlog.recv_many(&mut hints, BACKLOG).await > 0 {
        // Each agent's earliest will do, since a claim tells its worker of the next.
        hints.sort_by(|a, b| b.cmp(a));
        for (agent, due_at) in BTreeMap::from_iter(hints.drain(..)) {
            let pushed = tokio::time::timeout(2 * POLL, queue.push(&agent, due_at)).await;
            let failure = pushed.unwrap_or_else(|late| Err(late.into())).err();
            if let Some(error) = failure.as_ref().filter(|_| !failing) {
                tracing::warn!(%error, "the queue takes no hints, so workers rely on polling");
            }
            failing = failure.is_some();
        }
    }
}
