mod catalog;
mod http;
mod process;
mod server;

use std::ops::Index;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use wakeloop::tool::mcp::Server;
use wakeloop::{Program, Tool};

use crate::call;

const SECRET: &str = "s3cr3t-t0ken-0123";
/// A server's process is this test again, with its journal's path in the environment.
const ENTRY: &str = "mcp::a_process_lists_its_tools_in_pages_and_answers_calls";

#[tokio::test]
async fn a_process_lists_its_tools_in_pages_and_answers_calls() {
    if let Some(journal) = std::env::var_os("JOURNAL") {
        return server::over_stdio(journal.into()).await;
    }
    let journal = Journal::new();
    let tools = Tools::of(journal.command()).await;
    assert_eq!(tools.0.len(), server::TOOLS.len());
    assert_eq!(tools["post"].spec().description, "Does post.");
    assert_eq!(call(&tools["post"], json!({"text": "hi"})).await.unwrap(), "posted hi");
    let mixed = "a chart\n[left out: an image, image/png]\n{\"total\":3}";
    assert_eq!(call(&tools["mixed"], json!({})).await.unwrap(), mixed);
    assert_eq!(journal.calls(), ["post", "mixed"]);
}

/// The file in which a server notes each call that reaches it.
struct Journal(tempfile::TempDir);

impl Journal {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("journal")
    }

    fn calls(&self) -> Vec<String> {
        std::fs::read_to_string(self.path()).unwrap_or_default().lines().map(Into::into).collect()
    }

    fn program(&self) -> Program {
        let path = std::env::current_exe().unwrap();
        Program::new(path, ["--exact", ENTRY, "--nocapture"]).env("JOURNAL", self.path())
    }

    fn command(&self) -> Server {
        Server::command(self.program())
    }
}

struct Tools(Vec<Arc<dyn Tool>>);

impl Tools {
    async fn of(server: Server) -> Self {
        Self(server.connect().await.unwrap())
    }

    async fn run(&self, tool: &str) -> Result<String, String> {
        call(&self[tool], json!({})).await
    }
}

impl Index<&str> for Tools {
    type Output = Arc<dyn Tool>;

    fn index(&self, name: &str) -> &Self::Output {
        self.0.iter().find(|tool| tool.name() == name).expect(name)
    }
}

/// How many tools it gave, or why it gave none, as `Display` and then as `Debug`.
async fn connect(server: Server) -> Result<usize, String> {
    let shown = format!("{server:?}");
    server.connect().await.map(|tools| tools.len()).map_err(|error| format!("{error} {error:?} {shown}"))
}

/// Waits for something that another process or task does in real time.
async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), waiting).await.expect(what);
}
