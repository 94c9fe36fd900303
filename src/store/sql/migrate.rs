//! Brings the tables up to date, under the write lock, in one transaction.

use super::rows::Cell;
use super::sqlite::{MIGRATIONS, Pool};
use crate::domain::Error;

pub(super) async fn run(pool: &Pool) -> Result<(), Error> {
    let mut conn = pool.write().await?;
    conn.execute_script("CREATE TABLE IF NOT EXISTS wakeloop_formats (format BIGINT PRIMARY KEY)").await?;
    let newest: Vec<(Option<i64>,)> =
        conn.fetch("SELECT max(format) FROM wakeloop_formats", Vec::new()).await?;
    let found = newest.first().and_then(|row| row.0).map_or(0, i64::unsigned_abs);
    let supported = MIGRATIONS.len() as u64;
    if found > supported {
        return Err(Error::NewerStore { found, supported });
    }
    for migration in &MIGRATIONS[found as usize..] {
        conn.execute_script(migration).await?;
    }
    // Written at every boot, so that a store that can't be written is refused now and not at the first wake.
    let record =
        "INSERT INTO wakeloop_formats (format) VALUES ($1) ON CONFLICT (format) DO UPDATE SET format = $1";
    conn.fetch::<()>(record, vec![Cell::count(supported)]).await?;
    conn.commit().await
}
