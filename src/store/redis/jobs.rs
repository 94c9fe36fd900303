//! One agent's apalis queue.
//!
//! apalis pushes and fetches the jobs. Its worker loop is left out, since a hint needs no heartbeat, retry or
//! result. Each of its calls runs in one transaction with `tidy.lua`, so a process that dies leaves nothing behind.

use std::fmt::Write as _;
use std::sync::Arc;
use std::time::Duration;

use apalis_core::task::builder::TaskBuilder;
use apalis_core::worker::context::WorkerContext;
use apalis_redis::queries::{fetch_next, push_tasks};
use apalis_redis::{Config, Error};
use redis::aio::ConnectionLike;
use redis::{Cmd, Pipeline, RedisFuture, Value};

use super::link::Link;
use crate::domain::Id;
use crate::domain::clock::Timestamp;

/// The most jobs that wait. A fetch takes them all, since one claim answers them all.
const BACKLOG: usize = 100;
/// How long a backlog lasts that no worker takes.
const LIFETIME: Duration = Duration::from_mins(1);
/// All workers can have one name, since each is registered only within its own transaction.
const WORKER: &str = "worker";

#[derive(Clone)]
pub(super) struct Jobs {
    pub(super) link: Arc<Link>,
    config: Config,
}

impl Jobs {
    pub(super) fn new(link: Arc<Link>, namespace: &str, agent: &Id) -> Self {
        // The braces are a hash tag, which keeps a queue's keys on one shard.
        let queue = format!("wakeloop:{{{}:{}}}", escape(namespace), escape(agent));
        Self { link, config: Config::default().queue(queue).batch_size(BACKLOG).emit_events(false) }
    }

    /// The channel that tells of a push. Channels are common to all databases, so it has the number of ours.
    pub(super) fn bell(&self) -> String {
        format!("{}:bell:{}", self.config.queue.as_ref(), self.link.database())
    }

    pub(super) async fn push(mut self, due_at: Timestamp) -> Result<(), Error> {
        let (config, job) = (self.config.clone(), TaskBuilder::new(due_at.to_string().into_bytes()).build());
        push_tasks(&mut self, &config, &[job]).await.map(drop)
    }

    pub(super) async fn fetch(mut self) -> Result<Vec<Timestamp>, Error> {
        let config = self.config.clone();
        let jobs = fetch_next(&mut self, &WorkerContext::new(WORKER), &config).await?;
        Ok(jobs.iter().filter_map(|job| str::from_utf8(&job.args).ok()?.parse().ok()).collect())
    }

    fn tidy(&self) -> Cmd {
        let config = &self.config;
        let keys = [
            config.active_jobs_list(),
            config.job_data_hash(),
            config.job_meta_hash(),
            config.scheduled_jobs_set(),
            config.workers_set(),
            config.inflight_set_for(&WorkerContext::new(WORKER)),
            config.signal_list(),
        ];
        let mut tidy = redis::cmd("EVAL");
        tidy.arg(include_str!("tidy.lua")).arg(keys.len()).arg(&keys);
        tidy.arg(BACKLOG).arg(LIFETIME.as_secs()).arg(self.bell());
        tidy
    }
}

/// The connection that apalis is given.
impl ConnectionLike for Jobs {
    fn req_packed_command<'a>(&'a mut self, call: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async move {
            let mut transaction = redis::pipe();
            transaction.atomic().zadd(self.config.workers_set(), WORKER, 0).ignore();
            transaction.add_command(call.clone()).add_command(self.tidy());
            // apalis must see its own error as it is, since it loads its script when Redis says that it has none.
            let (answer, tidied): (Value, Value) = self.link.send(transaction.ignore_errors()).await?;
            tidied.extract_error().map(|_| answer)
        })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        _: &'a Pipeline,
        _: usize,
        _: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(async {
            Err((redis::ErrorKind::Client, "a pipeline can't run within a transaction").into())
        })
    }

    fn get_db(&self) -> i64 {
        self.link.database()
    }
}

/// Percent-encodes a name, so that it can't end the hash tag or pass for another's key.
fn escape(name: &str) -> String {
    name.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
            escaped.push(byte.into());
        } else {
            _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}
