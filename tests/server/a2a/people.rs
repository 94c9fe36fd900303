//! Tasks that need an answer or an approval.

use serde_json::json;
use wakeloop::action::Finding;
use wakeloop::testing::suite::Turn;
use wakeloop::tool::{Governed, from_schema};
use wakeloop::{Action, governed};

use super::{Served, message, note, say};

fn refund() -> Governed {
    governed(from_schema("refund", "Refund.", json!({}), async |_, _| Ok(json!("receipt 17"))))
        .needs_approval()
}

async fn ask_to_refund(turn: Turn) {
    turn.call(&refund(), json!({"euros": 5})).await.unwrap();
    say(turn, "I have refunded it.");
}

#[tokio::test]
async fn a_question_goes_to_the_caller_whose_answer_goes_on_with_the_task() {
    let served = Served::new().await;
    let (id, turn) = (served.send("Paint it.", json!({"contextId": "c"})).await, served.turn().await);
    assert_eq!(served.call("SendMessage", message("Too soon.", json!({"taskId": id}))).await, -32004);
    let pending = turn.ask("Which colour?").await.unwrap_err();
    turn.fail(pending);
    assert_eq!(note(&served.until(&id, "input_required").await), "Which colour?");
    let elsewhere = json!({"taskId": id, "contextId": "d"});
    assert_eq!(served.call("SendMessage", message("Teal.", elsewhere)).await, -32602);

    for _ in 0..2 {
        assert_eq!(served.send("Teal.", json!({"taskId": id})).await, id);
    }
    let turn = served.turn().await;
    assert!(turn.input().contains(r#"answered by "operator": "Teal.""#), "{}", turn.input());
    assert_eq!(turn.ask("Which colour?").await.unwrap(), "Teal.");
    say(turn, "Painted.");
    let task = served.until(&id, "completed").await;
    let history = task["history"].as_array().unwrap().iter().map(|it| &it["parts"][0]["text"]);
    assert_eq!(Vec::from_iter(history), ["Paint it.", "Which colour?", "Teal."]);
}

#[tokio::test]
async fn a_task_that_waits_for_approval_says_so_whatever_its_agent_claims() {
    let served = Served::with(|it| it.tool(&refund())).await;
    let id = served.send("Refund me.", json!({"contextId": "c"})).await;
    ask_to_refund(served.turn().await).await;
    let (waiting, request) =
        (served.until(&id, "auth_required").await, served.handle.approvals(None, 1).await);
    let request = request.unwrap()[0].id();
    assert_eq!(note(&waiting), format!("Not done yet. A person has to approve: refund ({request})."));
    assert!(waiting["artifacts"].is_null());
    assert_eq!(served.call("SendMessage", message("I approve.", json!({"taskId": id}))).await, -32004);
    served.exchange("Meanwhile.", "c", "Yes.").await;

    served.handle.approve(&request, "on-call").await.unwrap();
    let turn = served.turn().await;
    assert!(turn.input().contains(r#"done, and gave "receipt 17""#), "{}", turn.input());
    say(turn, "Refunded.");
    served.until(&id, "completed").await;
}

#[tokio::test]
async fn a_task_that_ends_takes_its_request_along() {
    let served = Served::with(|it| it.tool(&refund())).await;
    let cancelled = served.send("Refund me.", json!({"contextId": "c"})).await;
    ask_to_refund(served.turn().await).await;
    served.until(&cancelled, "auth_required").await;
    served.call("CancelTask", json!({"id": cancelled})).await;
    let request = served.handle.actions("c", 1).await.unwrap().remove(0);
    assert_eq!(request.finding(), Some(&Finding::Cancelled));

    let (forgotten, turn) = (served.send("And me.", json!({})).await, served.turn().await);
    turn.act_in_vain(Action::new("wire", 5).needs_approval()).await.unwrap_err();
    say(turn, "Asked.");
    served.until(&forgotten, "auth_required").await;
    served.world.clock.advance("4d");
    assert_eq!(note(&served.until(&forgotten, "failed").await), "nobody decided its request in time");
}

#[tokio::test]
async fn a_stopped_context_ends_its_tasks_and_takes_no_more() {
    let served = Served::new().await;
    let id = served.send("Refund me.", json!({"contextId": "c"})).await;
    ask_to_refund(served.turn().await).await;
    served.until(&id, "auth_required").await;
    served.handle.stop("c").await.unwrap();
    served.until(&id, "canceled").await;
    assert_eq!(served.call("SendMessage", message("Again.", json!({"contextId": "c"}))).await, -32004);
}
