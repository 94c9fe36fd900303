//! rig turns on serde_json's `preserve_order`. A worker that is built with it shares a store with
//! workers that are not, so no hash may depend on the order of keys.

use serde_json::{Value, json};
use wakeloop::receipt::{SigningKey, Trust};
use wakeloop::{Export, Outcome};
use wakeloop_rig::RigAgent;

use crate::stage::{MODEL, Stage, builder, finished, start, tool};

/// A signed ledger that the main crate's tests wrote, without the feature.
const SAVED: &str = include_str!("../../../../tests/core/fixtures/export.json");

fn key() -> SigningKey {
    SigningKey::from_bytes([7; 32])
}

fn reversed(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields.into_iter().rev().map(|(key, it)| (key, reversed(it))).collect(),
        Value::Array(items) => items.into_iter().map(reversed).collect(),
        scalar => scalar,
    }
}

fn wakes_that_hold(export: &Value) -> u64 {
    export.to_string().parse::<Export>().unwrap().verify(&Trust::key(key().public_key())).unwrap().wakes
}

#[test]
fn receipts_from_another_build_hold_in_any_order() {
    assert_eq!(json!({"b": 1, "a": 2}).to_string(), r#"{"b":1,"a":2}"#, "the feature should be on");
    let saved: Value = serde_json::from_str(SAVED).unwrap();
    assert_eq!([wakes_that_hold(&saved), wakes_that_hold(&reversed(saved))], [3, 3]);
}

#[tokio::test]
async fn an_action_has_the_fingerprint_that_another_build_gave_it() {
    let (mut stage, saved) = (Stage::new().await, SAVED.parse::<Export>().unwrap());
    let agent = stage.agent().dynamic_tool(tool("mail", |_, _| Ok(json!({"z": 1, "a": 2}).into()))).build();
    let agent = RigAgent::new(agent, MODEL).govern("post").unwrap().govern("mail").unwrap();
    let handle = start(builder(agent).await.sign_with(key())).await;
    let arguments = Value::clone(&saved.actions[0].arguments);
    let calls = [("post", reversed(arguments.clone())), ("mail", arguments.clone()), ("post", arguments)];
    assert!(stage.calls(calls).await.iter().all(Result::is_ok));
    assert_eq!((finished(&handle, 1).await.outcome, stage.posts().len()), (Outcome::Succeeded, 1));

    let export = handle.export("e").await.unwrap();
    let fingerprints = |it: &Export| Vec::from_iter(it.actions[..2].iter().map(|it| it.fingerprint));
    assert_eq!(fingerprints(&export), fingerprints(&saved));
    // This is how a build without the feature reads it.
    let mut sorted = json!(export);
    sorted.sort_all_objects();
    assert_eq!(wakes_that_hold(&sorted), 1);
}
