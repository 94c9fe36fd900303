use serde_json::{Value, json};
use wakeloop::testing::ScriptedModel;
use wakeloop::{Kernel, Tool as _};

use super::{Client, Outside, started};
use crate::site::{OPERATOR, OWNER, Site};

#[tokio::test]
async fn a_kernels_governed_tools_are_offered_once_as_it_shows_them_with_an_entity() {
    let (outside, site) = (Outside::new(), Site::new().await);
    let mail = outside.tool("mail").bind("to", "/email");
    let kernel = Kernel::builder(ScriptedModel::default()).tool(mail.clone());
    let kernel = kernel.tool(wakeloop::tool::ask_a_person()).build().unwrap();
    let handle = site.world.named("mailer", kernel).tool(&mail).build().await.unwrap();
    let site = Site::with(|agent| agent, |server| server.agent(handle)).await;
    let client = Client::at(&format!("{}/mcp/mailer", site.url), OWNER).await;

    let ours = "list_entities get_report list_wakes list_actions list_goals add_goal update_goal wake";
    let artifacts = "list_artifacts list_artifact_commits list_artifact_changes get_artifact_graph";
    assert_eq!(client.names().await.join(" "), format!("{ours} {artifacts} mail"));
    let offered = client.0.list_all_tools().await.unwrap().pop().unwrap();
    let mut schema = offered.schema_as_json_value();
    assert_eq!(schema["properties"].as_object_mut().unwrap().remove("entity").unwrap()["type"], "string");
    assert_eq!(schema, mail.spec().parameters);
    assert_eq!(schema["properties"]["to"], Value::Null);
    assert_eq!(offered.description.unwrap(), "Sends it.");
}

#[tokio::test]
async fn every_tool_is_described_and_says_whether_it_changes_anything() {
    let site = started(|agent| agent.tool(&Outside::new().tool("post"))).await;
    for tool in Client::of(&site, OPERATOR).await.0.list_all_tools().await.unwrap() {
        let (name, hints) = (&*tool.name, tool.annotations.unwrap());
        assert!(tool.description.unwrap().ends_with('.'), "{name}");
        assert_eq!(
            hints.read_only_hint,
            Some(name.starts_with("list_") || name.starts_with("get_")),
            "{name}"
        );
        assert_eq!(hints.destructive_hint == Some(true), ["update_goal", "post"].contains(&name), "{name}");
        assert_eq!(hints.open_world_hint, Some(["wake", "post"].contains(&name)), "{name}");
    }
}

#[tokio::test]
async fn names_that_clash_get_a_prefix_and_the_tool_gets_its_own_arguments() {
    let outside = Outside::new();
    let link = outside.tool_with("link", json!({"properties": {"entity": {"type": "string"}}}));
    let site =
        started(|agent| agent.tool(&outside.tool("wake")).tool(&outside.tool("agent_wake")).tool(&link))
            .await;
    site.process.start("f").await.unwrap();
    let client = Client::of(&site, OPERATOR).await;

    assert_eq!(client.names().await[12..], ["agent_agent_wake", "agent_wake", "link"]);
    client.ok("agent_agent_wake", json!({"entity": "f", "text": "up"})).await;
    client.ok("link", json!({"wakeloop_entity": "f", "entity": "e"})).await;
    assert_eq!(outside.seen(), [json!({"text": "up"}), json!({"entity": "e"})]);
    let actions = site.process.actions("f", 10).await.unwrap();
    assert_eq!(Vec::from_iter(actions.iter().map(|it| &*it.kind)), ["link", "wake"]);
}

#[tokio::test]
async fn the_entity_may_be_left_out_only_while_there_is_exactly_one() {
    let site = Site::new().await;
    let client = Client::of(&site, OPERATOR).await;
    client.refused("get_report", json!({}), "no entity yet").await;
    site.process.start("e").await.unwrap();
    for left_out in [json!({}), json!({"entity": null}), json!({"entity": ""})] {
        assert!(client.ok("get_report", left_out).await.as_str().unwrap().starts_with(r#"# Wake 1 of "e""#));
    }
    site.process.start("f").await.unwrap();
    client.refused("get_report", json!({}), r#"one of ["e", "f"]"#).await;
}

#[tokio::test]
async fn bad_arguments_are_explained_to_the_model() {
    let site = started(|agent| agent).await;
    let client = Client::of(&site, OPERATOR).await;
    client.refused("get_report", json!({"entity": 7}), "must be a string").await;
    client.refused("get_report", json!({"entity": "a\0b"}), "control character").await;
    client.refused("list_entities", json!({"prefix": "\0"}), "control character").await;
    client.refused("list_wakes", json!({"cursor": -1}), "cursor").await;
    client.refused("add_goal", json!({"title": "T"}), "missing field `objective`").await;
    client.refused("update_goal", json!({"key": "k", "status": "done"}), "`completed`").await;
    client.refused("wake", json!({"kind": "github"}), "unknown field `kind`").await;
    client.refused("wake", json!({"signal": "x".repeat(2 << 20)}), "over the limit").await;
}
