use serde_json::json;
use wakeloop::Program;
use wakeloop::tool::mcp::Server;

use super::{Journal, SECRET, Tools, connect, until};
use crate::{agent, assert_fails, call};

async fn ends(pid: &str) {
    let has_ended = async || match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        // In a container, nobody may be there to reap an orphan.
        Ok(stat) => stat.contains(") Z "),
        Err(_) => !signal("-0", pid),
    };
    until("the process should end", has_ended).await;
}

fn signal(signal: &str, pid: &str) -> bool {
    let kill = format!("kill {signal} {pid}");
    std::process::Command::new("sh").args(["-c", &kill]).output().unwrap().status.success()
}

#[tokio::test]
async fn a_process_gets_only_the_variables_that_are_passed_on() {
    let journal = Journal::new();
    let program = journal.program().env("MODE", "quite-plain").secret_env("TOKEN", SECRET);
    let env = Tools::of(Server::command(program.pass_secret("CARGO_PKG_NAME").unwrap()))
        .await
        .run("env")
        .await
        .unwrap();
    for line in ["MODE=quite-plain\n", "TOKEN=***\n", "CARGO_PKG_NAME=***\n", "PATH="] {
        assert!(env.contains(line), "{line} in {env}");
    }
    assert!(std::env::var("CARGO_MANIFEST_DIR").is_ok() && !env.contains("CARGO_MANIFEST_DIR"));
}

#[tokio::test]
async fn a_call_in_flight_at_a_crash_is_unknown_and_the_next_call_starts_the_server_again() {
    let (journal, agent) = (Journal::new(), agent().await);
    let (tools, turn) = (Tools::of(journal.command()).await, agent.next_turn().await);
    let (first, child) = (tools.run("pid").await.unwrap(), tools.run("spawn").await.unwrap());

    let crashed = turn.call(&tools["crash"], json!({})).await;
    assert_fails(crashed, "Outcome unknown", "exit status: 7; it last wrote \"out of luck\"");
    ends(&child).await;
    assert_fails(turn.call(&tools["crash"], json!({})).await, "Not done", "");
    assert_ne!(tools.run("pid").await.unwrap(), first);
    assert_eq!(journal.calls(), ["pid", "spawn", "crash", "pid"]);
}

#[tokio::test]
async fn a_call_that_finds_no_server_is_not_done_and_may_be_made_again() {
    let (journal, agent) = (Journal::new(), agent().await);
    let (tools, turn) = (
        Tools::of(Server::command(journal.program().secret_env("TOKEN", SECRET))).await,
        agent.next_turn().await,
    );
    let (broken, pid) = (journal.path().with_extension("broken"), tools.run("pid").await.unwrap());
    std::fs::write(&broken, "").unwrap();
    assert!(signal("-9", &pid));
    until("it should be reaped", async || !signal("-0", &pid)).await;

    let post = async || turn.call(&tools["post"], json!({"text": "hi"})).await;
    assert_fails(post().await, "Not done", "exit status: 3; it last wrote \"cannot log in with ***\"");
    std::fs::remove_file(broken).unwrap();
    assert_eq!(post().await.unwrap(), "posted hi");
    assert_eq!(journal.calls(), ["pid", "post"]);
}

#[tokio::test]
async fn a_slow_call_leaves_the_server_running_and_a_frozen_server_is_replaced() {
    let journal = Journal::new();
    let tools = Tools::of(journal.command().timeout("2s").start_timeout("6s")).await;
    let first = tools.run("pid").await.unwrap();
    let (slow, meanwhile) = tokio::join!(tools.run("hang"), tools.run("pid"));
    assert_fails(slow, "failed", "did not answer in 2s");
    assert_eq!([meanwhile.unwrap(), tools.run("pid").await.unwrap()], [first.as_str(); 2]);

    assert_fails(tools.run("freeze").await, "failed", "did not answer");
    assert_ne!(tools.run("pid").await.unwrap(), first);
    ends(&first).await;
}

#[tokio::test]
async fn a_flood_of_output_fails_one_call_and_no_more() {
    let journal = Journal::new();
    let tools = Tools::of(Server::command(journal.program().max_bytes(100_000))).await;
    assert_fails(tools.run("flood").await, "failed", "over the limit of 100000 bytes");
    assert_eq!(call(&tools["post"], json!({"text": "hi"})).await.unwrap(), "posted hi");
}

#[tokio::test]
async fn dropping_the_last_tool_ends_the_process_and_its_children() {
    let journal = Journal::new();
    let tools = Tools::of(journal.command()).await;
    let (server, child) = (tools.run("pid").await.unwrap(), tools.run("spawn").await.unwrap());
    let last = tools["pid"].clone();
    drop(tools);
    assert_eq!(call(&last, json!({})).await.unwrap(), server);
    drop(last);
    ends(&server).await;
    ends(&child).await;
    assert!(journal.path().with_extension("farewell").exists(), "it should have had time to tidy up");
}

#[test]
fn the_end_of_the_runtime_ends_the_process_and_another_runtime_starts_it_again() {
    let (journal, runtime) = (Journal::new(), || tokio::runtime::Runtime::new().unwrap());
    let (child, tools) = runtime().block_on(async {
        let tools = Tools::of(journal.command()).await;
        (tools.run("spawn").await.unwrap(), tools)
    });
    runtime().block_on(async {
        ends(&child).await;
        tools.run("pid").await.unwrap();
    });
}

#[tokio::test]
async fn a_program_that_is_no_server_gives_its_reason_and_no_secret() {
    let absent = Server::command(Program::new("./no-such-program", [""; 0]));
    assert_fails(connect(absent).await, "cannot use the MCP server \"./no-such-program\"", "did not start");
    let for_one = Server::command(Program::new("cat", ["{entity}"]));
    assert_fails(connect(for_one).await, "cannot use", "`{entity}` can't be filled");
    let silent = Server::command(Program::new("sleep", ["60"])).start_timeout("200ms");
    assert_fails(connect(silent).await, "cannot use", "was not ready in");

    let url = format!("postgres://app:{SECRET}@db/app");
    for arguments in [["--api-key", SECRET], ["--verbose", &url]] {
        let script = ["-c", "echo usage: \"$@\" >&2", "sh"];
        let error =
            connect(Server::command(Program::new("sh", script.iter().chain(&arguments)))).await.unwrap_err();
        assert!(error.contains("usage: --") && !error.contains(SECRET), "{error}");
    }
}
