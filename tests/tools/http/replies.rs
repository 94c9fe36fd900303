use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use futures_util::stream;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};
use wakeloop::governed;
use wakeloop::tool::Http;

use super::{Api, TOKEN, tool};
use crate::{agent, assert_fails, call};

async fn send(tool: &Http) -> Result<String, String> {
    call(tool, json!({})).await
}

async fn answering(status: u16, body: impl ToString) -> Api {
    let answer = (StatusCode::from_u16(status).unwrap(), body.to_string());
    Api::new(move |_| answer.clone()).await
}

async fn by_status() -> Api {
    Api::new(|path| (path[1..].parse::<StatusCode>().unwrap(), [("retry-after", "120")])).await
}

#[tokio::test]
async fn only_a_status_that_promises_that_nothing_happened_is_not_done() {
    let api = by_status().await;
    let post = api.tool("POST", "/{id}");
    let answered = async |status: u16| call(&post, json!({"id": status})).await;
    assert_eq!(answered(204).await.unwrap(), "HTTP 204 No Content");
    for status in [400, 401, 403, 404, 413, 422] {
        assert_fails(answered(status).await, "not done", &format!("HTTP {status}"));
    }
    assert_fails(answered(429).await, "not done", "asks for a wait of 2m");
    for status in [302, 406, 408, 409, 499, 500, 502, 503, 504] {
        assert_fails(answered(status).await, "failed", &format!("HTTP {status}"));
    }
    assert_eq!(api.count(), 17);
}

#[tokio::test]
async fn in_a_wake_a_refused_call_may_be_made_again_and_an_unknown_one_may_not() {
    let (api, agent) = (by_status().await, agent().await);
    let (post, turn) = (governed(api.tool("POST", "/{id}")), agent.next_turn().await);
    for _ in 0..2 {
        assert_fails(turn.call(&post, json!({"id": 429})).await, "Not done", "safe to try again");
    }
    assert_fails(turn.call(&post, json!({"id": 503})).await, "Outcome unknown", "HTTP 503");
    assert!(turn.call(&post, json!({"id": 503})).await.is_err());
    assert_eq!(api.count(), 3);
}

#[tokio::test]
async fn a_failure_to_connect_is_not_done() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let refused = tool("POST", &format!("http://{}", closed.local_addr().unwrap()));
    assert_fails(send(&refused).await, "not done", "connect");
    let no_tls = answering(200, "").await.url.replace("http", "https");
    assert_fails(send(&tool("POST", &no_tls)).await, "not done", &no_tls);
}

#[tokio::test]
async fn a_lost_broken_or_stalled_reply_is_unknown() {
    for reply in ["", "nonsense\r\n\r\n", "HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let post = tool("POST", &format!("http://{}", listener.local_addr().unwrap()));
        let (result, ()) = tokio::join!(send(&post), async {
            let (mut socket, _) = listener.accept().await.unwrap();
            while socket.read_u8().await.unwrap() != b'}' {}
            socket.write_all(reply.as_bytes()).await.unwrap();
        });
        assert_fails(result, "failed", "http://127.0.0.1");
    }
    let stalled = Api::new(|_| Body::from_stream(stream::pending::<std::io::Result<String>>())).await;
    let post = stalled.tool("POST", "/").timeout(Duration::from_millis(200));
    assert_fails(send(&post).await, "failed", "took longer than");
}

#[tokio::test]
async fn failure_inside_a_200_is_not_done_unless_the_body_leaves_a_doubt() {
    let slack = async |status, body: &str| {
        let post = answering(status, body).await.tool("POST", "/").max_bytes(60);
        let post = post.succeeds_if("/ok", true).unwrap().error_at("/error").unwrap();
        send(&post.unknown_if("/error", ["internal_error", "fatal_error"]).unwrap()).await
    };
    assert_eq!(slack(200, r#"{"ok": true}"#).await.unwrap(), r#"{"ok":true}"#);
    for (status, body, outcome, cause) in [
        (200, r#"{"ok": false, "error": "not_in_channel"}"#, "not done", "OK: \"not_in_channel\""),
        (200, r#"{"ok": false, "error": "fatal_error"}"#, "failed", "fatal_error"),
        (400, r#"{"ok": false, "error": "internal_error"}"#, "failed", "internal_error"),
        (500, r#"{"ok": false, "error": "oops"}"#, "failed", "oops"),
        (200, r#"{"ok": "true"}"#, "failed", "nothing like true at \"/ok\""),
        (200, "{}", "failed", "nothing like"),
        (200, "<html>", "failed", "<html>"),
        (200, &format!(r#"{{"ok": false}}{:60}"#, ""), "failed", "over the limit of 60 bytes"),
    ] {
        assert_fails(slack(status, body).await, outcome, cause);
    }
}

#[tokio::test]
async fn an_error_inside_a_200_is_unknown_when_nothing_says_what_success_is() {
    let with =
        async |body| send(&answering(200, body).await.tool("POST", "/").error_at("/errors").unwrap()).await;
    assert_fails(with(json!({"errors": ["half of it"]})).await, "failed", "half of it");
    assert_eq!(with(json!({"errors": []})).await.unwrap(), r#"{"errors":[]}"#);
}

#[tokio::test]
async fn a_long_or_binary_answer_to_a_success_is_still_done() {
    let endless = Api::new(|_| Body::from_stream(stream::repeat_with(|| std::io::Result::Ok("éé")))).await;
    let cut = send(&endless.tool("POST", "/").max_bytes(3)).await;
    assert_eq!(cut.unwrap(), "é\n[cut: only the first 3 bytes were read]");
    assert_eq!(
        send(&answering(200, "\0").await.tool("POST", "/")).await.unwrap(),
        "[left out: a binary body]"
    );
}

#[tokio::test]
async fn only_a_get_follows_redirects_and_only_within_its_origin() {
    let other = answering(200, "elsewhere").await;
    let away = other.url.clone();
    let api = Api::new(move |path| match path {
        "/here" => "here".into_response(),
        "/away" => Redirect::temporary(&away).into_response(),
        "/loop" => Redirect::temporary("/loop").into_response(),
        "/gone" => StatusCode::NOT_FOUND.into_response(),
        _ => Redirect::temporary(path.trim_start_matches("/to")).into_response(),
    })
    .await;
    assert_fails(send(&api.tool("POST", "/to/here")).await, "failed", "HTTP 307");
    assert_eq!(api.count(), 1);
    let get = async |path| send(&api.tool("GET", path).secret_header("x-team", TOKEN).unwrap()).await;
    assert_eq!(
        (get("/to/here").await.unwrap(), api.header("x-team").unwrap()),
        ("here".into(), TOKEN.into())
    );
    assert_fails(get("/to/gone").await, "failed", "HTTP 404");
    assert_fails(get("/loop").await, "failed", "HTTP 307");
    assert_fails(get("/away").await, "failed", "HTTP 307");
    assert_eq!(other.count(), 0);
}

#[tokio::test]
async fn secrets_reach_the_server_and_no_result_or_error() {
    let echo = json!({"error": [TOKEN, "hush-in-query", "hush-in-body", "hush-password"]});
    let echo = echo.to_string().replace('/', "\\/");
    let secretive = |api: &Api| {
        let url = api.url.replace("//", "//me:hush-password@") + "/hush-in-a-long-path?key=hush-in-query";
        tool("POST", &url).secret_header("x-team", TOKEN).unwrap().fixed("token", "hush-in-body")
    };
    let api = answering(200, &echo).await;
    assert_eq!(send(&secretive(&api)).await.unwrap(), r#"{"error":["***","***","***","***"]}"#);
    assert_eq!(api.header("x-team").unwrap(), TOKEN);
    assert_eq!(api.header("authorization").unwrap(), "Basic bWU6aHVzaC1wYXNzd29yZA==");

    let mut said = format!("{:?}", secretive(&api));
    for body in [echo, TOKEN.repeat(100), "no /hush-in-a-long-path".into()] {
        let post = secretive(&answering(401, body).await);
        for post in [post.clone().error_at("/error").unwrap(), post.clone().max_bytes(20), post] {
            said += &send(&post).await.unwrap_err();
        }
    }
    assert!(!said.contains("hush"), "{said}");
}
