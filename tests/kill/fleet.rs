//! Three workers on servers of their own, for a fault to strike.

use std::time::{Duration, Instant};

use sqlx::{Connection as _, PgConnection};
use tokio::time::sleep;
use wakeloop::store::Scope;

use crate::audit::Audit;
use crate::location::Location;
use crate::process::{Life, Process};
use crate::receiver::Receiver;
use crate::servers::{Postgres, program};
use crate::worker::{Accepted, Attempt, Note, Orders, Place, send_signal};
use crate::{PATIENCE, start_entities, stragglers};

pub(crate) const WORKERS: usize = 3;

pub(crate) struct Fleet {
    pub(crate) workers: Vec<Process>,
    /// The workers that have ended.
    pub(crate) lives: Vec<Life>,
    /// For each new worker.
    pub(crate) orders: Orders,
    pub(crate) scope: Scope,
    pub(crate) url: String,
    pub(crate) postgres: Postgres,
    receiver: Receiver,
    sent: Vec<Accepted>,
    rng: fastrand::Rng,
}

impl Fleet {
    /// Entities that are started, and no worker yet.
    pub(crate) async fn on(postgres: Postgres, redis: Option<String>) -> Self {
        let (url, receiver) = (postgres.database().await, Receiver::start().await);
        let store = Location::Postgres { url: url.clone(), redis };
        let (scope, orders) = (start_entities(&store).await, Orders::new(store, receiver.address, 1));
        let (workers, lives, sent) = Default::default();
        Self {
            workers,
            lives,
            orders,
            scope,
            url,
            postgres,
            receiver,
            sent,
            rng: fastrand::Rng::with_seed(1),
        }
    }

    /// A fleet at work on Postgres alone.
    pub(crate) async fn working(set_up: impl FnOnce(&mut Orders)) -> Self {
        let mut this = Self::on(Postgres::start(""), None).await;
        set_up(&mut this.orders);
        this.fill().await;
        this
    }

    /// Starts workers until there are three, and waits for each to run a wake.
    pub(crate) async fn fill(&mut self) {
        self.workers.resize_with(WORKERS, || Process::start(&self.orders));
        self.each_works().await;
        self.send_signals().await;
    }

    /// Gives a fault something to lose.
    pub(crate) async fn send_signals(&mut self) {
        for _ in 0..10 {
            self.sent.push(send_signal(&self.scope, &mut self.rng).await.unwrap());
        }
    }

    async fn each_works(&self) {
        for worker in &self.workers {
            worker.until_new("a wake", |note| matches!(note, Note::Entered(Place::Wake(_), _))).await;
        }
    }

    /// Freezes the first worker at a moment that `suits`, and returns the attempts that it is in.
    pub(crate) async fn freeze(&self, suits: impl AsyncFn(&Life) -> bool) -> Vec<Attempt> {
        let (worker, began) = (&self.workers[0], Instant::now());
        loop {
            worker.until_new("an effect", |note| matches!(note, Note::Entered(Place::Effect, _))).await;
            sleep(Duration::from_micros(fastrand::u64(..8_000))).await;
            worker.signal("STOP").await;
            // Its last notes, and its last statement, are still on their way.
            sleep(Duration::from_millis(200)).await;
            let life = worker.so_far();
            if suits(&life).await {
                return life.unfinished();
            }
            worker.signal("CONT").await;
            assert!(began.elapsed() < PATIENCE, "the moment for the fault never came");
        }
    }

    /// Whether the first worker sits in a transaction that keeps others from an entity's row.
    pub(crate) async fn holds_row_locks(&self) -> bool {
        let sql =
            "SELECT count(*) > 0 FROM pg_stat_activity JOIN wakeloop_entities AS e ON e.xmax = backend_xid
                   WHERE application_name = $1 AND state = 'idle in transaction'";
        let mut connection = PgConnection::connect(&self.url).await.unwrap();
        let query = sqlx::query_scalar(sql).bind(self.workers[0].id().to_string());
        query.fetch_one(&mut connection).await.unwrap()
    }

    pub(crate) async fn assert_loops_go_on(&self) {
        assert_eq!(stragglers(&self.scope).await, [""; 0], "these loops are dead");
    }

    /// Asserts that each of these wakes was finished by a later attempt.
    pub(crate) async fn assert_taken_over(&self, attempts: &[Attempt]) {
        assert!(!attempts.is_empty(), "the fault hit no wake");
        for attempt in attempts {
            let record = self.scope.wake_record(&attempt.entity, attempt.wake).await.unwrap().unwrap();
            assert!(record.attempts > attempt.number, "{attempt:?} was committed");
        }
    }

    /// Asserts that every loop and every worker goes on with no call, shuts the workers down, and audits all.
    pub(crate) async fn audit(&mut self) {
        self.assert_loops_go_on().await;
        self.each_works().await;
        for worker in std::mem::take(&mut self.workers) {
            self.lives.push(worker.shut_down().await);
        }
        let deliveries = self.receiver.deliveries();
        assert!(!deliveries.is_empty());
        Audit::of(&self.scope, &self.lives, &self.sent, &deliveries, Vec::new()).await.assert_no_fault();
    }

    /// The same, for a fault that must interrupt no wake.
    pub(crate) async fn audit_as_undisturbed(&mut self) {
        self.audit().await;
        let again = self.lives.iter().flat_map(Life::runs).find(|run| run.attempt.number > 1);
        assert!(again.is_none(), "a wake was interrupted: {again:?}");
        assert_eq!(self.scope.unknown_actions(None, 1).await.unwrap(), []);
    }
}

/// The variables that set a process's time of day ahead. `faketime` itself would stand between us and it.
pub(crate) fn clock_ahead_by(hours: i64) -> Vec<(&'static str, String)> {
    if hours == 0 {
        return Vec::new();
    }
    let mut faketime = std::process::Command::new(program("faketime"));
    let library = faketime.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().unwrap().stdout;
    vec![
        ("LD_PRELOAD", String::from_utf8(library).unwrap().trim().into()),
        ("FAKETIME", format!("{hours:+}h")),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
    ]
}
