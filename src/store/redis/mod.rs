//! Hints as apalis jobs in Redis.

mod jobs;
mod link;

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::StreamExt as _;
use futures_util::stream::{self, BoxStream};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use self::jobs::Jobs;
use self::link::{Link, PAUSE};
use super::Queue;
use crate::domain::clock::Timestamp;
use crate::domain::{BoxError, Error, Id};

/// A [`Queue`] that delivers each hint to one of the agent's workers, as an apalis job in Redis.
///
/// Redis holds only the times at which agents fall due, so losing it loses nothing: workers poll the store until
/// it is back. Clones share one connection, and each worker opens one more.
#[derive(Clone)]
pub struct Redis {
    link: Arc<Link>,
    namespace: String,
}

impl Redis {
    /// Connects to a URL such as `redis://user:password@host:6379/0`, or `rediss://` for TLS.
    ///
    /// A bad URL, or a refused password, database number or certificate, is an [`Error::Open`]. If Redis is
    /// out of reach, this logs a warning and succeeds within ten seconds, and the queue keeps trying.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Ok(Self { link: Arc::new(Link::open(url).await?), namespace: "default".into() })
    }

    /// Keeps this fleet's jobs apart from those of another that has the same Redis database and agent names.
    /// Give every process of a fleet the same one. Default: `"default"`.
    #[must_use]
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    fn jobs(&self, agent: &Id) -> Jobs {
        Jobs::new(self.link.clone(), &self.namespace, agent)
    }
}

#[async_trait]
impl Queue for Redis {
    async fn push(&self, agent: &Id, due_at: Timestamp) -> Result<(), BoxError> {
        // A caller that gives up must not cut short the timeout that finds a dead connection.
        Ok(tokio::spawn(self.jobs(agent).push(due_at)).await??)
    }

    fn take(&self, agent: &Id) -> BoxStream<'static, Timestamp> {
        let jobs = self.jobs(agent);
        let start = async move { stream::unfold(Taker::new(jobs), Taker::next) };
        stream::once(start).flatten().flat_map(stream::iter).boxed()
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Redis").field(&self.link.location()).field(&self.namespace).finish()
    }
}

/// Fetches only while it is polled, so a full worker leaves the jobs to others.
struct Taker {
    jobs: Jobs,
    rung: Arc<Notify>,
    _listener: AbortOnDropHandle<()>,
}

impl Taker {
    fn new(jobs: Jobs) -> Self {
        let rung = Arc::new(Notify::new());
        let listener = tokio::spawn(jobs.link.clone().listen(jobs.bell(), rung.clone()));
        Self { jobs, rung, _listener: AbortOnDropHandle::new(listener) }
    }

    async fn next(self) -> Option<(Vec<Timestamp>, Self)> {
        self.rung.notified().await;
        let mut failing = false;
        loop {
            // In a task, or a worker that fills up meanwhile would stall a connection attempt that others share.
            match AbortOnDropHandle::new(tokio::spawn(self.jobs.clone().fetch())).await.ok()? {
                Ok(hints) => return Some((hints, self)),
                Err(error) if !failing => {
                    tracing::warn!(%error, "cannot take jobs from Redis, and will keep trying");
                }
                Err(_) => {}
            }
            failing = true;
            tokio::time::sleep(PAUSE).await;
        }
    }
}
