//! Requests that are malformed, or past a limit.

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;

use super::*;

async fn signal(site: &Site, kind: &str, body: String) -> Answer {
    let request = site.request(Method::POST, &format!("{E}/signals")).bearer_auth(OWNER);
    answer(request.header("content-type", kind).body(body)).await
}

/// Sends the head of a request for a signal, and no more.
async fn begin(site: &Site, headers: &str) -> TcpStream {
    let mut socket = TcpStream::connect(site.url.trim_start_matches("http://")).await.unwrap();
    let head = format!(
        "POST {E}/signals HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {OWNER}\r\n{headers}\r\n\r\n"
    );
    socket.write_all(head.as_bytes()).await.unwrap();
    socket
}

async fn hear(socket: &mut TcpStream, ending: &str) -> String {
    let mut heard = String::new();
    while !heard.ends_with(ending) {
        heard.push(soon(socket.read_u8()).await.unwrap().into());
    }
    heard
}

#[tokio::test]
async fn a_malformed_body_is_refused_with_its_cause() {
    let site = site_with(&["e"]).await;
    let nested =
        |levels| format!(r#"{{"kind": "k", "payload": {}{}}}"#, "[".repeat(levels), "]".repeat(levels));
    for (body, words) in [
        (String::new(), "missing field `kind`"),
        (r#"{"kind": 7}"#.into(), "kind: invalid type"),
        (r#"{"kind": "k", "paylod": 1}"#.into(), "unknown field `paylod`"),
        (r#"{"kind": "k", "kind": "j"}"#.into(), "duplicate field `kind`"),
        (r#"{"kind": "k"} {}"#.into(), "trailing characters"),
        (r#"{"kind": "k""#.into(), "EOF"),
        (r#"["k", null]"#.into(), "must be a JSON object"),
        (r#"{"kind": "a\u0000"}"#.into(), "control character"),
        (nested(101), "more than 100 levels"),
        (nested(100_000), "recursion limit"),
    ] {
        let answer = signal(&site, "application/json", body).await;
        refused(answer, 400, "invalid", words);
    }
    refused(signal(&site, "text/plain", r#"{"kind": "k"}"#.into()).await, 415, "not_json", "Content-Type");
    assert_eq!(site.process.signals("e", 9).await.unwrap(), []);

    fine(signal(&site, "Application/JSON; charset=utf-8", format!("\u{feff}\r\n{}\r\n", nested(100))).await);
}

#[tokio::test]
async fn a_malformed_path_or_query_is_refused_with_its_cause() {
    let site = site_with(&["e"]).await;
    for (rest, words) in [
        ("entities?limit=0", "limit: must be from 1 to 1000"),
        ("entities?limit=1001", "limit: must be from 1 to 1000"),
        ("entities?limit=many", "limit"),
        ("entities?limt=1", "unknown parameter \"limt\""),
        ("entities?after=%00", "after"),
        ("entities?prefix=%00", "prefix"),
        ("entities/e?wait=1", "takes none"),
        ("entities/e/wakes?after=e", "after"),
        ("entities/e/wakes/1?wait=61", "wait: must be from 0 to 60"),
        ("entities/e/wakes/18446744073709551616", "wake"),
        ("entities/%00", "control character"),
        ("entities/%FF", "UTF-8"),
    ] {
        refused(site.get(OWNER, &format!("{AGENT}/{rest}")).await, 400, "invalid", words);
    }
    refused(site.get(OWNER, &format!("{AGENT}/entities/acme/api")).await, 404, "not_found", "%2F");
    refused(send(&site, &format!("DELETE {AGENT}"), Value::Null).await, 405, "wrong_method", "DELETE");
    for rest in ["wakes?after=", "actions?after=", "signals?after="] {
        fine(site.get(OWNER, &format!("{E}/{rest}{}", u64::MAX)).await);
    }
}

#[tokio::test]
async fn the_largest_payload_fits_however_it_is_escaped_and_a_larger_body_is_not_read() {
    let site = site_with(&["e"]).await;
    let body = |letters| format!(r#"{{"kind": "k", "payload": "{}"}}"#, r"\u00e9".repeat(letters));
    fine(signal(&site, "application/json", body((1 << 19) - 1)).await);
    refused(signal(&site, "application/json", body(1 << 19)).await, 413, "too_large", "payload");

    let mut announced = begin(&site, "content-length: 4194305").await;
    let reply = hear(&mut announced, "}").await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("4194304 bytes"), "{reply}");
    let mut chunked = begin(&site, "transfer-encoding: chunked").await;
    chunked.write_all(format!("400001\r\n{}", " ".repeat(0x40_0001)).as_bytes()).await.unwrap();
    assert!(hear(&mut chunked, "}").await.starts_with("HTTP/1.1 413"));
}

#[tokio::test]
async fn a_body_that_does_not_arrive_is_given_up_on() {
    let site = site_with(&["e"]).await;
    let mut socket = begin(&site, "content-length: 9\r\nexpect: 100-continue").await;
    hear(&mut socket, "100 Continue\r\n\r\n").await;
    skip(30).await;
    let reply = hear(&mut socket, "}").await;
    assert!(reply.starts_with("HTTP/1.1 408") && reply.contains("too_slow"), "{reply}");
}

#[tokio::test]
async fn no_reply_is_cached_or_sniffed() {
    let site = site_with(&["e"]).await;
    for (token, path) in [(OWNER, E), (OWNER, "/v1/events"), (OWNER, "/v1/lost"), ("wrong", E)] {
        let response = site.request(Method::GET, path).bearer_auth(token).send().await.unwrap();
        let header = |name| {
            json!(Vec::from_iter(response.headers().get_all(name).iter().map(|it| it.to_str().unwrap())))
        };
        assert_eq!(
            [header("cache-control"), header("x-content-type-options")],
            [json!(["no-store"]), json!(["nosniff"])]
        );
    }
}
