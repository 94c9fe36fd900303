//! Several callers on one database: hearing of each other, and keeping out of each other's way.

use std::time::Duration;

use futures_util::future::join_all;
use sqlx::{Connection as _, PgConnection};
use wakeloop::goal::{Change, Edit};
use wakeloop::store::{Database, Scope};
use wakeloop::testing::ManualClock;
use wakeloop::testing::suite::World;
use wakeloop::{Action, Error, Goal, Outcome, Policy};

use crate::{POSTGRES, column, execute, full_wake, process, soon};

/// Waits for a query to find a row, and returns it.
async fn first_row(url: &str, sql: &str) -> String {
    let found = async {
        loop {
            match column(url, sql).await.pop() {
                Some(row) => return row,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    soon(found).await
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_wake_from_a_control_only_process_is_heard_with_no_poll_even_after_a_lost_connection() {
    // The clock never moves, so no poll is ever due.
    let (url, clock) = (POSTGRES.database().await, ManualClock::new());
    let world = async |name: &str| {
        let database = Database::postgres(&format!("{url}?application_name={name}")).await.unwrap();
        World::new(database.with_clock(clock.clone()), clock.clone())
    };
    let control = world("control").await.process(|b| b.control_only()).await;
    control.start_many(["first", "second", "third"]).await.unwrap();
    let listener = async |other_than: &str| {
        let sql = format!(
            "SELECT pid::text FROM pg_stat_activity WHERE datname = current_database() AND pid <> {other_than}
             AND application_name = 'worker' AND query LIKE '%LISTEN \"wakeloop\"%' AND state = 'idle'"
        );
        first_row(&url, &sql).await
    };

    // A worker looks once as it starts. Its wakes are left open, since a commit would make it look again.
    let worker = world("worker").await.process(|b| b).await;
    control.wake("first").await.unwrap();
    worker.resume().await.unwrap();
    assert_eq!(*soon(worker.turn()).await.entity(), "first");

    let lost = listener("0").await;
    control.wake("second").await.unwrap();
    assert_eq!(*soon(worker.turn()).await.entity(), "second");

    execute(&url, &format!("SELECT pg_terminate_backend({lost})")).await;
    listener(&lost).await;
    control.wake("third").await.unwrap();
    assert_eq!(*soon(worker.turn()).await.entity(), "third");
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_due_entity_that_was_locked_is_claimed_once_it_is_free_though_the_clock_stands_still() {
    let (url, clock) = (POSTGRES.database().await, ManualClock::new());
    let world = World::new(Database::postgres(&url).await.unwrap().with_clock(clock.clone()), clock);
    let control = world.process(|b| b.control_only()).await;
    control.start_many(["locked", "free"]).await.unwrap();
    control.wake("locked").await.unwrap();
    let mut other = PgConnection::connect(&url).await.unwrap();
    let lock = "BEGIN; SELECT 1 FROM wakeloop_entities WHERE id = 'locked' FOR UPDATE";
    sqlx::raw_sql(lock).execute(&mut other).await.unwrap();

    let worker = world.process(|b| b).await;
    worker.wake("free").await.unwrap();
    let turn = soon(worker.turn()).await;
    assert_eq!(*turn.entity(), "free");
    // Long enough for a claim that finds nothing but the locked one.
    sqlx::raw_sql("SELECT pg_sleep(0.3); ROLLBACK").execute(&mut other).await.unwrap();
    assert_eq!(*soon(worker.turn()).await.entity(), "locked");
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_nul_in_a_goal_key_harms_no_other_write() {
    const KEY: &str = "Wat\0ch";
    let (process, _) = process(Database::postgres(&POSTGRES.database().await).await.unwrap()).await;
    process.start("e").await.unwrap();
    process.wake("e").await.unwrap();
    let turn = soon(process.turn()).await;

    // On this one thread, calls that are joined share a transaction.
    let (edited, _, neighbour) = tokio::join!(
        process.update_goal("e", KEY, Edit::default().scratchpad("notes")),
        turn.act(Action::new("post", KEY).goal(KEY), KEY),
        process.start("neighbour"),
    );
    assert!(matches!(edited, Err(Error::UnknownGoal(_) | Error::Invalid(_))), "{edited:?}");
    neighbour.unwrap();

    turn.note(KEY, "notes");
    turn.propose(Change::Add(Goal::new("Another", "Go.").key(KEY)));
    turn.note("Watch", KEY);
    let record = soon(process.succeed(turn)).await;
    assert_eq!((record.outcome, record.warnings.len()), (Outcome::Succeeded, 2), "{:?}", record.warnings);
    let goals = process.list_goals("e").await.unwrap();
    assert_eq!(Vec::from_iter(goals.iter().map(|goal| (&*goal.key, &*goal.scratchpad))), [("Watch", KEY)]);
}

async fn scope(url: &str) -> Scope {
    Scope::new("agent", Database::postgres(url).await.unwrap(), Policy::default()).unwrap()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn processes_can_create_the_same_entities_at_once_in_any_order() {
    let url = POSTGRES.database().await;
    let scopes = join_all([&url; 4].map(|url| scope(url))).await;
    let starts = scopes.iter().zip(0..).map(async |(scope, seed)| {
        let mut ids = Vec::from_iter((0..300).map(|n| n.to_string()));
        fastrand::Rng::with_seed(seed).shuffle(&mut ids);
        for some in ids.chunks(60) {
            scope.start_many(some.to_vec()).await.unwrap();
        }
    });
    join_all(starts).await;
    let entities = scopes[0].entities(None, 1_000).await.unwrap();
    assert!(entities.len() == 300 && entities.iter().all(|entity| entity.started));
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_write_that_loses_a_deadlock_is_made_again() {
    let url = POSTGRES.database().await;
    let scope = scope(&url).await;
    scope.start("old").await.unwrap();
    // As another process's batch would, that began before "old" was there. It never gives way.
    let mut rival = PgConnection::connect(&url).await.unwrap();
    let creates = "BEGIN; SET LOCAL deadlock_timeout = '1h';
                   INSERT INTO wakeloop_entities (agent, id, doc) VALUES ('agent', 'new', '')";
    sqlx::raw_sql(creates).execute(&mut rival).await.unwrap();
    let closes_the_circle = async {
        let waiting = "SELECT query FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        first_row(&url, waiting).await;
        let locks = "SELECT FROM wakeloop_entities WHERE id = 'old' FOR UPDATE; ROLLBACK";
        sqlx::raw_sql(locks).execute(&mut rival).await.unwrap();
    };
    let (started, ()) =
        soon(async { tokio::join!(scope.start_many(["old", "new"]), closes_the_circle) }).await;
    started.unwrap();
    assert!(scope.status("new").await.unwrap().started);
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn writers_rest_outside_any_transaction_and_outlive_their_connections() {
    let url = POSTGRES.database().await;
    let (process, _) = process(Database::postgres(&url).await.unwrap()).await;
    let others = "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    for round in ["first", "second", "third"] {
        full_wake(&process, round, round).await;
        let open = format!("SELECT query {others} AND state <> 'idle'");
        soon(async { while !column(&url, &open).await.is_empty() {} }).await;
        execute(&url, &format!("SELECT pg_terminate_backend(pid, 5000) {others}")).await;
        assert_eq!(process.status(round).await.unwrap().wakes, 1);
    }
}
