//! What is kept of a payload, and what the model sees of that.

use serde_json::{Value, json};
use wakeloop::signal::MAX_PAYLOAD;

use super::{comment, from_github, github, site, stored, told};
use crate::site::Site;

/// The payload of the first signal in the next report.
async fn shown(site: &Site) -> Value {
    let turn = site.process.turn().await;
    let line = turn.report().lines().find(|line| line.starts_with("- just now, ")).unwrap();
    serde_json::from_str(line.split_once(": ").unwrap().1).unwrap()
}

#[tokio::test]
async fn the_model_sees_all_that_matters_of_a_github_payload() {
    let site = site(github()).await;
    let mut payload = comment();
    payload["client_payload"] = json!({"url": "https://api.github.com/ours"});
    assert!(payload.to_string().len() > 8_000);
    assert_eq!(told(from_github(&site, "issue_comment", "1", &payload)).await, "202 stored");

    let shown = shown(&site).await;
    assert_eq!(shown, stored(&site).await[0].payload);
    let kept =
        "/action /issue/number /issue/title /issue/body /issue/html_url /issue/labels/0/name /comment/body
        /comment/user/login /repository/full_name /repository/owner/login /sender/type /client_payload/url";
    for pointer in kept.split_whitespace() {
        assert_eq!(shown.pointer(pointer).expect(pointer), payload.pointer(pointer).unwrap());
    }
    assert_eq!(shown.to_string().matches("api.github.com").count(), 1, "{shown}");
}

#[tokio::test]
async fn the_largest_delivery_is_stored_and_shown_as_json_with_its_cuts_marked() {
    let site = site(github()).await;
    let mut payload = comment();
    payload["comment"]["body"] = "x".repeat(23_000_000).into();
    payload["commits"] = (0..2_000).map(|n| json!({"id": n, "message": "Fix it. ".repeat(100)})).collect();
    assert_eq!(told(from_github(&site, "push", "1", payload)).await, "202 stored");

    let stored = stored(&site).await.remove(0).payload;
    assert!((MAX_PAYLOAD * 9 / 10..=MAX_PAYLOAD).contains(&stored.to_string().len()));
    for payload in [stored, shown(&site).await] {
        assert_eq!([&payload["issue"]["title"], &payload["sender"]["login"]], ["Login fails", "maintainer"]);
        assert!(payload["comment"]["body"].as_str().unwrap().ends_with(" more bytes]"));
        let commits = payload["commits"].as_array().unwrap();
        assert_eq!(commits[0]["id"], 0);
        assert!(commits.last().unwrap().as_str().unwrap().ends_with(" more items]"));
    }
}

#[tokio::test]
async fn fields_name_what_is_kept() {
    let some = json!({"issue/title": "Login fails", "issue/url": comment()["issue"]["url"]});
    for (fields, kept) in [(vec!["/issue/title", "/issue/url", "/absent"], some), (vec![""], comment())] {
        let site = site(github().fields(fields)).await;
        assert_eq!(told(from_github(&site, "issue_comment", "1", comment())).await, "202 stored");
        assert_eq!(stored(&site).await[0].payload, kept);
    }
}
