//! Postgres and Redis, on real servers. `scripts/test-fleet` installs them and runs these tests, and the faults
//! in `tests/kill`.

#![cfg(all(unix, feature = "postgres"))]
#![allow(clippy::unwrap_used, clippy::expect_used)]

#[cfg(feature = "artifacts")]
mod artifacts;
mod opening;
mod pools;
mod redis;
mod servers;
mod sharing;
mod tables;
mod tls;

use std::sync::LazyLock;
use std::time::Duration;

use servers::Postgres;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};
use wakeloop::action::Cap;
use wakeloop::store::{Batch, Database};
use wakeloop::testing::suite::{Process, World};
use wakeloop::testing::{ManualClock, ScriptedModel};
use wakeloop::{Action, Goal, Kernel, Limits, Outcome, Signal};

/// For the tests that leave their server alone.
static POSTGRES: LazyLock<Postgres> = LazyLock::new(|| Postgres::start("-c max_connections=500"));

mod on_postgres {
    wakeloop::store_suite!(
        #[ignore = "needs Postgres: run scripts/test-fleet"]
        async |clock| {
            let url = crate::POSTGRES.database().await;
            wakeloop::store::Database::postgres(&url).await.unwrap().with_clock(clock)
        }
    );
}

/// Fails a test that hangs.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future).await.expect("it should not take a minute")
}

async fn execute(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
}

/// The first column of a query, which must be text.
async fn column(url: &str, sql: &str) -> Vec<String> {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap()
}

/// A process of an agent with one goal, on a manual clock.
async fn process(database: Database) -> (Process, ManualClock) {
    let clock = ManualClock::new();
    let world = World::new(database.with_clock(clock.clone()), clock.clone());
    (
        world
            .process(|b| b.goal(Goal::new("Watch", "Go.")).limits(Limits::default().signal_burst(100)))
            .await,
        clock,
    )
}

/// Runs a wake that writes to every table. `news` must differ from that of the entity's earlier ones.
async fn full_wake(process: &Process, entity: &str, news: &str) {
    let wake = async {
        process.start(entity).await.unwrap();
        process.wake_with(entity, Signal::new("hook", news).id(news)).await.unwrap();
        let turn = process.turn().await;
        turn.act(Action::new("post", news).cap(Cap::per("1m", 10).per_subject()), "sent").await.unwrap();
        turn.note("Watch", news);
        let mut batch = Batch::default();
        batch.put(news, serde_json::json!(news));
        turn.context().shelf().unwrap().write(batch).await.unwrap();
        let kernel = Kernel::builder(ScriptedModel::default().say("Fine.").clone()).build().unwrap();
        assert_eq!(kernel.run_in(&turn, news).await.unwrap().answer(), Ok("Fine."));
        assert_eq!(process.succeed(turn).await.outcome, Outcome::Succeeded);
    };
    soon(wake).await;
}
