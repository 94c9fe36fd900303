//! The card, listings, rights and bad calls.

use serde_json::{Value, json};
use wakeloop::server::a2a::Card;

use super::{Served, http, message, say};
use crate::site::{ACME, OPERATOR, READER, answer, tokens};

const CARD: &str = "/.well-known/agent-card.json";

#[tokio::test]
async fn the_card_is_open_and_says_where_calls_go() {
    let served = Served::new().await;
    for (base, endpoint) in [("", "/a2a"), ("/a2a", "/a2a"), ("/a2a/clerk", "/a2a/clerk")] {
        let (_, card) = answer(http().get(format!("{}{base}{CARD}", served.url))).await;
        assert_eq!(card["supportedInterfaces"][0]["url"], format!("{}{endpoint}", served.url));
        assert_eq!(card["capabilities"], json!({"streaming": true, "pushNotifications": false}));
    }

    let other = served.world.named("other", served.puppet.clone()).build().await.unwrap();
    let both =
        |card| tokens().a2a(served.handle.clone(), Card::new("a", "A.")).a2a(other.clone(), card).router();
    for (card, why) in [(Card::new("a", "B."), "two cards"), (Card::new("b", " "), "no description")] {
        assert!(both(card).unwrap_err().to_string().contains(why));
    }
    let nested =
        axum::Router::new().nest("/in", both(Card::new("b", "B.").url("https://b.example/rpc")).unwrap());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/in", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, nested).into_future());
    let named = async |base: &str| {
        answer(http().get(format!("{url}{base}{CARD}"))).await.1["supportedInterfaces"][0]["url"].clone()
    };
    let expected = [Value::Null, json!(format!("{url}/a2a/a")), json!("https://b.example/rpc")];
    assert_eq!([named("").await, named("/a2a/a").await, named("/a2a/b").await], expected);
}

#[tokio::test]
async fn a_caller_reaches_only_what_its_token_allows() {
    let served = Served::new().await;
    let (others, _) = served.exchange("Secret.", "globex/1", "Kept.").await;
    assert_eq!(served.call_as("guess", "GetTask", json!({"id": others})).await, 401);
    assert_eq!(served.call_as(READER, "SendMessage", message("Hi.", json!({}))).await, 403);
    assert_eq!(served.call_as(READER, "CancelTask", json!({"id": others})).await, 403);

    for method in ["GetTask", "CancelTask", "SubscribeToTask"] {
        assert_eq!(served.call_as(ACME, method, json!({"id": others})).await, -32001);
    }
    assert_eq!(served.call_as(ACME, "SendMessage", message("Hi.", json!({"taskId": others}))).await, -32001);
    assert_eq!(
        served.call_as(ACME, "SendMessage", message("Hi.", json!({"contextId": "globex/1"}))).await,
        403
    );
    assert_eq!(served.call_as(ACME, "ListTasks", json!({"contextId": "globex/1"})).await["totalSize"], 0);

    let own = served.call_as(ACME, "SendMessage", message("Hi.", json!({}))).await["task"].take();
    assert!(own["contextId"].as_str().unwrap().starts_with("acme/"));
    let listed = served.call_as(ACME, "ListTasks", json!({})).await;
    assert_eq!((&listed["totalSize"], &listed["tasks"][0]["id"]), (&json!(1), &own["id"]));
}

#[tokio::test]
async fn tasks_are_listed_latest_first_in_pages_and_by_filters() {
    let served = Served::new().await;
    let mut ids = Vec::new();
    for (text, context) in [("1", "b"), ("2", "a"), ("3", "b")] {
        ids.insert(0, served.exchange(text, context, "Done.").await.0);
        served.world.clock.advance("1s");
    }
    let list = async |params| {
        let page = served.call("ListTasks", params).await;
        (Vec::from_iter(page["tasks"].as_array().unwrap().iter().map(|it| it["id"].clone())), page)
    };
    let (first, page) = list(json!({"pageSize": 2, "historyLength": 0})).await;
    assert_eq!(first, ids[..2]);
    assert!(
        page["totalSize"] == 3
            && page["tasks"][0]["artifacts"].is_null()
            && page["tasks"][0]["history"].is_null()
    );
    let since = &page["tasks"][1]["status"]["timestamp"];
    assert_eq!(list(json!({"statusTimestampAfter": since})).await.0, ids[..2]);
    let (rest, page) = list(json!({"pageToken": page["nextPageToken"], "includeArtifacts": true})).await;
    assert_eq!(rest, ids[2..]);
    assert!(page["nextPageToken"] == "" && page["tasks"][0]["artifacts"].is_array());
    assert_eq!(list(json!({"contextId": "a"})).await.0, ids[1..2]);

    let (id, turn) = (served.send("4", json!({})).await, served.turn().await);
    assert_eq!(list(json!({"status": "TASK_STATE_WORKING"})).await.0, [id]);
    say(turn, "Done.");
}

#[tokio::test]
async fn a_bad_call_gets_the_protocols_error_and_stores_nothing() {
    let served = Served::new().await;
    let send = |more| ("SendMessage", message("m", more));
    let mut pushed = message("m", json!({}));
    pushed["configuration"]["taskPushNotificationConfig"] = json!({"url": served.url});
    let cases = [
        (send(json!({"parts": []})), -32602),
        (send(json!({"parts": [{"text": "x".repeat(64_001)}]})), -32602),
        (send(json!({"parts": [{"raw": "AAAA"}]})), -32005),
        (send(json!({"role": "ROLE_AGENT"})), -32602),
        (send(json!({"messageId": ""})), -32602),
        (send(json!({"contextId": "a\nb"})), -32602),
        (send(json!({"taskId": "c/1"})), -32001),
        (("SendMessage", pushed), -32003),
        (("SendStreamingMessage", json!({})), -32602),
        (("GetTask", json!({"id": ""})), -32001),
        (("GetTask", json!({"id": "c/1", "historyLength": -1})), -32602),
        (("ListTasks", json!({"pageSize": 101})), -32602),
        (("ListTasks", json!({"pageToken": "x"})), -32602),
        (("ListTaskPushNotificationConfigs", json!({})), -32003),
        (("GetExtendedAgentCard", json!({})), -32004),
        (("Dance", json!({})), -32601),
        (("message/send", json!({})), -32009),
    ];
    for ((method, params), code) in cases {
        assert_eq!(served.call(method, params.clone()).await, code, "{method} {params}");
    }
    let raw = |body: String| served.post(OPERATOR).header("content-type", "application/json").body(body);
    assert_eq!(answer(raw("{".into())).await.1["error"]["code"], -32700);
    let (_, reply) = answer(raw(r#"{"id": "mine", "method": 1}"#.into())).await;
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!("mine"), &json!(-32600)));
    let newer = served.request(OPERATOR, "ListTasks", json!({})).header("a2a-version", "2.0");
    assert_eq!(answer(newer).await.1["error"]["code"], -32009);
    assert!(served.handle.entities(None, 1).await.unwrap().is_empty());
}
