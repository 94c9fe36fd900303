//! Goals and follow-ups.

use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_goal_is_added_once_edited_and_listed_by_priority() {
    let (site, goals) = (site_with(&["e"]).await, format!("{E}/goals"));
    let goal =
        json!({"key": "ship/2", "title": "Ship", "objective": "Go.", "done_when": "Tagged", "pinned": true});
    has(&fine(site.post(OWNER, &goals, goal.clone()).await), goal);
    let again = json!({"key": "ship/2", "title": "Other", "objective": ""});
    assert_eq!(fine(site.post(OWNER, &goals, again).await)["title"], "Ship");
    for (title, priority) in [("a", "low"), ("z", "high")] {
        fine(site.post(OWNER, &goals, json!({"title": title, "objective": "", "priority": priority})).await);
    }
    assert_eq!(walk(&site, OWNER, &goals, 1, "key").await, json!(["z", "ship/2", "a"]));

    let edit = json!({"status": "completed", "scratchpad": "NUL: \0", "pinned": false});
    let edited = fine(send(&site, &format!("PATCH {goals}/ship%2F2"), edit.clone()).await);
    has(&edited, edit);
    has(&edited, json!({"title": "Ship", "done_when": "Tagged"}));
    assert_eq!(walk(&site, OWNER, &goals, 2, "key").await, json!(["z", "a", "ship/2"]));

    refused(send(&site, &format!("PATCH {goals}/lost"), Value::Null).await, 404, "not_found", "lost");
    let long = json!({"scratchpad": "x".repeat(8_001)});
    refused(send(&site, &format!("PATCH {goals}/a"), long).await, 413, "too_large", "scratchpad");
}

#[tokio::test]
async fn a_goal_can_ask_for_a_wake() {
    let site = site_with(&["e"]).await;
    let goal = json!({"title": "Ship", "objective": "Chase the blockers.", "wake": true});
    fine(site.post(OWNER, &format!("{E}/goals"), goal).await);
    assert!(soon(site.process.turn()).await.report().contains("Chase the blockers."));
}

#[tokio::test]
async fn follow_ups_are_listed_by_date_bring_a_wake_forward_and_close() {
    let (site, path) = (site_with(&["e"]).await, format!("{E}/follow-ups"));
    let promise =
        async |due: &str| site.post(OWNER, &path, json!({"promise": "Ask again.", "due": due})).await;
    for due in ["9999-01-01T00:00:00Z", "2026-01-05T12:05:00.5Z", "2026-01-05T13:05:00+01:00"] {
        fine(promise(due).await);
    }
    assert_eq!(walk(&site, OWNER, &path, 1, "number").await, json!([3, 2, 1]));
    let ahead = ok(&site, &format!("GET {E}/upcoming?limit=4")).await;
    has(&ahead["items"][0], json!({"at": "2026-01-05T12:05:00Z", "by": "follow_up"}));
    assert_eq!(ahead["items"].as_array().unwrap().len(), 4);

    assert_eq!(ok(&site, &format!("DELETE {path}/3")).await["promise"], "Ask again.");
    refused(send(&site, &format!("DELETE {path}/3"), Value::Null).await, 404, "not_found", "follow-up 3");
    for due in ["tomorrow", "2026-01-05T12:00:00", "0000-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z"] {
        refused(promise(due).await, 400, "invalid", "due");
    }
}
