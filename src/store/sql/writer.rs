//! Group commit. While one transaction is being written, the next one's callers gather, so a busy store
//! shares its commits and an idle one adds no wait.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt as _;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::batch::{self, Committed, Sweep, Write};
use super::{Core, bounded};
use crate::domain::Error;
use crate::domain::step::Answer;
use crate::store::Due;

const MAX_BATCH: usize = 1_024;

type Reply<T> = oneshot::Sender<Result<T, Error>>;

enum Job {
    Write(Write, Reply<Answer>),
    Sweep(Sweep, Reply<Due>),
}

/// The way to the writing tasks, which end with the last clone of this.
#[derive(Clone)]
pub(super) struct Writer {
    jobs: mpsc::Sender<Job>,
}

impl Writer {
    pub(super) fn spawn(core: &Arc<Core>) -> Self {
        let (jobs, queue) = mpsc::channel(4 * MAX_BATCH);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..core.backend.lanes() {
            let (core, queue, mut jobs) = (core.clone(), queue.clone(), Vec::new());
            tokio::spawn(async move {
                while queue.lock().await.recv_many(&mut jobs, MAX_BATCH).await > 0 {
                    commit(&core, std::mem::take(&mut jobs)).await;
                }
            });
        }
        Self { jobs }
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

async fn commit(Core { backend, hints, relay }: &Core, jobs: Vec<Job>) {
    let (mut writes, mut sweeps) = ((Vec::new(), Vec::new()), (Vec::new(), Vec::new()));
    for job in jobs {
        match job {
            Job::Write(write, reply) => writes.extend([(write, reply)]),
            Job::Sweep(sweep, reply) => sweeps.extend([(sweep, reply)]),
        }
    }
    let batch = AssertUnwindSafe(async {
        loop {
            match batch::run(&**backend, &writes.0, &sweeps.0, relay.get().is_none()).await {
                Err(error) if backend.gave_way(&error) => {}
                result => return result,
            }
        }
    });
    let batch = batch
        .catch_unwind()
        .map(|ended| ended.unwrap_or_else(|_| Err(Error::unavailable("a transaction panicked"))));
    match bounded(batch).await {
        Ok(Committed { answers, dues, moved, soon }) => {
            moved.iter().for_each(|(agent, due_at)| hints.announce(agent, *due_at));
            if let Some(relay) = relay.get() {
                soon.iter().for_each(|(agent, due_at)| relay.send(agent, *due_at));
                // One hint reaches one worker, so a worker that had no room for all passes the word on.
                for (sweep, due) in
                    sweeps.0.iter().zip(&dues).filter(|(sweep, due)| due.claims.len() == sweep.limit)
                {
                    due.next
                        .filter(|next| *next <= sweep.due_by)
                        .inspect(|next| relay.send(&sweep.caller.agent, *next));
                }
            }
            writes.1.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer));
            sweeps.1.into_iter().zip(dues).for_each(|(reply, due)| _ = reply.send(Ok(due)));
        }
        Err(error) => {
            writes.1.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
            sweeps.1.into_iter().for_each(|reply| _ = reply.send(Err(error.clone())));
        }
    }
}
