//! The worker's loop.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use futures_util::stream::{BoxStream, Fuse};
use futures_util::{FutureExt as _, StreamExt as _};
use tokio::task::{self, JoinError, JoinSet};

use super::{Scheduler, Worker};
use crate::domain::Error;
use crate::domain::clock::{Moment, Timestamp};
use crate::domain::step::{ReleaseIfHeld, RenewIfHeld};
use crate::domain::wake::{Claim, Interrupted, Lease};
use crate::store::{POLL, Scope};

/// How long to leave an entity that is due but locked by another transaction. That ends in real time, whatever
/// the store's clock says.
const CONTENDED: Duration = Duration::from_millis(5);
/// A smaller step back of the clock is not worth going through every entity for.
const SET_BACK: Duration = Duration::from_mins(30);
/// How long a wake may wait for an agent that runs elsewhere before that is reported.
const STARVED: Duration = Duration::from_mins(1);
/// Few enough that one claim does not keep the store from the wakes that are underway.
const MAX_CLAIMS: usize = 256;

pub(super) struct Sweeper {
    scheduler: Scheduler,
    worker: Worker,
    tasks: JoinSet<()>,
    leases: BTreeMap<task::Id, Lease>,
    hints: Fuse<BoxStream<'static, Timestamp>>,
    poll: BoxFuture<'static, ()>,
    /// The earliest time at which an entity is known to be due.
    next_due: Option<Timestamp>,
    /// Whether the last claim found only entities that were locked.
    contended: bool,
    /// Whether the store is out, and that has been reported.
    troubled: bool,
    /// The same, for an agent that can take no wake.
    starved: bool,
    began: Timestamp,
    /// If set, it ends once nothing is left that was due by then.
    last: Option<Timestamp>,
}

impl Sweeper {
    pub(super) fn new(scheduler: Scheduler, worker: Worker, last: Option<Timestamp>) -> Self {
        let scope = &scheduler.scope;
        let (hints, poll, next_due) =
            (scope.store().hints(scope.agent()).fuse(), scope.clock().sleep(POLL), Some(Timestamp::MIN));
        Self {
            began: scope.now(),
            starved: false,
            scheduler,
            worker,
            tasks: JoinSet::new(),
            leases: BTreeMap::new(),
            hints,
            poll,
            next_due,
            contended: false,
            troubled: false,
            last,
        }
    }

    pub(super) async fn run(mut self) {
        let _done = self.worker.done.clone().drop_guard();
        let scope = self.scheduler.scope.clone();
        let mut last_turn = scope.now();
        while !self.worker.drain.is_cancelled() && self.has_more() {
            while let Some(ended) = self.tasks.try_join_next_with_id() {
                self.forget(ended);
            }
            let now = scope.now();
            if last_turn.past(now) > SET_BACK {
                let scope = scope.clone();
                tokio::spawn(async move {
                    if let Err(error) = scope.realign().await {
                        scope.trouble(
                            None,
                            format_args!(
                                "the clock was set back, and some wakes may be late by as much: {error}"
                            ),
                        );
                    }
                });
            }
            if now.past(std::mem::replace(&mut last_turn, now)) > 2 * POLL {
                // The machine slept, or its clock jumped. Our own leases must not look like a dead worker's.
                let renewals =
                    self.leases.values().map(|lease| scope.apply(&lease.entity, RenewIfHeld(lease.clone())));
                join_all(renewals.collect::<Vec<_>>()).await;
            }
            let room = self.capacity(now).saturating_sub(self.tasks.len());
            match self.next_due.filter(|_| room > 0) {
                Some(due_at) if due_at <= now && !self.contended => {
                    self.claim(&scope, now, room.min(MAX_CLAIMS)).await;
                }
                due_at => self.wait(&scope, due_at, room > 0).await,
            }
        }
        while self.tasks.join_next().await.is_some() {}
    }

    /// An agent that can take no wake must not fall behind in silence.
    fn capacity(&mut self, now: Timestamp) -> usize {
        let capacity = self.scheduler.capacity.as_mut().map_or(usize::MAX, |it| *it.borrow_and_update());
        let starved =
            capacity == 0 && self.next_due.is_some_and(|due_at| now.past(due_at.max(self.began)) > STARVED);
        if starved && !self.starved {
            self.scheduler.scope.trouble(None, "wakes are due, and the agent has no worker to run them");
        }
        self.starved = starved || (self.starved && capacity == 0);
        capacity.min(self.scheduler.concurrency)
    }

    fn has_more(&self) -> bool {
        self.last.is_none_or(|last| self.next_due.is_some_and(|due_at| due_at <= last))
    }

    async fn claim(&mut self, scope: &Scope, now: Timestamp, limit: usize) {
        // This claim answers every hint that has come so far.
        _ = (&mut self.hints).take(MAX_CLAIMS).count().now_or_never();
        let claimed =
            scope.store().claim_due(scope.agent(), scope.policy(), self.last.unwrap_or(now), limit).await;
        let Some(due) = self.unless_out(scope, claimed) else { return };
        self.contended =
            due.claims.is_empty() && due.damaged.is_empty() && due.next.is_some_and(|next| next <= now);
        self.next_due = due.next;
        due.damaged.iter().for_each(|error| scope.trouble(None, error));
        due.claims.into_iter().for_each(|claim| self.launch(claim));
    }

    fn launch(&mut self, claim: Claim) {
        let (Scheduler { scope, work, .. }, hand_back) =
            (self.scheduler.clone(), self.worker.hand_back.clone());
        let lease = claim.lease.clone();
        let task = self.tasks.spawn(async move {
            let lease = claim.lease.clone();
            // The wake reports its own end, and if this fails too, the lease runs out.
            if hand_back.run_until_cancelled(scope.see_through(claim, |claim| work(claim))).await.is_none() {
                let (entity, how, bills) =
                    (lease.entity.clone(), Interrupted::HandedBack, Default::default());
                _ = scope.apply(&entity, ReleaseIfHeld { lease, how, bills }).await;
            }
        });
        self.leases.insert(task.id(), lease);
    }

    fn forget(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        self.leases.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
    }

    async fn wait(&mut self, scope: &Scope, due_at: Option<Timestamp>, has_room: bool) {
        let due = match std::mem::take(&mut self.contended) {
            true => Some(tokio::time::sleep(CONTENDED).boxed()),
            false => due_at.map(|due_at| scope.clock().sleep_until(due_at)),
        };
        let mut capacity = self.scheduler.capacity.clone();
        let capacity = capacity.as_mut();
        tokio::select! {
            biased;
            () = self.worker.drain.cancelled() => {}
            Some(()) = async { due?.await; Some(()) } => {}
            () = &mut self.poll => {
                self.poll = scope.clock().sleep(POLL);
                self.look(scope).await;
            }
            Some(ended) = self.tasks.join_next_with_id() => self.forget(ended),
            Some(()) = async { capacity?.changed().await.ok() } => {}
            Some(due_at) = self.hints.next(), if has_room => {
                self.next_due = Some(self.next_due.map_or(due_at, |next| next.min(due_at)));
            }
        }
    }

    async fn look(&mut self, scope: &Scope) {
        let next = scope.store().next_due(scope.agent()).await;
        self.next_due = self.unless_out(scope, next).flatten();
    }

    /// After a failure nothing is known to be due, so the next poll is the retry.
    fn unless_out<T>(&mut self, scope: &Scope, result: Result<T, Error>) -> Option<T> {
        let was_troubled = std::mem::replace(&mut self.troubled, result.is_err());
        if let Err(error) = &result {
            self.next_due = None;
            self.last.inspect(|_| _ = self.worker.failure.set(error.clone()));
            if !was_troubled {
                scope.trouble(None, format_args!("cannot look for due wakes, and will keep trying: {error}"));
            }
        }
        result.ok()
    }
}
