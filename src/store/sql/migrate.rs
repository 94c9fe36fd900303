//! Brings the tables up to date, under a lock, in one transaction.

use super::backend::{Access, Backend};
use super::statement::{Cell, Statement};
use crate::domain::Error;

pub(super) async fn run(backend: &dyn Backend) -> Result<(), Error> {
    let (mut conn, (lock, migrations)) = (backend.begin(Access::Write).await?, backend.migrations());
    conn.script(lock).await?;
    let newest =
        conn.fetch(vec![Statement::new("SELECT max(format) {now} FROM wakeloop_formats", [])]).await?;
    let (found, supported) = (newest.first().map_or(0, |row| row.count(0)), migrations.len() as u64);
    if found > supported {
        return Err(Error::NewerStore { found, supported });
    }
    for migration in &migrations[found as usize..] {
        conn.script(migration).await?;
    }
    // Written at every boot, so that a store that can't be written is refused now and not at the first wake.
    let record = "INSERT INTO wakeloop_formats (format) VALUES ({})
                  ON CONFLICT (format) DO UPDATE SET format = excluded.format";
    conn.fetch(vec![Statement::new(record, [Cell::count(supported)])]).await?;
    conn.commit().await
}
