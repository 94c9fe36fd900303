//! The HTTP API.

mod access;
mod actions;
mod artifacts;
mod entities;
mod events;
mod goals;
mod limits;
mod memories;
mod mounting;
mod openapi;
mod runs;
mod stream;
mod wakes;

use std::time::Duration;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use wakeloop::Action;

use crate::site::{OWNER, Site, answer};

const AGENT: &str = "/v1/agents/agent";
/// The entity `e`.
const E: &str = "/v1/agents/agent/entities/e";

type Answer = (StatusCode, Value);

async fn site_with(entities: &[&str]) -> Site {
    let site = Site::new().await;
    for entity in entities {
        site.process.start(entity).await.unwrap();
    }
    site
}

/// Sends a request such as `PUT /v1/...`, with no body if that is `null`.
async fn send_as(site: &Site, token: &str, line: &str, body: Value) -> Answer {
    let (method, path) = line.split_once(' ').unwrap();
    let request = site.request(method.parse::<Method>().unwrap(), path).bearer_auth(token);
    soon(answer(if body.is_null() { request } else { request.json(&body) })).await
}

async fn send(site: &Site, line: &str, body: Value) -> Answer {
    send_as(site, OWNER, line, body).await
}

/// The body of the reply to a request that has none and must succeed.
async fn ok(site: &Site, line: &str) -> Value {
    fine(send(site, line, Value::Null).await)
}

#[track_caller]
fn fine((status, body): Answer) -> Value {
    assert!(status.is_success(), "{status}: {body}");
    body
}

#[track_caller]
fn refused((status, body): Answer, expected: u16, code: &str, words: &str) {
    assert_eq!((status.as_u16(), body["code"].as_str()), (expected, Some(code)), "{body}");
    assert!(body["message"].as_str().unwrap().contains(words), "{words:?} is not in {body}");
}

/// Fails unless `value` has the fields of `part`.
#[track_caller]
fn has(value: &Value, part: Value) {
    for (name, expected) in part.as_object().unwrap() {
        assert_eq!(value.get(name), Some(expected), "{name} of {value}");
    }
}

/// One field of each item of a listing, read `limit` at a time.
async fn walk(site: &Site, token: &str, path: &str, limit: usize, field: &str) -> Value {
    let (mut found, mut after) = (Vec::new(), String::new());
    loop {
        let joint = if path.contains('?') { '&' } else { '?' };
        let page = fine(site.get(token, &format!("{path}{joint}limit={limit}&after={after}")).await);
        let items = page["items"].as_array().unwrap();
        assert!(after.is_empty() || !items.is_empty(), "the page before was the last");
        found.extend(items.iter().map(|item| item[field].clone()));
        let Some(next) = page["next"].as_str() else { return found.into() };
        assert_eq!(items.len(), limit);
        after = encoded(next);
    }
}

fn encoded(id: &str) -> String {
    id.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_mins(1), future).await.expect("it should not take a minute")
}

/// Asks until the answer is as wanted.
async fn until(site: &Site, path: &str, wanted: impl Fn(&Answer) -> bool) -> Value {
    let asking = async {
        loop {
            match site.get(OWNER, path).await {
                answer if wanted(&answer) => return answer.1,
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    };
    soon(asking).await
}

/// Moves the clock of the server's own timers, which is not the store's.
async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}

/// Gives an entity a wake that leaves an approval, a question and an unknown action. Returns their paths.
async fn needs_a_person(site: &Site, entity: &str) -> [String; 3] {
    site.process.start(entity).await.unwrap();
    site.process.wake(entity).await.unwrap();
    let turn = soon(site.process.turn()).await;
    turn.act_in_vain(Action::new("pay", json!({"euros": 5})).needs_approval()).await.unwrap_err();
    turn.ask("Which one?").await.unwrap_err();
    turn.perform(Action::new("post", "Hello."), async |_| Err::<(), _>("the line broke".into()))
        .await
        .unwrap_err();
    site.process.succeed(turn).await;
    let actions = site.process.actions(entity, 3).await.unwrap();
    [2, 1, 0].map(|at| format!("{AGENT}/actions/{}", encoded(&actions[at].id().to_string())))
}
