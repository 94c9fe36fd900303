//! Readings that do not come from the library.

use std::time::Duration;

use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use crate::servers::program;

/// Transactions a second, each of one single-row insert.
pub(crate) async fn pgbench(url: &str, clients: u32) -> f64 {
    let table = "CREATE TABLE baseline (id bigserial PRIMARY KEY, note text)";
    sqlx::raw_sql(table).execute(&mut PgConnection::connect(url).await.unwrap()).await.unwrap();
    let script = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&script, "INSERT INTO baseline (note) VALUES ('one row');").unwrap();
    let mut command = tokio::process::Command::new(program("pgbench"));
    command.args(["-n", "-T", "8", "-j", "2", "-c", &clients.to_string(), "-f"]).arg(script.path()).arg(url);
    let output = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    let rate = output.lines().find_map(|line| line.strip_prefix("tps = ")?.split(' ').next()?.parse().ok());
    rate.expect("pgbench should report its rate")
}

pub(crate) async fn number(url: &str, query: &str) -> i64 {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT ({query})::bigint")));
    query.fetch_one(&mut PgConnection::connect(url).await.unwrap()).await.unwrap()
}

/// How many transactions have written or locked a row, in the whole cluster.
pub(crate) async fn writing_transactions(url: &str) -> i64 {
    number(url, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text").await
}

pub(crate) fn resident_megabytes() -> f64 {
    let ps =
        std::process::Command::new("ps").args(["-o", "rss=", "-p", &std::process::id().to_string()]).output();
    String::from_utf8(ps.unwrap().stdout).unwrap().trim().parse::<f64>().unwrap() * 1_024.0 / 1e6
}

/// In milliseconds.
pub(crate) fn quantile(times: &mut [Duration], share: f64) -> f64 {
    times.sort();
    times[(times.len() as f64 * share) as usize].as_secs_f64() * 1e3
}
