use serde_json::json;
use wakeloop::Goal;
use wakeloop::goal::{Edit, Status};

use super::{Client, started};
use crate::site::OPERATOR;

#[tokio::test]
async fn a_goal_is_added_noted_on_and_closed_as_a_model_would() {
    let site = started(|agent| agent).await;
    let client = Client::of(&site, OPERATOR).await;
    let goal =
        json!({"title": "Ship", "objective": "Ship 2.0.", "priority": "high", "scratchpad": "Two left."});
    let added = client.ok("add_goal", goal.clone()).await;
    assert_eq!([&added["key"], &added["priority"], &added["added_by"]], ["Ship", "high", "model"]);
    client.refused("add_goal", goal, "it exists already").await;
    assert!(client.report().await.contains("Two left."));

    client.ok("update_goal", json!({"key": "Ship", "scratchpad": "None left.", "status": "completed"})).await;
    let stored = site.process.list_goals("e").await.unwrap().remove(0);
    assert_eq!((stored.status, &*stored.scratchpad), (Status::Completed, "None left."));
    client.refused("update_goal", json!({"key": "Ship", "status": "active"}), "it is closed").await;
    client.refused("update_goal", json!({"key": "Sail", "scratchpad": "?"}), "no such goal").await;
}

#[tokio::test]
async fn of_a_pinned_goal_only_the_scratchpad_changes_and_a_refusal_changes_nothing() {
    let site = started(|agent| agent.goal(Goal::new("Watch", "Watch the build.").pinned())).await;
    let (client, before) = (Client::of(&site, OPERATOR).await, site.process.list_goals("e").await.unwrap());
    for (field, value, why) in [
        ("status", json!("completed"), "the goal is pinned"),
        ("status", json!("archived"), "the goal is pinned"),
        ("status", json!("paused"), "the goal is pinned"),
        ("title", json!("Sleep"), "the goal is pinned"),
        ("objective", json!("Do nothing."), "the goal is pinned"),
        ("done_when", json!("Now."), "the goal is pinned"),
        ("priority", json!("low"), "the goal is pinned"),
        ("pinned", json!(false), "only the user pins"),
    ] {
        client
            .refused("update_goal", json!({"key": "Watch", "scratchpad": "Lost.", field: value}), why)
            .await;
    }
    client
        .refused("update_goal", json!({"key": "Watch", "scratchpad": "x".repeat(8_001)}), "8000 bytes")
        .await;
    assert_eq!(site.process.list_goals("e").await.unwrap(), before);

    let noted =
        client.ok("update_goal", json!({"key": "Watch", "title": "Watch", "scratchpad": "Green."})).await;
    assert_eq!(noted["scratchpad"], "Green.");
}

#[tokio::test]
async fn a_model_cannot_pin_a_goal_undo_the_users_pause_or_crowd_out_their_goals() {
    let site = started(|agent| agent).await;
    site.process.add_goal("e", Goal::new("Theirs", "Wait.")).await.unwrap();
    site.process.update_goal("e", "Theirs", Edit::default().status(Status::Paused)).await.unwrap();
    let client = Client::of(&site, OPERATOR).await;
    client.refused("update_goal", json!({"key": "Theirs", "status": "active"}), "the user paused").await;
    client.refused("update_goal", json!({"key": "Theirs", "pinned": true}), "only the user pins").await;

    for number in 0..20 {
        client.ok("add_goal", json!({"title": format!("Goal {number}"), "objective": "More."})).await;
    }
    client.refused("add_goal", json!({"title": "One more", "objective": "More."}), "too many goals").await;
}

#[tokio::test]
async fn a_wake_that_is_underway_does_not_undo_a_change() {
    let site = started(|agent| agent.goal(Goal::new("Watch", "Watch the build."))).await;
    let turn = site.process.next_turn().await;
    turn.note("Watch", "From the wake.");
    let client = Client::of(&site, OPERATOR).await;
    client.ok("update_goal", json!({"key": "Watch", "scratchpad": "From outside."})).await;
    site.process.succeed(turn).await;
    assert_eq!(client.pages("list_goals", "scratchpad").await, [["From outside."]]);
}
