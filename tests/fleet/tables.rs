//! What is in the tables, and how much of it a wake reads.

use std::collections::BTreeMap;

use serde_json::json;
use sqlx::PgPool;
use sqlx::postgres::PgPoolOptions;
use wakeloop::Action;
use wakeloop::store::Database;

use crate::servers::Postgres;
use crate::{POSTGRES, column, full_wake, process, soon};

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn export_and_forget_cover_every_table() {
    let url = POSTGRES.database().await;
    let (process, _) = process(Database::postgres(&url).await.unwrap()).await;
    let rows = async || {
        let tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'";
        let mut rows = BTreeMap::new();
        for table in column(&url, tables).await.into_iter().filter(|table| table != "wakeloop_formats") {
            let its_rows = column(&url, &format!("SELECT t::text FROM {table} AS t ORDER BY 1")).await;
            rows.insert(table.replace("wakeloop_", ""), its_rows);
        }
        rows
    };
    full_wake(&process, "neighbour", "news").await;
    let before = rows().await;
    for news in ["first", "second"] {
        full_wake(&process, "e", news).await;
    }

    let mut export = json!(process.export("e").await.unwrap());
    export["entities"] = json!([export["entity"]]);
    for (table, rows) in rows().await {
        let added = rows.len() - before[&table].len();
        assert!(added > 0, "the wakes wrote nothing to {table}");
        assert_eq!(export[&table].as_array().map(Vec::len), Some(added), "{table}");
    }
    assert!(process.forget("e").await.unwrap());
    assert_eq!(rows().await, before);
}

/// A long history for the one entity, which no step asks for, and other entities that are not due.
const BALLAST: &str = "
    WITH old AS (SELECT serial, n FROM wakeloop_entities, generate_series(1, 100000) AS n WHERE id = 'e'),
    a AS (INSERT INTO wakeloop_goals (entity, key, doc) SELECT serial, n, '' FROM old),
    b AS (INSERT INTO wakeloop_signals (entity, number, identity, doc) SELECT serial, -n, n, '' FROM old),
    c AS (INSERT INTO wakeloop_actions (entity, number, holds, doc) SELECT serial, -n, n, '' FROM old),
    d AS (INSERT INTO wakeloop_wakes (entity, number, doc) SELECT serial, -n, '' FROM old),
    e AS (INSERT INTO wakeloop_tallies (entity, key, expires_at, doc) SELECT -n, n, 0, '' FROM old),
    f AS (INSERT INTO wakeloop_journal (entity, number, doc) SELECT serial, -n, '' FROM old),
    g AS (INSERT INTO wakeloop_documents (entity, key, doc) SELECT serial, n, '' FROM old)
    INSERT INTO wakeloop_entities (agent, id, due_at, doc) SELECT 'agent', 'z' || n, 4e15, '' FROM old";

/// For each table, the rows and the blocks that were read since the last call. It takes Postgres 15.
async fn reads(pool: &PgPool) -> Vec<(String, i64, i64)> {
    let sql = "SELECT relname::text, seq_tup_read + idx_tup_fetch,
                      heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit
               FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relname) ORDER BY 1";
    sqlx::raw_sql("SELECT pg_stat_force_next_flush()").execute(pool).await.unwrap();
    let reads = sqlx::query_as(sql).fetch_all(pool).await.unwrap();
    sqlx::raw_sql("SELECT pg_stat_reset()").execute(pool).await.unwrap();
    reads
}

#[tokio::test]
#[ignore = "needs Postgres: run scripts/test-fleet"]
async fn a_wake_reads_no_history_whatever_the_statistics_say() {
    // One connection and no vacuum, so that all the reads are ours and can be flushed.
    let postgres = Postgres::start("-c autovacuum=off");
    let pool = PgPoolOptions::new().max_connections(1).connect(&postgres.database().await).await.unwrap();
    let (process, clock) = process(Database::postgres_pool(pool.clone()).await.unwrap()).await;
    process.start("e").await.unwrap();
    process.wake("e").await.unwrap();
    let turn = soon(process.turn()).await;
    turn.perform(Action::new("send", 1), async |_| Err::<(), _>("lost".into())).await.unwrap_err();
    soon(process.succeed(turn)).await;

    let stages = [
        ("new", "SELECT"),
        ("tiny", "ANALYZE"),
        ("grown, with the plans of a tiny store", BALLAST),
        ("grown, with the statistics of a tiny store", "DISCARD PLANS"),
        ("skewed", "ANALYZE"),
    ];
    for (stage, sql) in stages {
        sqlx::raw_sql(sql).execute(&pool).await.unwrap();
        // The last wake's tally expires, so that this one deletes a row too.
        clock.advance("2m");
        reads(&pool).await;
        full_wake(&process, "e", stage).await;
        process.entities(None, 1).await.unwrap();
        process.approvals(None, 10).await.unwrap();
        assert_eq!(process.unknown_actions(None, 10).await.unwrap().len(), 1);
        process.parked_signals("e").await.unwrap();
        process.actions("e", 1).await.unwrap();
        assert!(!process.journal("e", 2).await.unwrap().is_empty());
        process.start("passing").await.unwrap();
        process.forget("passing").await.unwrap();

        // Any index over the ballast has 380 blocks or more, and a filter inside one counts no rows.
        let reads = reads(&pool).await;
        assert!(reads.iter().any(|(_, rows, _)| *rows > 0), "nothing was counted");
        assert!(reads.iter().all(|(_, rows, blocks)| *rows < 200 && *blocks < 380), "{stage}: {reads:?}");
    }
}
