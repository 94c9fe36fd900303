//! Runs each feature at two sizes, and prints its row.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::OnceCell;
use wakeloop::store::Database;

use crate::servers::Postgres;

pub(crate) type Result<T> = std::result::Result<T, wakeloop::BoxError>;

const ROUNDS: std::ops::Range<usize> = 3..101;
const PATIENCE: Duration = Duration::from_millis(250);

pub(crate) struct Table {
    names: Vec<String>,
    postgres: Option<Arc<Postgres>>,
}

impl Table {
    /// With any names, only the features that have one in their own are run.
    pub(crate) fn begin(names: impl Iterator<Item = String>, postgres: Option<Postgres>) -> Self {
        println!(
            "| Feature | Usual size | Median ms | At ten times the size | Ratio |\n|---|---|---|---|---|"
        );
        Self { names: names.map(|name| name.to_lowercase()).collect(), postgres: postgres.map(Arc::new) }
    }

    /// `feature` sets up for a size, and gives its operation to the timer.
    pub(crate) fn row(
        &self,
        name: &str,
        usual: usize,
        counts: &str,
        feature: impl AsyncFn(usize, &Timer) -> Result<Duration>,
    ) {
        if !self.names.is_empty() && !self.names.iter().any(|wanted| name.to_lowercase().contains(wanted)) {
            return;
        }
        let median = |size| -> Result<f64> {
            // The seed would repeat a folder's name, and a store that is still closing deletes its log by path.
            static FOLDERS: AtomicUsize = AtomicUsize::new(0);
            let folder = TempDir::with_prefix(format!("{}-", FOLDERS.fetch_add(1, Ordering::Relaxed)))?;
            let timer = Timer { folder, postgres: self.postgres.clone(), url: OnceCell::new() };
            fastrand::seed(0);
            // A runtime of its own ends whatever the feature leaves running.
            Ok(Runtime::new()?.block_on(feature(size, &timer))?.as_secs_f64() * 1e3)
        };
        let [once, tenfold] = [usual, 10 * usual]
            .map(|size| median(size).unwrap_or_else(|error| panic!("{name}, at {size}: {error}")));
        println!("| {name} | {usual} {counts} | {once:.3} | {tenfold:.3} | {:.1} |", tenfold / once);
    }
}

/// Times operations, which say whether their result is right. It has a folder for their files.
pub(crate) struct Timer {
    folder: TempDir,
    postgres: Option<Arc<Postgres>>,
    url: OnceCell<String>,
}

impl Timer {
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(crate) async fn store(&self) -> Result<Database> {
        Ok(match self.postgres_url().await {
            Some(url) => Database::postgres(url).await?,
            None => Database::sqlite(self.folder().join("wakeloop.db")).await?,
        })
    }

    pub(crate) async fn postgres_url(&self) -> Option<&str> {
        let server = self.postgres.as_ref()?;
        Some(self.url.get_or_init(|| server.database()).await)
    }

    pub(crate) async fn repeat(&self, mut operation: impl AsyncFnMut() -> Result<bool>) -> Result<Duration> {
        self.each(async || Ok(()), async |()| operation().await).await
    }

    /// For an operation that uses up what `prepare` makes, which is not timed.
    pub(crate) async fn each<T>(
        &self,
        mut prepare: impl AsyncFnMut() -> Result<T>,
        mut operation: impl AsyncFnMut(T) -> Result<bool>,
    ) -> Result<Duration> {
        let (start, mut times) = (Instant::now(), Vec::new());
        while times.len() < ROUNDS.start || (times.len() < ROUNDS.end && start.elapsed() < PATIENCE) {
            let prepared = prepare().await?;
            let began = Instant::now();
            if !operation(prepared).await? {
                return Err("the result is wrong".into());
            }
            times.push(began.elapsed());
        }
        times.sort();
        Ok(times[times.len() / 2])
    }
}
