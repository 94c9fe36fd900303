//! What is particular to SQLite: connections, locking, and how rows get into a statement.

mod packed;

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Arguments as _, AssertSqlSafe, ConnectOptions as _, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::Mutex;

use super::backend::{Access, Backend, Conn, Connection, Lookup, Row};
use super::statement::{Cell, Piece, Rows, Statement, pieces};
use crate::domain::{BoxError, Error};

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);
const READERS: u32 = 4;
/// A table is bound this many rows at a time, or a smaller power of two, so that few texts need preparing.
const CHUNK: usize = 128;
/// The statements of a lone step go to SQLite's thread together, since the way there takes longer than they do.
const FEW_CELLS: usize = 24;

const MIGRATIONS: &[&str] = &[include_str!("../../../../migrations/sqlite/0001_loop.sql")];

pub(super) struct Sqlite {
    /// One connection of its own, where we have the choice, so that its page cache stays warm.
    writer: SqlitePool,
    readers: SqlitePool,
    /// A database in memory lives as long as one connection to it, and a pool may close all of its own.
    _anchor: Option<Mutex<SqliteConnection>>,
}

impl Sqlite {
    pub(super) async fn file(path: &Path) -> Result<Self, Error> {
        let failed = |cause: String| Error::Open { location: format!("{path:?}"), cause };
        // SQLite would take an empty path, or ":memory:", as a database that does not outlive the process.
        let path = std::path::absolute(path).map_err(|error| failed(error.to_string()))?;
        let options =
            SqliteConnectOptions::new().filename(path).create_if_missing(true).busy_timeout(BUSY_TIMEOUT);
        // A checkpoint every 40 MB rather than every 4 writes each hot page fewer times.
        let writing = options
            .clone()
            .statement_cache_capacity(400)
            .pragma("cache_size", "-16000")
            .pragma("wal_autocheckpoint", "10000");
        let writer = pool(1, writing.pragma("fullfsync", "ON").pragma("secure_delete", "ON"));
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
}

#[async_trait]
impl Backend for Sqlite {
    fn location(&self) -> String {
        format!("{:?}", self.writer.connect_options().get_filename())
    }

    fn migrations(&self) -> (&'static str, &'static [&'static str]) {
        ("CREATE TABLE IF NOT EXISTS wakeloop_formats (format BIGINT PRIMARY KEY)", MIGRATIONS)
    }

    fn lanes(&self) -> usize {
        1
    }

    async fn begin(&self, access: Access) -> Result<Box<Conn>, Error> {
        // The write lock is the lock on every row.
        const WRITE: &str = "PRAGMA synchronous = FULL; BEGIN IMMEDIATE";
        let session = match access {
            Access::Read => self.readers.acquire().await.map(Session::Plain),
            Access::Snapshot => self.readers.begin().await.map(Session::Transaction),
            Access::Write => self.writer.begin_with(WRITE).await.map(Session::Transaction),
        };
        Ok(Box::new(session.map_err(Error::unavailable)?))
    }

    /// The log still holds the old pages. A long read elsewhere can keep it from being emptied.
    async fn erase(&self) -> Result<(), Error> {
        let checkpoint = sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)");
        checkpoint.execute(&self.writer).await.map(drop).map_err(Error::unavailable)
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

enum Session {
    Transaction(Transaction<'static, sqlx::Sqlite>),
    Plain(PoolConnection<sqlx::Sqlite>),
}

impl Session {
    fn raw(&mut self) -> &mut SqliteConnection {
        match self {
            Self::Transaction(transaction) => transaction,
            Self::Plain(connection) => connection,
        }
    }
}

#[async_trait]
impl Connection for Session {
    fn lookup(&self, columns: [&str; 4], lookup: Lookup, rows: Rows) -> Statement {
        let Lookup { table, index, on, condition, top, .. } = lookup;
        let mut found =
            format!("wakeloop_{table} AS t {{by {table}_{index}}} WHERE t.{on} = r.{on} AND {condition}");
        let mut selected =
            if rows.cells.len() > rows.columns.len() { packed::select(columns) } else { columns.join(", ") };
        // There is no lateral join, and a second search by rowid can be planned as a scan.
        if let Some((order, limit)) = top {
            let first = format!("SELECT doc FROM {found} ORDER BY {order} LIMIT {limit}");
            found = format!("json_each((SELECT json_group_array(doc) FROM ({first}))) AS t");
            selected = selected.replace("t.doc", "t.value");
        }
        // CROSS JOIN tells SQLite to start from the batch and not from the table.
        Statement::over(format!("SELECT {selected} FROM {{rows}} CROSS JOIN {found}"), rows)
    }

    async fn fetch(&mut self, queries: Vec<Statement>) -> Result<Vec<Box<dyn Row>>, Error> {
        let mut statements = Vec::from_iter(queries.into_iter().flat_map(render));
        if statements.iter().map(|(_, cells)| cells.len()).sum::<usize>() <= FEW_CELLS {
            let join = |(sql, mut cells): (String, Vec<_>), (next, more): (String, Vec<_>)| {
                cells.extend(more);
                (format!("{sql}; {next}"), cells)
            };
            statements = Vec::from_iter(statements.into_iter().reduce(join));
        }
        let mut found = Vec::new();
        for (sql, cells) in statements {
            let query = sqlx::query_with(AssertSqlSafe(sql), bind(cells).map_err(Error::unavailable)?);
            let rows = query.fetch_all(self.raw()).await.map_err(Error::unavailable)?;
            rows.into_iter().for_each(|row| packed::unpack(row, &mut found));
        }
        Ok(found)
    }

    async fn write(&mut self, statements: Vec<Statement>) -> Result<(), Error> {
        self.fetch(statements).await.map(drop)
    }

    async fn script(&mut self, script: &'static str) -> Result<(), Error> {
        sqlx::raw_sql(script).execute(self.raw()).await.map(drop).map_err(Error::unavailable)
    }

    async fn commit(self: Box<Self>) -> Result<(), Error> {
        match *self {
            Self::Transaction(transaction) => transaction.commit().await.map_err(Error::unavailable),
            Self::Plain(_) => Ok(()),
        }
    }
}

/// One statement for each chunk of the table.
fn render(Statement { text, values, rows }: Statement) -> Vec<(String, Vec<Cell>)> {
    if rows.is_empty() {
        return vec![(spell(&text, ""), values)];
    }
    let names = rows.columns.iter().zip(1..).map(|(name, at)| format!("column{at} AS {name}"));
    let (names, width) = (Vec::from_iter(names).join(", "), rows.columns.len());
    let row = format!("({})", vec!["?"; width].join(","));
    let (mut cells, mut statements) = (rows.cells.into_iter(), Vec::new());
    while let Some(power) = (cells.len() / width).min(CHUNK).checked_ilog2() {
        let table = format!("(SELECT {names} FROM (VALUES {})) AS r", vec![&*row; 1 << power].join(","));
        statements.push((spell(&text, &table), cells.by_ref().take(width << power).collect()));
    }
    statements
}

fn spell(text: &str, table: &str) -> String {
    let words = pieces(text).flat_map(|piece| match piece {
        Piece::Text(text) => [text, ""],
        Piece::Index(name) => ["INDEXED BY wakeloop_", name],
        Piece::Value => ["?", ""],
        Piece::Rows => [table, ""],
        Piece::SkipLocked | Piece::Now => ["", ""],
    });
    words.collect()
}

fn bind(cells: Vec<Cell>) -> Result<SqliteArguments, BoxError> {
    let mut arguments = SqliteArguments::default();
    for cell in cells {
        match cell {
            Cell::Int(number) => arguments.add(number)?,
            Cell::Text(text) => arguments.add(text)?,
        }
    }
    Ok(arguments)
}
