//! The stream of a process's events.

use reqwest::Method;
use serde_json::{Value, json};
use wakeloop::wake::Move;

use super::stream::Stream;
use super::*;
use crate::site::{ACME, READER};

const EVENTS: &str = "/v1/events";

#[tokio::test]
async fn a_wake_is_seen_as_it_happens() {
    let site = site_with(&["e"]).await;
    let mut stream = Stream::open(&site, READER, EVENTS).await;
    site.process.wake("e").await.unwrap();
    let turn = soon(site.process.turn()).await;
    let began = stream.through("wake_began").await.pop().unwrap();
    has(&began, json!({"version": 1, "agent": "agent", "entity": "e", "wake": 1, "trigger": "call"}));
    assert_eq!(stream.event().await.unwrap()["report"], turn.report());

    let text = "One.\n\nid: 7\r\ndata: two";
    turn.record(&Move::Said { text: text.into() });
    assert_eq!(stream.event().await.unwrap()["step"], json!({"type": "said", "text": text}));
    turn.act(Action::new("post", "Hello."), "sent").await.unwrap();
    has(&stream.through("acted").await.pop().unwrap()["action"], json!({"state": "done", "result": "sent"}));
    turn.succeed();
    assert_eq!(stream.through("wake_finished").await.pop().unwrap()["record"]["entry"], "All is well.");
}

#[tokio::test]
async fn a_reconnect_loses_and_repeats_nothing_even_before_the_first_event() {
    let site = Site::new().await;
    let first = Stream::open(&site, READER, EVENTS).await.frame().await.unwrap();
    assert_eq!(first.data, None);
    let by_query = format!("{EVENTS}?last_event_id={}", first.id.unwrap());
    for number in 0..100 {
        site.process.start(number.to_string()).await.unwrap();
    }
    let mut stream = Stream::open(&site, READER, &by_query).await;
    for number in 0..40 {
        assert_eq!(stream.event().await.unwrap()["entity"], number.to_string());
    }
    let mut stream = Stream::resume(&site, READER, &by_query, &stream.last_id).await;
    for number in 40..100 {
        assert_eq!(stream.event().await.unwrap()["entity"], number.to_string());
    }
}

#[tokio::test]
async fn an_id_from_elsewhere_gives_missed_and_then_what_is_kept() {
    let (site, other) = (site_with(&["acme/api"]).await, Site::new().await);
    let id = async |site| Stream::open(site, READER, EVENTS).await.frame().await.unwrap().id.unwrap();
    for id in [id(&other).await, id(&site).await + "999", "nonsense".into()] {
        let mut stream = Stream::resume(&site, ACME, EVENTS, &id).await;
        has(&stream.event().await.unwrap(), json!({"type": "missed", "agent": "agent"}));
        has(&stream.event().await.unwrap(), json!({"type": "started", "entity": "acme/api"}));
    }
}

#[tokio::test]
async fn a_stalled_reader_holds_up_nothing_and_is_told_what_it_missed() {
    let site = site_with(&["e"]).await;
    let mut stalled = Stream::open(&site, READER, EVENTS).await;
    let early = stalled.frame().await.unwrap().id.unwrap();
    site.process.wake("e").await.unwrap();
    let turn = soon(site.process.turn()).await;
    // Twice what the log keeps.
    for _ in 0..8 {
        (0..1_000).for_each(|_| turn.record(&Move::Said { text: "x".repeat(4_000) }));
        ok(&site, &format!("GET {E}")).await;
    }
    soon(site.process.succeed(turn)).await;

    stalled.through("missed").await;
    let mut late = Stream::resume(&site, READER, EVENTS, &early).await;
    assert_eq!(late.event().await.unwrap()["type"], "missed");
    assert_eq!(late.event().await.unwrap()["type"], "moved");
}

#[tokio::test]
async fn a_stream_shows_only_what_its_token_and_its_filter_allow_and_ends_with_the_agent() {
    let site = Site::new().await;
    let mut streams = Vec::new();
    for (token, filter, entities) in [
        (ACME, "", json!(["acme/api", "acme/web", null])),
        (READER, "agent=agent&entity=e", json!(["e", null])),
    ] {
        streams.push((Stream::open(&site, token, &format!("{EVENTS}?{filter}")).await, entities));
    }
    refused(site.get(ACME, &format!("{EVENTS}?entity=e")).await, 404, "not_found", "no entity");
    for entity in ["acme/api", "e", "acme", "acme/web"] {
        site.process.start(entity).await.unwrap();
    }
    site.process.shutdown().await;
    for (mut stream, entities) in streams {
        let events = stream.through("shut_down").await;
        assert_eq!(Value::from_iter(events.iter().map(|event| event["entity"].clone())), entities);
        assert_eq!(stream.event().await, None);
    }
}

#[tokio::test]
async fn a_quiet_stream_is_kept_alive_with_its_place() {
    let site = Site::new().await;
    let mut quiet = Stream::open(&site, READER, &format!("{EVENTS}?entity=quiet")).await;
    let mut all = Stream::open(&site, READER, EVENTS).await;
    quiet.frame().await;
    site.process.start("e").await.unwrap();
    all.event().await;
    while quiet.last_id != all.last_id {
        skip(15).await;
        assert_eq!(quiet.frame().await.unwrap().data, None);
    }
}

#[tokio::test]
async fn a_token_has_a_hundred_streams_and_waits_open_at_most() {
    let site = site_with(&["e"]).await;
    let mut streams = Vec::new();
    for _ in 0..100 {
        streams.push(Stream::open(&site, OWNER, EVENTS).await);
    }
    for path in [EVENTS, &format!("{E}/wakes/1?wait=60")] {
        refused(site.get(OWNER, path).await, 429, "too_many", "100 streams");
    }
    fine(site.get(OWNER, E).await);
    Stream::open(&site, READER, EVENTS).await;

    streams.pop();
    let ask = || site.request(Method::GET, EVENTS).bearer_auth(OWNER).send();
    soon(async { while ask().await.unwrap().status() != 200 {} }).await;
}
