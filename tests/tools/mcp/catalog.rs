use serde_json::json;
use wakeloop::Tool;
use wakeloop::action::Cap;
use wakeloop::tool::mcp::Server;

use super::http::Site;
use super::server::Fixture;
use super::{Journal, Tools, connect};
use crate::{agent, assert_fails};

#[tokio::test]
async fn tools_are_governed_unless_marked_read_only_and_the_user_has_the_last_word() {
    let journal = Journal::new();
    let free = async |server: Server| {
        let tools = server.connect().await.unwrap();
        Vec::from_iter(tools.iter().filter(|it| it.as_governed().is_none()).map(|it| it.name().into_owned()))
    };
    assert_eq!(free(journal.command().govern_each(|tool| tool)).await, ["env", "pid"]);
    assert_eq!(free(journal.command().read_only("mixed").govern("env", |tool| tool)).await, ["mixed", "pid"]);
    assert_eq!(free(journal.command().ignore_marks().read_only("env")).await, ["env"]);
}

#[tokio::test]
async fn approvals_and_caps_keep_calls_from_the_server() {
    let (journal, agent) = (Journal::new(), agent().await);
    let server = journal.command().prefix("x_").govern_each(|tool| tool.cap(Cap::per_wake(1)));
    let tools = Tools::of(server.govern("mixed", |tool| tool.needs_approval())).await;
    let turn = agent.next_turn().await;
    turn.call(&tools["x_post"], json!({"text": "a"})).await.unwrap();
    assert_fails(turn.call(&tools["x_post"], json!({"text": "b"})).await, "Not done", "");
    assert!(turn.call(&tools["x_mixed"], json!({})).await.unwrap().contains("pending"));
    assert_eq!(journal.calls(), ["post"]);
    assert_eq!(turn.actions()[0].kind, "x_post");
}

#[tokio::test]
async fn a_tool_that_reports_an_error_has_an_unknown_outcome_unless_it_fails_cleanly() {
    let journal = Journal::new();
    let tools = Tools::of(journal.command()).await;
    assert_fails(tools.run("fail").await, "failed", "no such issue");
    assert_fails(tools.run("post").await, "not done", "missing: text");
    let tools = Tools::of(journal.command().fails_cleanly("fail").fails_cleanly("crash")).await;
    assert_fails(tools.run("fail").await, "not done", "no such issue");
    assert_fails(tools.run("crash").await, "failed", "went away");
}

#[tokio::test]
async fn names_are_made_legal_and_stay_distinct() {
    let (journal, long) = (Journal::new(), "x".repeat(70));
    let own = ["a.b", "a/b", "a_b", "3d view", "читать", "писать", &format!("{long}1"), &format!("{long}2")];
    let site = Site::of(Fixture { tools: own.map(Into::into).into(), ..Fixture::new(journal.path()) }).await;
    let (tools, mut reached) = (Tools::of(site.server()).await, Vec::new());
    for name in tools.0.iter().map(Tool::name) {
        assert!(name.len() <= 64 && name.bytes().all(|c| c == b'_' || c.is_ascii_alphanumeric()), "{name}");
        reached.push(tools.run(&name).await.unwrap());
    }
    assert!(own.iter().all(|name| reached.iter().any(|it| it == name)), "{reached:?}");
    assert_eq!([tools.run("a_b").await.unwrap(), tools.run("_3d_view").await.unwrap()], ["a_b", "3d view"]);
}

#[tokio::test]
async fn filters_narrow_the_tools_and_a_mistaken_setting_is_named() {
    let journal = Journal::new();
    let server = || journal.command();
    assert_eq!(connect(server().only(["post", "pid", "env"]).filter(|name| name != "env")).await, Ok(2));
    for (server, cause) in [
        (server().govern("psot", |tool| tool.needs_approval()), "no tool \"psot\", only: crash, env"),
        (server().govern("post", |tool| tool.subject(["txet"])), "for the tool \"post\""),
        (server().timeout("soon"), "is not a duration"),
        (server().header("a", "b"), "needs `Server::http`"),
    ] {
        assert_fails(connect(server).await, "an MCP server's settings are wrong", cause);
    }
    assert_fails(connect(Server::http("example/mcp")).await, "cannot use", "a full http");
}
