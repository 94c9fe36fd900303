//! `artifacts` and `replay`, on the store of a program that has the producers.

use serde_json::json;
use tokio::runtime::Runtime;
use wakeloop::server::{Role, Server, Token};
use wakeloop::store::Database;
use wakeloop::{Handle, proactive};

use crate::audit::{auditor, march};
use crate::folder::{Folder, Ran, Running};
use crate::stocked::{API, column};

const SECRET: &str = "operator-secret-0123456789";

fn audited() -> (Folder, Runtime, Handle) {
    let (folder, runtime) = (Folder::of("name = 'audit'"), Runtime::new().unwrap());
    let handle = runtime.block_on(async {
        let store = Database::sqlite(folder.path("wakeloop.db")).await.unwrap();
        let handle =
            proactive("audit", auditor(0)).store(store).control_only().quiet().build().await.unwrap();
        march(&handle, API).await;
        handle
    });
    (folder, runtime, handle)
}

#[test]
fn artifacts_are_listed_compared_and_traced() {
    let (folder, _runtime, _handle) = audited();
    assert_eq!(column(&folder.json(&["artifacts", API, "--kind", "total"]), "value"), json!([355]));
    assert!(folder.ok(&["artifacts", "summary", API]).contains("expense: 2"));
    assert!(folder.ok(&["artifacts", "show", API, "answer/march"]).contains("We spent 355 euros."));
    assert_eq!(column(&folder.json(&["artifacts", "history", API, "-n", "2"]), "number"), json!([6, 5]));
    assert_eq!(
        column(&folder.json(&["artifacts", "versions", API, "expense/taxi"]), "commit"),
        json!([4, 1])
    );
    let diff = folder.ok(&["artifacts", "diff", API, "3", "4"]);
    assert_eq!(
        Vec::from_iter(diff.split_whitespace()).join(" "),
        "expense/taxi: changed in commit 4 field /euros was 40 is 55"
    );

    let graph = ["artifacts", "graph", API, "answer/march"];
    assert!(folder.ok(&graph).contains("cites -> expense/taxi"));
    assert!(folder.ok(&[&graph[..], &["--mermaid"]].concat()).starts_with("flowchart LR"));
    assert_eq!(folder.json(&graph)["nodes"].as_array().unwrap().len(), 4);

    assert_eq!(folder.json(&["artifacts", API, "--part", "other"]), json!([]));
    assert!(folder.fails(3, &["artifacts", "diff", API, "9"]).contains("no commit 9"));
    assert!(folder.fails(3, &["artifacts", "summary", API, "--branch", "typo"]).contains("no branch"));
    assert!(folder.fails(2, &["artifacts", "show", API, "answer"]).contains("a kind, a slash and an id"));
}

#[test]
fn with_the_store_alone_a_replay_verifies_and_says_that_it_ran_nothing() {
    let (folder, runtime, _handle) = audited();
    let said = folder.ok(&["replay", API]);
    assert!(said.contains("holds in 6 commits") && said.contains("nothing was re-executed"), "{said}");

    runtime.block_on(async {
        let pool = sqlx::SqlitePool::connect(folder.path("wakeloop.db").to_str().unwrap()).await.unwrap();
        let forge = "update wakeloop_documents set doc = replace(doc, 'spent 355', 'spent 255')";
        sqlx::query(forge).execute(&pool).await.unwrap();
    });
    assert!(folder.fails(5, &["replay", API]).contains("commit 6 does not hold"));
}

#[test]
fn with_a_server_a_replay_runs_its_producers_again() {
    let (_folder, runtime, handle) = audited();
    let serve = |server: Server| {
        let server = server.agent(handle.clone()).token(Token::new("ops", SECRET).role(Role::Operator));
        let listening = runtime.block_on(server.bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/", listening.address());
        runtime.spawn(listening.serve(std::future::pending()));
        url
    };
    // It needs neither a file nor the store.
    let (elsewhere, right) = (Folder::new(), serve(Server::new().reactor("audit", None, auditor(0))));
    let replay = |url: &str, token: &str, code, words| {
        let mut command = elsewhere.command(&["replay", API, "--agent", "audit", "--server", url]);
        let Ran { code: exit, stdout, stderr } = Running::spawn(command.env("WAKELOOP_TOKEN", token)).wait();
        let said = stdout + &stderr;
        assert!(
            exit == Some(code) && said.contains::<&str>(words) && !said.contains(SECRET),
            "{exit:?}: {said}"
        );
    };
    replay(&right, SECRET, 0, "4 reactions, with the same effects");
    replay(
        &serve(Server::new().reactor("audit", None, auditor(1))),
        SECRET,
        5,
        "another effect on total/march",
    );
    replay(&serve(Server::new()), SECRET, 4, "Server::reactor");
    replay(&right, "wrong", 2, "401");
    replay(&right, "", 2, "set WAKELOOP_TOKEN");
    replay("localhost:1", SECRET, 2, "such as http://");
}
