use serde_json::{Value, json};
use wakeloop::goal::Edit;
use wakeloop::store::Scope;
use wakeloop::{Action, Goal, Limits, Signal};

use super::{Client, Outside, started};
use crate::site::{OPERATOR, READER, Site};

#[tokio::test]
async fn the_report_is_what_the_next_wake_is_told_and_writes_nothing() {
    let site = Site::with(|agent| agent.goal(Goal::new("Watch", "Watch the build.")), |server| server).await;
    // Through its scope, the handle is not set working.
    let scope: &Scope = &site.process;
    scope.start("e").await.unwrap();
    scope.wake_with("e", Signal::new("github", json!({"issue": 7}))).await.unwrap();

    let before = json!(scope.export("e").await.unwrap());
    let report = Client::of(&site, READER).await.report().await;
    assert_eq!(json!(scope.export("e").await.unwrap()), before);
    assert!(report.contains(r#"{"issue":7}"#), "{report}");
    site.process.resume().await.unwrap();
    assert_eq!(site.process.turn().await.report(), report);
}

#[tokio::test]
async fn the_report_does_not_take_a_wake_that_is_underway_for_an_interrupted_one() {
    let site = started(|agent| agent).await;
    let turn = site.process.next_turn().await;
    turn.act_and_be_cut_off(Action::new("post", "hi")).await;
    let report = Client::of(&site, READER).await.report().await;
    assert!(!report.contains("interrupted") && !report.contains("unknown"), "{report}");
    assert_eq!(site.process.succeed(turn).await.attempts, 1);
}

#[tokio::test]
async fn the_ledger_comes_in_pages_of_bounded_size() {
    let limits = Limits::default().actions_per_wake(50);
    let site = started(|agent| agent.limits(limits).tool(&Outside::new().tool("post"))).await;
    let client = Client::of(&site, OPERATOR).await;
    for number in 0..25 {
        client.ok("post", json!({"text": format!("{number} {}", "x".repeat(20_000))})).await;
    }
    for tool in ["list_wakes", "list_actions"] {
        let pages = client.pages(tool, "number").await;
        assert_eq!(pages.concat(), Vec::from_iter((1..=25).rev().map(Value::from)), "{tool}");
        assert_eq!(pages.len(), 2, "{tool}");
        assert!(client.ok(tool, json!({})).await.to_string().len() < 33_000, "{tool}");
    }
}

#[tokio::test]
async fn long_goals_are_paged_whole() {
    let (site, notes) = (started(|agent| agent).await, "x".repeat(8_000));
    for key in ["a", "b", "c", "d", "e"] {
        site.process.add_goal("e", Goal::new(key, "Take notes.")).await.unwrap();
        site.process.update_goal("e", key, Edit::default().scratchpad(&notes)).await.unwrap();
    }
    let client = Client::of(&site, READER).await;
    assert_eq!(client.pages("list_goals", "key").await, [vec!["a", "b", "c"], vec!["d", "e"]]);
    assert_eq!(client.pages("list_goals", "scratchpad").await.concat(), [&*notes; 5]);
}

#[tokio::test]
async fn entities_are_paged_and_found_by_prefix() {
    let (site, ids) = (Site::new().await, Vec::from_iter((10..50).map(|number| format!("e{number}"))));
    site.process.start_many(ids.clone()).await.unwrap();
    let client = Client::of(&site, READER).await;
    assert_eq!(client.pages("list_entities", "id").await, [&ids[..20], &ids[20..]]);
    let found = client.ok("list_entities", json!({"prefix": "e2"})).await;
    assert_eq!((found["items"].as_array().unwrap().len(), &found["items"][0]["id"]), (10, &json!("e20")));
}
