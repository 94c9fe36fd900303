//! Group commit. While one transaction is being written, the next one's callers gather, so a busy store
//! shares its commits and an idle one adds no wait.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt as _;
use tokio::sync::{broadcast, mpsc, oneshot};

use super::batch::{self, Committed, Sweep, Write};
use super::sqlite::Pool;
use crate::domain::Error;
use crate::domain::step::Answer;
use crate::store::{Due, Hint};

const MAX_BATCH: usize = 1_024;
const BATCH_TIMEOUT: Duration = Duration::from_secs(60);

type Reply<T> = oneshot::Sender<Result<T, Error>>;

enum Job {
    Write(Write, Reply<Answer>),
    Sweep(Sweep, Reply<Due>),
}

/// The way to the writing task, which ends with the last clone of this.
#[derive(Clone)]
pub(super) struct Writer {
    jobs: mpsc::Sender<Job>,
    hints: broadcast::Sender<Hint>,
}

impl Writer {
    pub(super) fn spawn(pool: Arc<Pool>) -> Self {
        let (jobs, mut queue) = mpsc::channel(4 * MAX_BATCH);
        let this = Self { jobs, hints: broadcast::Sender::new(MAX_BATCH) };
        let hints = this.hints.clone();
        tokio::spawn(async move {
            let mut jobs = Vec::new();
            while queue.recv_many(&mut jobs, MAX_BATCH).await > 0 {
                commit(&pool, std::mem::take(&mut jobs), &hints).await;
            }
        });
        this
    }

    pub(super) fn hints(&self) -> broadcast::Receiver<Hint> {
        self.hints.subscribe()
    }

    pub(super) async fn write(&self, write: Write) -> Result<Answer, Error> {
        self.ask(|reply| Job::Write(write, reply)).await
    }

    pub(super) async fn sweep(&self, sweep: Sweep) -> Result<Due, Error> {
        self.ask(|reply| Job::Sweep(sweep, reply)).await
    }

    async fn ask<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        // If the task is gone, the reply is dropped with the job.
        _ = self.jobs.send(job(reply)).await;
        answer.await.map_err(|_| Error::unavailable("the runtime that opened it has shut down"))?
    }
}

async fn commit(pool: &Pool, jobs: Vec<Job>, hints: &broadcast::Sender<Hint>) {
    let (mut writes, mut sweeps) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
    for job in jobs {
        match job {
            Job::Write(write, reply) => writes.extend([(write, reply)]),
            Job::Sweep(sweep, reply) => sweeps.extend([(sweep, reply)]),
        }
    }
    let batch = AssertUnwindSafe(batch::run(pool, &writes.0, &sweeps.0)).catch_unwind();
    let result = match tokio::time::timeout(BATCH_TIMEOUT, batch).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(Error::unavailable("a transaction panicked")),
        Err(_) => Err(Error::unavailable("a transaction timed out")),
    };
    match result {
        Ok(Committed { answers, dues, moved }) => {
            moved.into_iter().for_each(|(agent, due_at)| _ = hints.send(Hint { agent, due_at }));
            writes.1.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer));
            sweeps.1.into_iter().zip(dues).for_each(|(reply, due)| _ = reply.send(Ok(due)));
        }
        Err(error) => {
            writes.1.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            sweeps.1.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
        }
    }
}
