//! The SQL store. Writes queue for one writer, which commits whatever is waiting in one transaction.

mod batch;
mod load;
mod migrate;
mod rows;
mod save;
mod sqlite;
mod writer;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use sqlx::SqlitePool;
use tokio::sync::broadcast;

use self::batch::{Caller, Sweep, Write};
use self::load::Slot;
use self::rows::Cell;
use self::sqlite::Pool;
use self::writer::Writer;
use super::{Due, Hint, Needs, Open, Store};
use crate::domain::action::ActionRecord;
use crate::domain::clock::{Clock, SystemClock, Timestamp};
use crate::domain::entity::Entity;
use crate::domain::step::{Answer, Step};
use crate::domain::{Dossier, Error, Id, Policy};

/// The SQL store, on SQLite.
///
/// Opening it creates or migrates its tables, whose names all begin with `wakeloop_`. That is safe at
/// every boot, from several processes at once. Clones share their connections and their transactions.
#[derive(Clone)]
pub struct Database {
    pool: Arc<Pool>,
    writer: Writer,
    clock: Arc<dyn Clock>,
}

impl Database {
    /// Opens a SQLite file, and creates it if it is missing. It may be the application's own.
    pub async fn sqlite(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::on(Pool::file(path.as_ref()).await?).await
    }

    /// A SQLite database in memory, which is gone with its last clone.
    pub async fn memory() -> Result<Self, Error> {
        Self::on(Pool::memory().await?).await
    }

    /// Uses the application's pool. Its journal mode is left alone, and a connection that we write on is
    /// set to `synchronous = FULL`.
    pub async fn sqlite_pool(pool: SqlitePool) -> Result<Self, Error> {
        Self::on(Pool::shared(pool)).await
    }

    async fn on(pool: Pool) -> Result<Self, Error> {
        migrate::run(&pool).await.map_err(|error| match error {
            Error::Unavailable(cause) => Error::Open { location: pool.location(), cause: cause.to_string() },
            other => other,
        })?;
        let pool = Arc::new(pool);
        Ok(Self { writer: Writer::spawn(pool.clone()), pool, clock: Arc::new(SystemClock) })
    }

    /// Runs the store, and everything that uses it, on another clock.
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    fn caller(&self, agent: &Id, policy: &Arc<Policy>) -> Caller {
        Caller { agent: agent.clone(), policy: policy.clone(), clock: self.clock.clone() }
    }
}

#[async_trait]
impl Store for Database {
    fn clock(&self) -> Arc<dyn Clock> {
        self.clock.clone()
    }

    async fn apply(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        entity: &Id,
        step: Arc<dyn Step>,
    ) -> Result<Answer, Error> {
        self.writer.write(Write { caller: self.caller(agent, policy), entity: entity.clone(), step }).await
    }

    async fn claim_due(
        &self,
        agent: &Id,
        policy: &Arc<Policy>,
        due_by: Timestamp,
        limit: usize,
    ) -> Result<Due, Error> {
        self.writer.sweep(Sweep { caller: self.caller(agent, policy), due_by, limit }).await
    }

    async fn next_due(&self, agent: &Id) -> Result<Option<Timestamp>, Error> {
        load::next_due(&mut self.pool.read().await?, agent).await
    }

    async fn read(&self, agent: &Id, entity: &Id, needs: &Needs<'_>) -> Result<Dossier, Error> {
        let mut conn = self.pool.snapshot().await?;
        let mut slots = [Slot::find(&mut conn, agent, entity)
            .await?
            .ok_or_else(|| Error::UnknownEntity(entity.clone()))?];
        let needs = needs(&slots[0].dossier.as_ref().map_err(Clone::clone)?.entity);
        load::records(&mut conn, &mut slots, needs.into_iter().map(|need| (0, need)).collect()).await?;
        let [slot] = slots;
        slot.dossier
    }

    async fn entities(&self, agent: &Id, after: &str, limit: usize) -> Result<Vec<Entity>, Error> {
        let sql =
            "SELECT serial, id, doc FROM wakeloop_entities {by entities_by_key} WHERE agent = $1 AND id > $2
                   ORDER BY id LIMIT $3";
        let args = vec![Cell::text(agent), Cell::text(after), Cell::count(limit as u64)];
        let rows = self.pool.read().await?.fetch(sql, args).await?;
        rows.into_iter().map(|row| Ok(Slot::of(agent, row).dossier?.entity)).collect()
    }

    async fn open_actions(
        &self,
        agent: &Id,
        open: Open,
        after: (&str, u64),
        limit: usize,
    ) -> Result<Vec<ActionRecord>, Error> {
        let sql = "SELECT e.id, t.doc FROM wakeloop_actions AS t {by actions_open} CROSS JOIN wakeloop_entities AS e
                   WHERE t.open = $1 AND e.serial = t.entity AND e.agent = $2 AND (e.id, t.number) > ($3, $4)
                   ORDER BY e.id, t.number LIMIT $5";
        let open = Cell::text(if open == Open::Requests { "request" } else { "unknown" });
        let args = vec![
            open,
            Cell::text(agent),
            Cell::text(after.0),
            Cell::count(after.1),
            Cell::count(limit as u64),
        ];
        let rows: Vec<(String, String)> = self.pool.read().await?.fetch(sql, args).await?;
        rows.iter()
            .map(|(id, doc)| serde_json::from_str(doc).map_err(|error| load::damaged(id, "actions", &error)))
            .collect()
    }

    async fn forget(&self, agent: &Id, entity: &Id) -> Result<bool, Error> {
        let mut conn = self.pool.write().await?;
        let found = save::forget(&mut conn, agent, entity).await?;
        conn.commit().await.map(|()| found)
    }

    fn hints(&self) -> broadcast::Receiver<Hint> {
        self.writer.hints()
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database").field(&self.pool.location()).finish()
    }
}
