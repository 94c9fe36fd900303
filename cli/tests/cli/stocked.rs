//! A folder whose store is filled by a worker in the test's own process. Signals tell that agent what to do.

use std::ops::Deref;

use serde_json::{Value, json};
use tokio::runtime::Runtime;
use wakeloop::store::Database;
use wakeloop::tool::{Governed, ask_a_person, from_fn};
use wakeloop::{
    BoxError, Builder, Handle, Limits, Profile, Signal, Transcript, Wake, WakeRecord, governed, proactive,
};

use crate::folder::{Folder, Running};

pub(crate) const API: &str = "acme/api";

/// The file of an agent whose program is `cat`, and that wakes only when asked.
pub(crate) fn file(name: &str) -> String {
    format!(
        "name = \"{name}\"\n[agent]\ncommand = [\"cat\"]\n[cadence]\nmin = \"1h\"\n[limits]\nsignal_burst = 1000\n"
    )
}

pub(crate) struct Stocked {
    pub(crate) handle: Handle,
    pub(crate) runtime: Runtime,
    folder: Folder,
}

fn post() -> Governed {
    governed(from_fn("post", "Post.", async |_: Value, _| Ok("posted")))
        .bind("channel", "/channel")
        .needs_approval()
}

async fn agent(wake: Wake) -> Result<Transcript, BoxError> {
    let lost =
        governed(from_fn("lost", "Fail.", async |_: Value, _| Err::<(), _>("the line went dead".into())));
    let mut output = "Nothing new.";
    for signal in wake.signals() {
        let (payload, text) = (signal.payload.clone(), signal.payload.as_str().unwrap_or_default());
        match signal.kind.as_str() {
            "post" => _ = wake.call(&post(), payload).await,
            "ask" => _ = wake.call(&ask_a_person(), json!({"question": text})).await,
            "lose" => _ = wake.call(&lost, payload).await,
            "fail" => return Err(text.into()),
            _ => output = text,
        }
    }
    Ok(Transcript::new(output))
}

impl Stocked {
    /// An agent called `watcher`, with the entity [`API`].
    pub(crate) fn new() -> Self {
        Self::with(|builder| builder)
    }

    pub(crate) fn with(settings: impl FnOnce(Builder) -> Builder) -> Self {
        let (folder, runtime) = (Folder::new(), Runtime::new().unwrap());
        folder.write("wakeloop.toml", file("watcher"));
        let handle = runtime.block_on(async {
            let store = Database::sqlite(folder.path("wakeloop.db")).await.unwrap();
            let builder = proactive("watcher", agent).tool(&post()).cadence("1h", "24h").store(store).quiet();
            let handle =
                settings(builder.limits(Limits::default().signal_burst(1_000))).build().await.unwrap();
            handle.start(Profile::new(API).data(json!({"channel": "#eng"}))).await.unwrap();
            handle
        });
        Self { handle, runtime, folder }
    }

    /// Sends [`API`] a signal, and waits for its wake.
    pub(crate) fn tell(&self, kind: &str, payload: impl Into<Value>) -> WakeRecord {
        self.runtime.block_on(async {
            let ticket = self.handle.wake_with(API, Signal::new(kind, payload)).await.unwrap();
            self.handle.outcome(&ticket).await.unwrap()
        })
    }

    /// Changes the store behind the library's back.
    pub(crate) fn sql(&self, statement: &'static str) {
        self.runtime.block_on(async {
            let pool = sqlx::SqlitePool::connect(self.path("wakeloop.db").to_str().unwrap()).await.unwrap();
            assert!(sqlx::query(statement).execute(&pool).await.unwrap().rows_affected() > 0);
        });
    }

    /// What a command prints for a terminal of 80 columns.
    pub(crate) fn narrow(&self, args: &[&str]) -> String {
        let ran = Running::spawn(self.command(args).env("COLUMNS", "80")).wait();
        assert_eq!(ran.code, Some(0), "{args:?}: {}", ran.stderr);
        ran.stdout
    }
}

impl Deref for Stocked {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

/// One field of each object of a listing.
pub(crate) fn column(listing: &Value, field: &str) -> Value {
    listing.as_array().unwrap().iter().map(|object| object[field].clone()).collect()
}
