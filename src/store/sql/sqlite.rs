//! What is particular to SQLite: connections, locking, and how rows get into a statement.

use std::io::Write as _;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqlitePoolOptions};
use sqlx::{Arguments as _, AssertSqlSafe, ConnectOptions as _, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::Mutex;

use super::backend::{Access, Backend, Conn, Connection, Lookup, Row};
use super::statement::{Cell, Piece, Rows, Statement};
use crate::domain::{BoxError, Error};

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);
const READERS: u32 = 4;

const MIGRATIONS: &[&str] = &[include_str!("../../../migrations/sqlite/0001_loop.sql")];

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
        let writing = options.clone().pragma("cache_size", "-16000").pragma("wal_autocheckpoint", "10000");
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
    fn lookup(&self, columns: &str, Lookup { table, index, on, condition, top, .. }: Lookup) -> String {
        let found =
            format!("wakeloop_{table} AS t {{by {table}_{index}}} WHERE t.{on} = r.{on} AND {condition}");
        // CROSS JOIN tells SQLite to start from the batch and not from the table.
        let Some((order, limit)) = top else {
            return format!("SELECT {columns} FROM {{rows}} CROSS JOIN {found}");
        };
        // There is no lateral join, and a second search by rowid can be planned as a scan.
        let docs = format!(
            "SELECT json_group_array(doc) FROM (SELECT doc FROM {found} ORDER BY {order} LIMIT {limit})"
        );
        format!(
            "SELECT {} FROM {{rows}} CROSS JOIN json_each(({docs})) AS t",
            columns.replace("t.doc", "t.value")
        )
    }

    async fn fetch(&mut self, statement: Statement) -> Result<Vec<Box<dyn Row>>, Error> {
        let (sql, arguments) = render(&statement).map_err(Error::unavailable)?;
        let rows = sqlx::query_with(AssertSqlSafe(sql), arguments).fetch_all(self.raw()).await;
        Ok(rows.map_err(Error::unavailable)?.into_iter().map(|row| Box::new(row) as _).collect())
    }

    async fn write(&mut self, statements: Vec<Statement>) -> Result<(), Error> {
        let Some(whole) = Statement::join(statements, "; ") else { return Ok(()) };
        self.fetch(whole).await.map(drop)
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

/// A table goes in as one JSON document.
fn render(statement: &Statement) -> Result<(String, SqliteArguments), BoxError> {
    let (mut sql, mut arguments) = (String::new(), SqliteArguments::default());
    for piece in statement.pieces() {
        match piece {
            Piece::Text(text) => sql += text,
            Piece::Index(name) => sql.extend(["INDEXED BY wakeloop_", name]),
            Piece::SkipLocked | Piece::Now => {}
            Piece::Cell(cell) => {
                match cell {
                    Cell::Int(_) => arguments.add(cell.as_int())?,
                    Cell::Text(_) | Cell::Json(_) => arguments.add(cell.as_text())?,
                }
                sql += "?";
            }
            Piece::Rows(rows) => {
                let columns =
                    rows.columns.iter().enumerate().map(|(at, name)| format!("value ->> {at} AS {name}"));
                sql.extend(["(SELECT ", &Vec::from_iter(columns).join(", "), " FROM json_each(?)) AS r"]);
                arguments.add(json_array(rows)?)?;
            }
        }
    }
    Ok((sql, arguments))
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
            Cell::Json(document) => json.write_all(document.as_bytes())?,
            Cell::Text(text) => serde_json::to_writer(&mut json, text)?,
            Cell::Int(number) => serde_json::to_writer(&mut json, number)?,
        }
    }
    json.write_all(b"]]")?;
    String::from_utf8(json).map_err(std::io::Error::other)
}
