//! Postgres and Redis, on real servers. `scripts/test-fleet` installs them and runs these tests.

#![cfg(all(unix, feature = "postgres"))]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod redis;
mod servers;

use std::sync::LazyLock;

use servers::Postgres;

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
