//! Artifacts, their history and their replay.

use serde_json::{Value, json};
use wakeloop::artifact::{Context, Patch};
use wakeloop::compose::pipe;

use super::*;
use crate::audit::{auditor, march, spend};
use crate::site::tokens;

const ALL: &str = "/v1/agents/agent/entities/e/artifacts";

#[tokio::test]
async fn artifacts_are_listed_with_their_history_and_changes() {
    let site = Site::new().await;
    march(&site.process, "e").await;
    let list = async |rest: &str, field| walk(&site, OWNER, &format!("{ALL}{rest}"), 1, field).await;
    assert_eq!(list("?kind=expense", "key").await, json!(["expense/hotel", "expense/taxi"]));
    assert_eq!(list("", "by").await.as_array().unwrap().len(), 5);
    assert_eq!(list("/commits", "producer").await, json!(["say", "sum", null, "say", "sum", null]));
    assert_eq!(list("/changes?from=3", "key").await, json!(["answer/march", "expense/taxi", "total/march"]));
    assert_eq!(
        list("/changes?to=4", "fields").await,
        json!([[{"path": "/euros", "before": 40, "after": 55}]])
    );
    assert_eq!(list("/expense%2Ftaxi/versions", "change").await, json!(["changed", "created"]));
    let total = json!({"value": 355, "version": 5, "by": "sum on every expense"});
    has(&ok(&site, &format!("GET {ALL}/total%2Fmarch")).await, total);
    has(
        &ok(&site, &format!("GET {ALL}/summary")).await,
        json!({"commit": 6, "producers": ["say", "sum"], "due": []}),
    );
}

#[tokio::test]
async fn the_graph_comes_in_three_forms_and_shows_what_a_branch_made_stale() {
    let site = Site::new().await;
    march(&site.process, "e").await;
    let graph = async |key: &str, query: &str| ok(&site, &format!("GET {ALL}/{key}/graph?{query}")).await;
    let cites = json!({"from": "answer/march", "relation": "cites", "to": "expense/taxi"});
    assert!(graph("answer%2Fmarch", "").await["edges"].as_array().unwrap().contains(&cites));
    assert!(
        graph("answer%2Fmarch", "format=report").await.as_str().unwrap().contains("cites -> expense/taxi")
    );
    assert!(graph("answer%2Fmarch", "format=mermaid").await.as_str().unwrap().starts_with("flowchart LR"));

    let (context, mut patch) = (Context::open(&site.process.shelf("e").unwrap()), Patch::default());
    patch.remove(&"expense/hotel".parse().unwrap());
    context.branch("cheaper").await.unwrap().commit(&patch, "").await.unwrap();
    for (query, stale) in [("", false), ("branch=cheaper", true)] {
        let nodes = graph("total%2Fmarch", &format!("dependents=true&{query}")).await["nodes"].take();
        assert_eq!((&nodes[0]["stale"], &nodes[1]["key"]), (&json!(stale), &json!("answer/march")));
    }
}

#[tokio::test]
async fn a_replay_runs_the_served_producers_and_names_where_they_differ() {
    let served = |server: wakeloop::server::Server| {
        server.reactor("agent", None, auditor(0)).reactor("agent", Some("audit"), auditor(1))
    };
    let site = Site::with(|agent| agent, served).await;
    march(&site.process, "e").await;
    spend(pipe().with("audit", auditor(0)), &site.process, "e", &[("taxi", 9)]).await;

    let (before, replay) = (site.process.export("e").await.unwrap(), format!("POST {ALL}/replay"));
    let hash = ok(&site, &format!("GET {ALL}/summary")).await["hash"].take();
    has(
        &ok(&site, &replay).await,
        json!({"same": true, "hash": hash, "commits": 6, "replayed": 4, "skipped": 0}),
    );
    let difference = "commit 2 does not hold: sum on every expense now has another effect on total/march";
    has(&ok(&site, &format!("{replay}?part=audit")).await, json!({"same": false, "difference": difference}));
    refused(
        send(&site, &format!("{replay}?part=other"), Value::Null).await,
        409,
        "no_reactor",
        "Server::reactor",
    );
    assert_eq!(site.process.export("e").await.unwrap(), before);
    assert!(
        tokens()
            .reactor("typo", None, auditor(0))
            .router()
            .unwrap_err()
            .to_string()
            .contains("no such agent")
    );
}

#[tokio::test]
async fn what_is_not_there_is_named() {
    let site = Site::new().await;
    march(&site.process, "e").await;
    for (rest, status, words) in [
        ("/total%2Fapril", 404, "no artifact total/april"),
        ("/total%2Fapril/versions", 404, "no artifact"),
        ("/changes?to=7", 404, "no commit 7"),
        ("?branch=typo", 404, "no branch"),
        ("/total", 400, "a kind, a slash and an id"),
        ("?kind=a%2Fb", 400, "kind"),
        ("?part=%00", 400, "control character"),
    ] {
        let code = if status == 404 { "not_found" } else { "invalid" };
        refused(site.get(OWNER, &format!("{ALL}{rest}")).await, status, code, words);
    }
    refused(
        site.get(OWNER, &format!("{AGENT}/entities/typo/artifacts")).await,
        404,
        "not_found",
        "no entity",
    );
}
