//! The MCP server on the standard streams of `wakeloop mcp`.

use std::io::Write as _;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::folder::{Folder, Running, eventually};

const FILE: &str = r#"
name = "watcher"
entities = ["e"]

[agent]
command = ["true"]

[limits]
lease = "5s"

[[goals]]
title = "Watch"
objective = "Watch the build."
pinned = true

[[tools]]
name = "post"
description = "Posts."
command = ["./send.sh"]
parameters = { type = "object", properties = { text = { type = "string" } } }

[[tools]]
name = "deploy"
description = "Deploys."
command = ["./send.sh"]
parameters = { type = "object", properties = { text = { type = "string" } } }
approval = true
"#;

/// Its tools note each call in `sent`, and don't end while there is a file called `shut`.
fn folder() -> Folder {
    let folder = Folder::new();
    let send = r#"echo "$(cat)" >> sent; echo noise >&2; while [ -e shut ]; do sleep 0.05; done; echo sent"#;
    folder.write("wakeloop.toml", FILE).script("send.sh", send);
    folder
}

/// Starts the server, shakes hands and calls one tool.
fn calling(folder: &Folder, options: &[&str], tool: &str, arguments: Value) -> Running {
    let mut server = Running::spawn(folder.command(&[&["mcp"], options].concat()).stdin(Stdio::piped()));
    let us = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": us});
    let call = json!({"name": tool, "arguments": arguments});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": call}),
    ] {
        write!(server.child.stdin.as_mut().unwrap(), "{message}\r\n").unwrap();
    }
    server
}

/// The text of the call's result. The server must have printed nothing but its two replies, and end well.
fn result(mut server: Running) -> String {
    eventually("the reply", || (server.stdout().matches('\n').count() >= 2).then_some(()));
    server.child.stdin.take();
    let ran = server.wait();
    let replies = Vec::from_iter(ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!((ran.code, replies.len()), (Some(0), 2), "{ran:?}");
    replies[1]["result"]["content"][0]["text"].as_str().unwrap().into()
}

fn in_an_effect(folder: &Folder) -> Running {
    let server = calling(folder.write("shut", ""), &[], "post", json!({"text": "hi"}));
    eventually("the effect", || (!folder.read("sent").is_empty()).then_some(()));
    server
}

fn post_again(folder: &Folder) -> String {
    let text = result(calling(folder, &[], "post", json!({"text": "hi"})));
    assert_eq!(folder.read("sent").lines().count(), 1);
    text
}

#[test]
fn standard_output_carries_only_the_protocol() {
    let folder = folder();
    assert_eq!(result(calling(&folder, &[], "post", json!({"text": "hi"}))).trim(), "sent");
    assert_eq!(folder.ok(&["mcp"]), "", "a client that leaves at once is no error");
}

#[test]
fn the_caller_can_be_limited_to_some_entities() {
    let text = result(calling(&folder(), &["--entity", "acme/*"], "post", json!({"entity": "e"})));
    assert!(text.contains("there is no entity"), "{text}");
}

#[test]
fn an_effect_outlasts_a_client_that_closes_its_end_and_then_sends_sigterm() {
    let folder = folder();
    let mut server = in_an_effect(&folder);
    server.child.stdin.take();
    server.signal("TERM");
    std::fs::remove_file(folder.path("shut")).unwrap();
    server.wait();
    assert!(post_again(&folder).contains("this was done"));
}

#[test]
fn an_effect_in_which_the_server_is_killed_is_not_repeated() {
    let folder = folder();
    drop(in_an_effect(&folder));
    std::fs::remove_file(folder.path("shut")).unwrap();
    assert!(post_again(&folder).contains("may have happened"));
}

#[test]
#[ignore = "run scripts/test-clients"]
fn the_python_client_works_over_stdio_in_both_protocols() {
    let folder = folder();
    let python = std::env::var_os("WAKELOOP_PYTHON").expect("run this test through scripts/test-clients");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/clients/mcp_client.py");
    let mut client = Command::new(python);
    client.args([script, "stdio", env!("CARGO_BIN_EXE_wakeloop"), "mcp"]).current_dir(folder.path(""));
    let ran = Running::spawn(&mut client).wait();
    assert_eq!((ran.code, &*ran.stdout), (Some(0), "legacy 2025-11-25\nauto 2026-07-28\n"), "{}", ran.stderr);
    assert_eq!(folder.read("sent"), "{\"text\":\"legacy\"}\n{\"text\":\"auto\"}\n");
}
