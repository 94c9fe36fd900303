use serde_json::{Value, json};

use super::Client;
use crate::audit::{auditor, march, spend};
use crate::site::{OPERATOR, Site};

#[tokio::test]
async fn a_model_reads_artifacts_their_history_and_their_graph() {
    let site = Site::new().await;
    march(&site.process, "e").await;
    let client = Client::of(&site, OPERATOR).await;
    let totals =
        client.ok("list_artifacts", json!({"kind": "total", "part": "", "branch": "", "cursor": ""})).await;
    assert_eq!((&totals["items"][0]["value"], &totals["kinds"]["expense"]), (&json!(355), &json!(2)));
    assert_eq!(client.pages("list_artifact_commits", "number").await, [[6, 5, 4, 3, 2, 1]]);
    for which in [json!({"from": 3, "to": 4}), json!({"key": "expense/taxi"})] {
        let changes = client.ok("list_artifact_changes", which).await;
        assert_eq!(changes["items"][0]["fields"], json!([{"path": "/euros", "before": 40, "after": 55}]));
    }
    let report = client.ok("get_artifact_graph", json!({"key": "answer/march"})).await;
    assert!(report.as_str().unwrap().contains("cites -> expense/taxi"), "{report}");
    let upwards = json!({"key": "expense/hotel", "dependents": true, "format": "json"});
    assert_eq!(client.ok("get_artifact_graph", upwards).await["nodes"][2]["key"], "answer/march");
    client.refused("get_artifact_graph", json!({"key": "answer/april"}), "no artifact answer/april").await;
}

#[tokio::test]
async fn many_and_large_artifacts_come_in_bounded_replies() {
    let (site, names) = (Site::new().await, Vec::from_iter((0..70).map(|number| format!("{number:0190}"))));
    spend(auditor(0), &site.process, "e", &Vec::from_iter(names.iter().map(|name| (&**name, 1)))).await;
    let (context, mut patch) = (
        wakeloop::artifact::Context::open(&site.process.shelf("e").unwrap()),
        wakeloop::artifact::Patch::default(),
    );
    patch.put_json(&"note/long".parse().unwrap(), "x".repeat(500_000).into()).unwrap();
    context.commit(&patch, "").await.unwrap();

    let client = Client::of(&site, OPERATOR).await;
    assert_eq!(client.pages("list_artifacts", "key").await.concat().len(), 74);
    let bounded = async |tool, arguments: Value, words| {
        let reply = client.ok(tool, arguments).await.to_string();
        assert!(reply.len() < 33_000 && reply.contains(words), "{reply}");
    };
    bounded("list_artifacts", json!({"kind": "note"}), "[cut").await;
    bounded("list_artifact_changes", json!({}), "[cut").await;
    bounded("get_artifact_graph", json!({"key": "answer/march"}), "there are more artifacts").await;
    bounded("get_artifact_graph", json!({"key": "answer/march", "format": "json"}), r#""truncated":true"#)
        .await;
}
