//! What is particular to SQLite: connections, locking, and how rows get into a statement.

use std::io::Write as _;
use std::path::Path;
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteRow};
use sqlx::{AssertSqlSafe, ConnectOptions as _, FromRow, Sqlite, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::Mutex;

use super::rows::{Cell, Rows};
use crate::domain::Error;

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);
const READERS: u32 = 4;

pub(super) const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/sqlite/0001_loop.sql")];

pub(super) struct Pool {
    /// One connection of its own, where we have the choice, so that its page cache stays warm.
    writer: SqlitePool,
    readers: SqlitePool,
    /// A database in memory lives as long as one connection to it, and a pool may close all of its own.
    _anchor: Option<Mutex<SqliteConnection>>,
}

impl Pool {
    pub(super) async fn file(path: &Path) -> Result<Self, Error> {
        let failed = |cause: String| Error::Open { location: format!("{path:?}"), cause };
        // SQLite would take an empty path, or ":memory:", as a database that does not outlive the process.
        let path = std::path::absolute(path).map_err(|error| failed(error.to_string()))?;
        let options =
            SqliteConnectOptions::new().filename(path).create_if_missing(true).busy_timeout(BUSY_TIMEOUT);
        // A checkpoint every 40 MB rather than every 4 writes each hot page fewer times.
        let writing = options.clone().pragma("cache_size", "-16000").pragma("wal_autocheckpoint", "10000");
        let writer = pool(1, writing.pragma("fullfsync", "ON").pragma("secure_delete", "FAST"));
        enter_wal(&writer).await.map_err(|error| failed(error.to_string()))?;
        Ok(Self { writer, readers: pool(READERS, options), _anchor: None })
    }

    pub(super) async fn memory() -> Result<Self, Error> {
        let options: SqliteConnectOptions = "sqlite::memory:".parse().map_err(Error::unavailable)?;
        let anchor = options.connect().await.map_err(Error::unavailable)?;
        Ok(Self { _anchor: Some(Mutex::new(anchor)), ..Self::shared(pool(1, options)) })
    }

    pub(super) fn shared(pool: SqlitePool) -> Self {
        Self { writer: pool.clone(), readers: pool, _anchor: None }
    }

    pub(super) fn location(&self) -> String {
        format!("{:?}", self.writer.connect_options().get_filename())
    }

    /// Begins a transaction that holds the write lock, which is the lock on every row.
    pub(super) async fn write(&self) -> Result<Conn, Error> {
        let begun = self.writer.begin_with("PRAGMA synchronous = FULL; BEGIN IMMEDIATE").await;
        begun.map(Conn::Transaction).map_err(Error::unavailable)
    }

    /// A connection for one statement.
    pub(super) async fn read(&self) -> Result<Conn, Error> {
        self.readers.acquire().await.map(Conn::Plain).map_err(Error::unavailable)
    }

    /// A connection whose statements all see the same moment.
    pub(super) async fn snapshot(&self) -> Result<Conn, Error> {
        self.readers.begin().await.map(Conn::Transaction).map_err(Error::unavailable)
    }
}

fn pool(connections: u32, options: SqliteConnectOptions) -> SqlitePool {
    let pool = SqlitePoolOptions::new().max_connections(connections).test_before_acquire(false);
    pool.idle_timeout(None).max_lifetime(None).connect_lazy_with(options.disable_statement_logging())
}

/// SQLite's busy timeout does not cover this switch, so processes that boot together must take turns.
async fn enter_wal(pool: &SqlitePool) -> Result<(), sqlx::Error> {
    const SQLITE_BUSY: u32 = 5;
    let give_up_at = tokio::time::Instant::now() + BUSY_TIMEOUT;
    loop {
        let Err(error) = sqlx::query("PRAGMA journal_mode = WAL").execute(pool).await else { return Ok(()) };
        let code = error.as_database_error().and_then(|error| error.code()?.parse::<u32>().ok());
        if code.is_none_or(|code| code & 0xff != SQLITE_BUSY) || tokio::time::Instant::now() > give_up_at {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// What a query can be read into.
pub(super) trait Row: for<'r> FromRow<'r, SqliteRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, SqliteRow> + Send + Unpin> Row for T {}

pub(super) enum Conn {
    Transaction(Transaction<'static, Sqlite>),
    Plain(PoolConnection<Sqlite>),
}

impl Conn {
    fn raw(&mut self) -> &mut SqliteConnection {
        match self {
            Self::Transaction(transaction) => transaction,
            Self::Plain(connection) => connection,
        }
    }

    /// Runs a statement with `$N` arguments. `{lock}` and `{skip_locked}` stand for its row locks, and
    /// `{by name}` for the index to use, since statistics from when a table was small would lead to scans.
    pub(super) async fn fetch<T: Row>(&mut self, sql: &str, args: Vec<Cell>) -> Result<Vec<T>, Error> {
        // Only our own constants are ever spliced in. Every value is bound.
        let sql = sql.replace("{lock}", "").replace("{skip_locked}", "");
        let mut query =
            sqlx::query_as(AssertSqlSafe(sql.replace("{by ", "INDEXED BY wakeloop_").replace('}', "")));
        for arg in args {
            query = match arg {
                Cell::Int(value) => query.bind(value),
                Cell::Text(value) | Cell::Json(value) => query.bind(value),
            };
        }
        query.fetch_all(self.raw()).await.map_err(Error::unavailable)
    }

    /// Runs a statement that reads from `{rows}`, unless there are none.
    pub(super) async fn fetch_for<T: Row>(&mut self, sql: &str, rows: Rows) -> Result<Vec<T>, Error> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let columns = rows.columns.iter().enumerate().map(|(at, name)| format!("value ->> {at} AS {name}"));
        let table = format!("(SELECT {} FROM json_each($1)) AS r", columns.collect::<Vec<_>>().join(", "));
        let json = json_array(&rows).map_err(Error::unavailable)?;
        self.fetch(&sql.replace("{rows}", &table), vec![Cell::Text(Some(json))]).await
    }

    pub(super) async fn execute_for(&mut self, sql: &str, rows: Rows) -> Result<(), Error> {
        self.fetch_for::<()>(sql, rows).await.map(drop)
    }

    pub(super) async fn execute_script(&mut self, sql: &'static str) -> Result<(), Error> {
        sqlx::raw_sql(sql).execute(self.raw()).await.map(drop).map_err(Error::unavailable)
    }

    pub(super) async fn commit(self) -> Result<(), Error> {
        match self {
            Self::Transaction(transaction) => transaction.commit().await.map_err(Error::unavailable),
            Self::Plain(_) => Ok(()),
        }
    }
}

/// The rows as an array of arrays. A document goes in as it is, which spares escaping it.
fn json_array(rows: &Rows) -> std::io::Result<String> {
    let mut json = Vec::new();
    for (at, cell) in rows.cells.iter().enumerate() {
        json.write_all(if at == 0 {
            b"[["
        } else if at % rows.columns.len() == 0 {
            b"],["
        } else {
            b","
        })?;
        match cell {
            Cell::Json(Some(document)) => json.write_all(document.as_bytes())?,
            Cell::Text(text) | Cell::Json(text) => serde_json::to_writer(&mut json, text)?,
            Cell::Int(number) => serde_json::to_writer(&mut json, number)?,
        }
    }
    json.write_all(b"]]")?;
    String::from_utf8(json).map_err(std::io::Error::other)
}
