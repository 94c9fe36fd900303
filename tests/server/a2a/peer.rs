//! Another agent as a tool.

use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt as _, BufReader};
use wakeloop::action::{ActionRecord, Status};
use wakeloop::govern::Envelope;
use wakeloop::tool::{Governed, Peer};
use wakeloop::{Policy, Tool as _};

use super::{Served, say, world};
use crate::site::{OPERATOR, READER, script};

fn peer(url: &str, token: &str) -> Peer {
    Peer::new("ask", "Ask the clerk.", url).unwrap().bearer(token).unwrap()
}

/// One call in a wake of its own: its result or its error, and its row in the audit trail.
async fn ask(tool: &Governed, arguments: Value) -> (Value, ActionRecord) {
    let scope = world().await.scope(Policy::default());
    let entity = wakeloop::server::Token::random_secret().unwrap();
    let call = async |envelope: Envelope| tool.call(arguments, &envelope.into()).await;
    let result =
        Envelope::around(&scope, &entity, call).await.unwrap_or_else(|error| error.to_string().into());
    (result, scope.actions(&entity, 1).await.unwrap().remove(0))
}

/// A server with a card that names `endpoint`, which gives these replies in turn. It counts its requests.
async fn mock(endpoint: &str, replies: Vec<Value>) -> (String, Arc<Mutex<usize>>) {
    let interface = json!({"url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"});
    let replies = [vec![json!({"supportedInterfaces": [interface]})], replies].concat();
    let count = Arc::new(Mutex::new(0));
    let counted = count.clone();
    let reply = move || async move {
        let mut count = counted.lock().unwrap();
        *count += 1;
        Json(replies.get(*count - 1).cloned().unwrap_or_default())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(reply)).into_future());
    (url, count)
}

#[tokio::test]
async fn a_call_is_an_action_whose_key_is_the_messages_id() {
    let served = Served::new().await;
    let tool = peer(&served.url, OPERATOR).tool();
    let ((asked, action), ()) =
        tokio::join!(ask(&tool, json!({"message": "Paint.", "task_id": ""})), async {
            let turn = served.turn().await;
            turn.ask("Which colour?").await.unwrap_err();
            say(turn, "Asked.");
        });
    assert_eq!((&asked["state"], &asked["text"]), (&json!("input_required"), &json!("Which colour?")));
    let task = served.call("GetTask", json!({"id": asked["task_id"]})).await;
    assert_eq!(task["history"][0]["messageId"], action.key.to_string());

    let answering = ask(&tool, json!({"message": "Teal.", "task_id": asked["task_id"]}));
    let ((done, _), ()) = tokio::join!(answering, async { say(served.turn().await, OPERATOR) });
    assert_eq!((&done["state"], &done["text"]), (&json!("completed"), &json!("***")));
    assert_eq!(ask(&tool, json!({"message": "", "task_id": asked["task_id"]})).await.0, done);
}

#[tokio::test]
async fn a_refusal_is_not_done() {
    let served = Served::new().await;
    served.handle.pause_all().await.unwrap();
    let cases = [
        (READER, "", json!({"message": "Hi."}), "403"),
        (OPERATOR, "/a2a/nobody", json!({"message": "Hi."}), "its card: HTTP 404"),
        (OPERATOR, "", json!({"message": "Hi.", "task_id": "c/1"}), "task not found"),
        (OPERATOR, "", json!({"message": " "}), "empty"),
        (OPERATOR, "", json!({"message": "Hi."}), "rejected the task: \"paused\""),
    ];
    for (token, path, arguments, why) in cases {
        let (_, action) = ask(&peer(&format!("{}{path}", served.url), token).tool(), arguments).await;
        assert!(matches!(&action.status, Status::NotDone(said) if said.contains(why)), "{:?}", action.status);
    }
}

#[tokio::test]
async fn a_card_can_not_send_the_token_to_another_origin() {
    let (other, requests) = mock("/", Vec::new()).await;
    let (url, _) = mock(&other, Vec::new()).await;
    let (_, action) = ask(&peer(&url, OPERATOR).tool(), json!({"message": "Hi."})).await;
    assert!(matches!(&action.status, Status::NotDone(why) if why.contains("another origin")));
    assert_eq!(*requests.lock().unwrap(), 0);
}

#[tokio::test]
async fn a_reply_that_proves_nothing_is_unknown_and_leaks_no_secret() {
    let error =
        json!({"jsonrpc": "2.0", "id": 1, "error": {"code": -32603, "message": format!("bad\n{OPERATOR}")}});
    let cases = [
        (error, r#""bad\n***""#),
        (json!({"ok": true}), "not A2A"),
        (json!("x".repeat(999)), "over the limit"),
    ];
    for (reply, why) in cases {
        let tool = peer(&mock("/", vec![reply]).await.0, OPERATOR).max_bytes(500).tool();
        let (_, action) = ask(&tool, json!({"message": "Hi."})).await;
        assert!(matches!(&action.status, Status::Unknown(said) if said.contains(why)), "{:?}", action.status);
    }
}

#[tokio::test]
async fn a_task_is_followed_through_a_failed_look_and_is_unknown_at_the_timeout() {
    let task = |state| json!({"id": "t1", "contextId": "c", "status": {"state": state}});
    let result = |result| json!({"jsonrpc": "2.0", "id": 1, "result": result});
    let working = result(json!({"task": task("TASK_STATE_WORKING")}));
    let (url, _) = mock("/", vec![working.clone(), json!("down"), result(task("TASK_STATE_FAILED"))]).await;
    assert_eq!(ask(&peer(&url, OPERATOR).tool(), json!({"message": "Hi."})).await.0["state"], "failed");

    let (url, requests) = mock("/", vec![working]).await;
    let tool = peer(&url, OPERATOR).timeout(Duration::from_hours(1)).tool();
    let ((said, _), ()) = tokio::join!(ask(&tool, json!({"message": "Hi."})), async {
        while *requests.lock().unwrap() < 3 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        tokio::time::pause();
        tokio::time::advance(Duration::from_hours(1)).await;
        tokio::time::resume();
    });
    let said = said.as_str().unwrap();
    assert!(said.starts_with("Outcome unknown") && said.contains("its task \"t1\""), "{said}");
}

#[tokio::test]
#[ignore = "needs Python: run scripts/test-clients"]
async fn an_agent_of_the_official_sdk_is_a_tool() {
    let mut server = script("a2a_agent.py").arg(OPERATOR).stdout(Stdio::piped()).spawn().unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let tool = peer(&url, OPERATOR).tool();
    let said = async |arguments| {
        let (result, _) = ask(&tool, arguments).await;
        (format!("{} {}", result["state"], result["text"]), result)
    };
    assert_eq!(said(json!({"message": "greet"})).await.0, r#""completed" "Hello.""#);
    assert_eq!(said(json!({"message": "fail"})).await.0, r#""failed" "Out of paint.""#);
    let (question, task) = said(json!({"message": "paint"})).await;
    assert_eq!(question, r#""input_required" "Which colour?""#);
    let answer = json!({"message": "teal", "task_id": task["task_id"], "context_id": task["context_id"]});
    assert_eq!(said(answer).await.0, r#""completed" "Painted it teal.""#);

    for (tool, arguments) in [
        (&tool, json!({"message": "Hi.", "task_id": "none"})),
        (&peer(&url, READER).tool(), json!({"message": "greet"})),
    ] {
        assert!(matches!(ask(tool, arguments).await.1.status, Status::NotDone(_)));
    }
}
