//! The README's first command, as a real process on a real repository.

#![cfg(feature = "providers")]

use std::path::Path;
use std::process::Stdio;

use axum::Json;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use crate::soon;

async fn git(folder: &Path, arguments: &[&str]) {
    let mut git = Command::new("git");
    git.current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null").args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=t@example.com",
    ]);
    assert!(git.args(arguments).output().await.unwrap().status.success());
}

async fn commit(folder: &Path, message: &str) {
    git(folder, &["commit", "--allow-empty", "-m", message]).await;
}

struct Watching {
    child: Child,
    reports: Lines<BufReader<ChildStdout>>,
    narration: Lines<BufReader<ChildStderr>>,
}

impl Watching {
    fn start(folder: &Path, env: &[(&str, &str)]) -> Self {
        let mut command = Command::new(crate::example("watch_repo"));
        command
            .arg(".")
            .current_dir(folder)
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .envs(env.to_vec());
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (reports, narration) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
        Self { child, reports: BufReader::new(reports).lines(), narration: BufReader::new(narration).lines() }
    }

    /// The next report, without its commit's hash.
    async fn report(&mut self) -> String {
        soon(self.reports.next_line()).await.unwrap().unwrap()[9..].into()
    }

    async fn until(&mut self, words: &str) {
        while !soon(self.narration.next_line()).await.unwrap().unwrap().contains(words) {}
    }
}

#[tokio::test]
async fn it_reports_each_commit_once_across_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    git(folder, &["init"]).await;
    let mut first = Watching::start(folder, &[]);
    first.until("the agent is plain Rust and reflection is by rules").await;
    first.until("New commits: 0").await;
    commit(folder, "one \u{1b}[2J").await;
    assert_eq!(first.report().await, "Test: one  [2J");
    first.child.kill().await.unwrap();

    commit(folder, "two").await;
    let mut second = Watching::start(folder, &[]);
    assert_eq!(second.report().await, "Test: two");
    second.until("New commits").await;
    second.child.kill().await.unwrap();

    // The last commit that it saw is gone, so it looks at all of them again.
    git(folder, &["commit", "--amend", "--allow-empty", "-m", "three"]).await;
    git(folder, &["reflog", "expire", "--expire=now", "--all"]).await;
    git(folder, &["gc", "--prune=now"]).await;
    assert_eq!(Watching::start(folder, &[]).report().await, "Test: three");
}

#[tokio::test]
async fn it_uses_the_model_in_the_environment() {
    let answer = async |Json(request): Json<Value>| {
        let reflection = json!({"entry": "Told the team.", "changed": true, "next_wake_minutes": 1, "next_wake_reason": "busy"});
        let text = if request["response_format"].is_null() {
            "A fine commit.".into()
        } else {
            reflection.to_string()
        };
        let mut message = json!({"role": "assistant", "content": text});
        let last = request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
        if let Ok(facts) = serde_json::from_str::<Value>(last) {
            let function =
                json!({"name": "read_diff", "arguments": json!({"hash": facts["hash"]}).to_string()});
            message = json!({"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]});
        }
        Json(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

    let folder = tempfile::tempdir().unwrap();
    git(folder.path(), &["init"]).await;
    commit(folder.path(), "one").await;
    let mut watching =
        Watching::start(folder.path(), &[("OPENAI_BASE_URL", &url), ("WAKELOOP_MODEL", "stand-in")]);
    assert_eq!(watching.report().await, "A fine commit.");
    for words in ["by the model stand-in", "gave: one", "done: Told the team.", "next wake in 1m: busy"] {
        watching.until(words).await;
    }
}
