//! Memories.

use serde_json::{Value, json};
use wakeloop::kernel::memory::Memory;

use super::*;
use crate::site::tokens;

#[tokio::test]
async fn memories_are_added_once_listed_found_and_deleted() {
    let (site, path) = (site_with(&["e", "other"]).await, format!("{E}/memories"));
    let fact = json!({"text": "Releases go out on Tuesdays."});
    for _ in 0..2 {
        let added = fine(site.post(OWNER, &path, fact.clone()).await);
        has(&added, json!({"number": 1, "kind": "semantic", "by": "user", "outdated": false}));
    }
    for text in ["To release, tag first.", "NUL: \0"] {
        fine(site.post(OWNER, &path, json!({"text": text, "kind": "procedural"})).await);
    }
    assert_eq!(walk(&site, OWNER, &path, 2, "number").await, json!([3, 2, 1]));
    assert_eq!(walk(&site, OWNER, &format!("{path}?kind=procedural"), 1, "number").await, json!([3, 2]));
    assert_eq!(ok(&site, &format!("GET {AGENT}/entities/other/memories")).await["items"], json!([]));

    let search = format!("GET {path}/search?query=tuesday+release");
    has(&ok(&site, &search).await["items"][0], fact.clone());
    has(&ok(&site, &format!("DELETE {path}/1")).await, fact);
    has(&ok(&site, &search).await["items"][0], json!({"number": 2}));
    refused(send(&site, &format!("DELETE {path}/1"), Value::Null).await, 404, "not_found", "no memory 1");
}

#[tokio::test]
async fn what_is_no_memory_or_has_no_entity_is_refused() {
    let (site, path) = (site_with(&["e"]).await, format!("{E}/memories"));
    refused(site.post(OWNER, &path, json!({"text": " "})).await, 400, "invalid", "empty");
    refused(site.post(OWNER, &path, json!({"text": "x".repeat(2_001)})).await, 413, "too_large", "2000");
    refused(site.post(OWNER, &path, json!({"text": "x", "kind": "dream"})).await, 400, "invalid", "semantic");
    refused(site.get(OWNER, &format!("{path}/search?query=")).await, 400, "invalid", "empty");
    let typo = format!("{AGENT}/entities/typo/memories");
    refused(site.post(OWNER, &typo, json!({"text": "x"})).await, 404, "not_found", "no entity");
    assert!(
        tokens().memory("typo", Memory::new()).router().unwrap_err().to_string().contains("no such agent")
    );
}
