use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use wakeloop::action::Status;
use wakeloop::tool::{Context, ask_a_person, from_fn};
use wakeloop::{Limits, Profile, Tool, Wake, governed};

use crate::world;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Post {
    issue: Option<u32>,
    text: String,
}

type Sent = Arc<Mutex<Vec<Value>>>;

fn post() -> (impl Tool, Sent) {
    let sent = Sent::default();
    let log = sent.clone();
    let tool = from_fn("post", "Posts.", move |Post { issue, text }, context: Context| {
        let (entity, keyed) = (context.entity(), context.key().is_some());
        log.lock().unwrap().push(
            json!({"issue": issue, "text": text, "entity": entity, "keyed": keyed, "data": context.data()}),
        );
        async { Ok("posted") }
    });
    (tool, sent)
}

#[tokio::test]
async fn the_override_argument_is_offered_audited_and_stripped_before_keying() {
    let ((tool, sent), process) = (post(), world().await.started(|b| b).await);
    let tool = governed(tool);
    let schema = tool.spec().parameters;
    assert_eq!(
        (&schema["properties"]["override_reason"]["type"], &schema["required"]),
        (&json!("string"), &json!(["text"]))
    );

    let turn = process.next_turn().await;
    for arguments in [json!({"text": "Hi.", "override_reason": "urgent"}), json!({"text": "Hi."})] {
        assert_eq!(turn.call(&tool, arguments).await, Ok("posted".into()));
    }
    assert_eq!(sent.lock().unwrap().len(), 1);
    let first = process.actions("e", 10).await.unwrap().pop().unwrap();
    assert_eq!((&*first.arguments, first.override_reason.as_deref()), (&json!({"text": "Hi."}), None));
}

#[tokio::test]
async fn a_subject_makes_other_words_the_same_action() {
    let ((tool, sent), process) = (post(), world().await.started(|b| b).await);
    let (tool, turn) = (governed(tool).subject(["issue"]), process.next_turn().await);
    for (issue, text) in [(Some(1), "a"), (Some(1), "b"), (Some(2), "c"), (None, "d"), (None, "e")] {
        turn.call(&tool, json!({"issue": issue, "text": text})).await.unwrap();
    }
    assert_eq!(String::from_iter(sent.lock().unwrap().iter().map(|it| it["text"].as_str().unwrap())), "acde");
}

#[tokio::test]
async fn a_denial_tells_the_model_what_to_do_and_no_reason_passes_a_hard_cap() {
    let process = world().await.started(|b| b.limits(Limits::default().actions_per_wake(0))).await;
    let denied = process
        .next_turn()
        .await
        .call(&governed(post().0), json!({"text": "Hi.", "override_reason": "please"}))
        .await;
    let expected = "Not done: this wake has used all 0 of its actions. Take no more now; note what is left for the next wake.";
    assert_eq!(denied, Err(expected.into()));
}

#[tokio::test]
async fn arguments_that_do_not_fit_are_certainly_not_done() {
    let process = world().await.started(|b| b).await;
    let error = process.next_turn().await.call(&governed(post().0), json!({"txt": "Hi."})).await.unwrap_err();
    assert!(error.contains("unknown field `txt`"), "{error}");
    assert!(matches!(process.actions("e", 1).await.unwrap()[0].status, Status::NotDone(_)));
}

#[tokio::test]
async fn outside_a_wake_a_governed_tool_runs_as_it_always_did() {
    let (tool, sent) = post();
    let tool = governed(tool);
    for _ in 0..2 {
        tool.call(json!({"text": "Hi.", "override_reason": "x"}), &Context::ungoverned()).await.unwrap();
    }
    let plain = json!({"issue": null, "text": "Hi.", "entity": null, "keyed": false, "data": null});
    assert_eq!(*sent.lock().unwrap(), [plain.clone(), plain]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_of_many_concurrent_wakes_reaches_a_shared_tool_with_its_own_context() {
    let ((tool, sent), process) = (post(), world().await.process(|b| b.first_wake("0s")).await);
    let tool = Arc::new(governed(tool));
    process
        .start_many((0..16).map(|n| Profile::new(n.to_string()).data(json!(n.to_string()))))
        .await
        .unwrap();
    let mut calls = tokio::task::JoinSet::new();
    for _ in 0..16 {
        let (wake, tool) = (Wake::clone(&*process.turn().await), tool.clone());
        calls.spawn(async move { wake.call(&tool, json!({"text": wake.entity()})).await.unwrap() });
    }
    calls.join_all().await;
    let sent = sent.lock().unwrap();
    assert_eq!(
        sent.iter()
            .filter(|it| it["text"] == it["entity"] && it["text"] == it["data"] && it["keyed"] == true)
            .count(),
        16
    );
}

#[tokio::test]
async fn a_huge_result_is_cut_for_the_model_and_for_the_store() {
    let process = world().await.started(|b| b).await;
    let tool = governed(from_fn("dump", "Dumps.", async |_: Post, _| Ok("x".repeat(5 << 20))));
    let result = process.next_turn().await.call(&tool, json!({"text": ""})).await.unwrap();
    assert!(result.len() <= 32_000 && result.ends_with("more bytes]"));
    let Status::Done(stored) = process.actions("e", 1).await.unwrap().remove(0).status else {
        panic!("it was done")
    };
    assert!(stored.as_str().is_some_and(|text| text.len() <= 1 << 20 && text.ends_with("more bytes]")));
}

#[tokio::test]
async fn a_bound_argument_is_out_of_the_models_reach_and_sight() {
    let ((tool, sent), process) = (post(), world().await.process(|b| b).await);
    let tool = governed(tool).bind("text", "/greeting").subject(["text"]);
    let schema = tool.spec().parameters;
    assert!(schema["properties"].get("text").is_none() && schema["required"] == json!([]), "{schema}");

    process.start(Profile::new("e").data(json!({"greeting": "Private."}))).await.unwrap();
    let turn = process.next_turn().await;
    turn.call(&tool, json!({"text": "Mine."})).await.unwrap();
    assert!(turn.call(&tool, json!([1, "Mine."])).await.unwrap_err().contains("must be an object"));
    process.succeed(turn).await;
    let turn = process.next_turn().await;
    let held = turn.call(&tool, json!({})).await.unwrap_err();
    assert!(held.contains("this was done") && !format!("{held}{}", turn.report()).contains("Private"));

    let unbound = turn.call(&tool.bind("issue", "/issue"), json!({"issue": 1})).await.unwrap_err();
    assert!(unbound.contains(r#""issue" is bound to "/issue""#), "{unbound}");
    assert_eq!(Vec::from_iter(sent.lock().unwrap().iter().map(|it| it["text"].clone())), ["Private."]);
    assert_eq!(process.actions("e", 10).await.unwrap().pop().unwrap().bound["text"], "Private.");
}

#[tokio::test]
async fn a_misspelt_subject_or_binding_lets_nothing_run() {
    let ((tool, sent), process) = (post(), world().await.process(|b| b).await);
    process.start(Profile::new("e").data(json!({"issue": 1}))).await.unwrap();
    let (tool, turn) = (governed(tool), process.next_turn().await);
    for (tool, words) in
        [(tool.clone().subject(["isue"]), "`subject`"), (tool.bind("isue", "/issue"), "`bind`")]
    {
        let error = turn.call(&tool, json!({"issue": 2, "text": "Hi."})).await.unwrap_err();
        assert!(error.contains(words) && error.contains("in the tool's schema"), "{error}");
    }
    assert!(sent.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_precondition_that_fails_panics_or_hangs_leaves_the_action_not_done() {
    let ((tool, sent), world) = (post(), world().await);
    let process = world.started(|b| b.limits(Limits::default().lease("1h"))).await;
    let tool = governed(tool).precondition(move |call, _| {
        let clock = world.clock.clone();
        async move {
            match call["text"].as_str().unwrap() {
                "fail" => Err("the issue is closed".into()),
                "panic" => panic!("oops"),
                "hang" => {
                    clock.advance("30s");
                    std::future::pending().await
                }
                _ => Ok(()),
            }
        }
    });
    let turn = process.next_turn().await;
    for (text, words) in [("fail", "the issue is closed"), ("panic", "oops"), ("hang", "longer than 30s")] {
        let error = turn.call(&tool, json!({"text": text})).await.unwrap_err();
        assert!(error.contains(words) && error.contains("Nothing happened"), "{error}");
    }
    tool.call(json!({"text": "fail"}), &Context::ungoverned()).await.unwrap_err();
    assert!(sent.lock().unwrap().is_empty());
    assert_eq!(turn.call(&tool, json!({"text": "Hi."})).await, Ok("posted".into()));
}

#[tokio::test]
async fn a_rule_of_the_users_holds_a_call_until_the_model_gives_a_reason() {
    let ((tool, sent), process) = (post(), world().await.started(|b| b).await);
    let tool = governed(tool).hold_if(|call, _| (call["text"] == "@all").then(|| "it wakes everyone".into()));
    let turn = process.next_turn().await;
    // The first is given before anything was held.
    for reason in [json!("No reason provided"), Value::Null, json!(""), json!(true)] {
        let held = turn.call(&tool, json!({"text": "@all", "override_reason": reason})).await.unwrap_err();
        assert!(held.contains("it wakes everyone") && held.contains("`override_reason`"), "{held}");
    }
    turn.call(&tool, json!({"text": "@all", "override_reason": "an outage"})).await.unwrap();
    turn.call(&tool, json!({"text": "Hi."})).await.unwrap();
    assert_eq!(sent.lock().unwrap().len(), 2);
}

#[tokio::test]
async fn outside_a_wake_whatever_needs_a_person_is_denied() {
    let ((tool, sent), context) = (post(), Context::ungoverned());
    let call = governed(tool).needs_approval().call(json!({"text": "Hi."}), &context).await;
    let question = ask_a_person().call(json!({"question": "Why?"}), &context).await;
    for result in [call, question] {
        assert!(result.unwrap_err().to_string().contains("only a wake can ask"));
    }
    assert!(sent.lock().unwrap().is_empty());
}
