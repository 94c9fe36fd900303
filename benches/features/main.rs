//! Times each feature of the library at its usual size and at ten times that. `benches/interfaces`
//! does the same through the binary, the server and the packages.
//!
//! ```sh
//! cargo build --release --package wakeloop-cli          # some rows run the binary
//! cargo bench --workspace --bench features              # all of them
//! cargo bench --workspace --bench features -- memory    # those with one of these words in their names
//! cargo bench --workspace --bench features -- --postgres    # in place of SQLite
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agents;
mod artifact_views;
mod artifacts;
mod decisions;
mod inputs;
mod kernel;
mod loops;
mod outside;
#[path = "../../tests/fleet/servers.rs"]
mod servers;
mod stand_ins;
mod table;
mod tools;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{ConnectOptions, Executor};

use table::Table;

fn main() {
    let postgres = std::env::args().any(|it| it == "--postgres").then(|| servers::Postgres::start(""));
    let table = Table::begin(std::env::args().skip(1).filter(|name| !name.starts_with('-')), postgres);
    table.row("Baseline: a durable SQLite commit", 1, "rows", async |n, timer| {
        let file =
            SqliteConnectOptions::new().filename(timer.folder().join("rows.db")).create_if_missing(true);
        let mut database = file.pragma("journal_mode", "wal").pragma("synchronous", "full").connect().await?;
        database.execute("CREATE TABLE rows (value)").await?;
        let rows = serde_json::to_string(&vec![0; n])?;
        let insert = "INSERT INTO rows SELECT value FROM json_each(?)";
        timer
            .repeat(async || {
                Ok(sqlx::query(insert).bind(&rows).execute(&mut database).await?.rows_affected() > 0)
            })
            .await
    });
    table.row("Baseline: parsing JSON", 1_000, "records", async |n, timer| {
        let text = inputs::records(n).to_string();
        timer.repeat(async || Ok(text.parse::<serde_json::Value>()?.is_array())).await
    });

    loops::rows(&table);
    decisions::rows(&table);
    outside::rows(&table);
    tools::rows(&table);
    kernel::rows(&table);
    agents::rows(&table);
    artifacts::rows(&table);
    artifact_views::rows(&table);
}
