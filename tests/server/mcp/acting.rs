use serde_json::{Value, json};
use wakeloop::action::Cap;
use wakeloop::tool::from_schema;
use wakeloop::{Action, Builder, Limits, Outcome, Profile, Trigger, governed};

use super::{Client, Outside, elsewhere, started};
use crate::site::{OPERATOR, OWNER};

/// The loop stays out of the way while the clock moves.
fn asleep(agent: Builder) -> Builder {
    agent.first_wake("24h")
}

fn text(text: impl ToString) -> Value {
    json!({"text": text.to_string()})
}

#[tokio::test]
async fn a_call_is_an_audited_wake_that_leaves_the_schedule_alone_and_the_agent_hears_of_it() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let planned = site.process.status("e").await.unwrap().next_wake;
    Client::of(&site, OPERATOR).await.ok("post", json!({"entity": "e", "text": "hi"})).await;

    let wake = site.process.wakes("e", 1).await.unwrap().remove(0);
    assert_eq!((wake.trigger, wake.acted), (Trigger::Direct, true));
    assert_eq!(wake.entry, r#""operator" called "post" from outside the loop."#);
    assert_eq!(site.process.status("e").await.unwrap().next_wake, planned);

    let turn = site.process.next_turn().await;
    assert!(turn.report().contains(r#""post" {"text":"hi"}: done"#), "{}", turn.report());
    assert!(turn.call(&outside.tool("post"), text("hi")).await.unwrap_err().contains("this was done"));
    assert_eq!(outside.seen(), [text("hi")]);
}

#[tokio::test]
async fn a_repeat_is_held_and_a_reason_counts_once_and_only_in_answer_to_that() {
    let outside = Outside::new();
    let site = started(|agent| asleep(agent).tool(&outside.tool("post"))).await;
    let (client, insisting) =
        (Client::of(&site, OPERATOR).await, json!({"text": "hi", "override_reason": "Asked."}));
    client.ok("post", insisting.clone()).await;
    client.refused("post", insisting.clone(), "override_reason").await;
    site.world.clock.advance("20m");
    client.ok("post", insisting.clone()).await;
    client.refused("post", insisting.clone(), "this was done").await;
    site.world.clock.advance("2h");
    client.refused("post", insisting, "this was done").await;

    assert_eq!(outside.seen(), [text("hi"), text("hi")]);
    let wakes = site.process.wakes("e", 10).await.unwrap();
    assert!(wakes.iter().all(|wake| wake.outcome == Outcome::Succeeded), "a hold is no failure");
}

#[tokio::test]
async fn calls_share_one_wakes_caps_across_processes_until_the_cadences_min_has_passed() {
    let outside = Outside::new();
    let set_up = |agent| {
        let agent = asleep(agent).limits(Limits::default().actions_per_wake(3));
        agent.tool(&outside.tool("post")).tool(&outside.tool("page").cap(Cap::per_wake(1)))
    };
    let site = started(set_up).await;
    let (here, there) = (Client::of(&site, OPERATOR).await, elsewhere(&site, set_up).await);

    here.ok("page", text(1)).await;
    there.refused("page", text(2), "cap of 1 per wake").await;
    there.ok("post", text(3)).await;
    site.world.clock.advance("14m");
    here.ok("post", text(4)).await;
    there.refused("post", text(5), "all calls until 2026-01-05T12:15:00Z count as one wake").await;

    site.world.clock.advance("1m");
    there.ok("page", text(6)).await;
    assert_eq!(outside.seen(), [1, 3, 4, 6].map(text));
}

#[tokio::test]
async fn calls_use_none_of_the_loops_own_allowance_and_its_wakes_do_not_renew_theirs() {
    let limits = Limits::default().actions_per_wake(1);
    let site = started(|agent| agent.limits(limits).tool(&Outside::new().tool("post"))).await;
    let client = Client::of(&site, OPERATOR).await;
    client.ok("post", text(1)).await;
    client.ok("wake", json!({})).await;
    let turn = site.process.turn().await;
    turn.act(Action::new("post", "its own"), "sent").await.unwrap();
    site.process.succeed(turn).await;
    client.refused("post", text(2), "has used all 1").await;
}

#[tokio::test]
async fn a_model_that_keeps_being_refused_cannot_fill_the_ledger() {
    let site = started(|agent| asleep(agent).tool(&Outside::new().tool("post").once())).await;
    let client = Client::of(&site, OPERATOR).await;
    client.ok("post", text("hi")).await;
    for _ in 0..100 {
        client.refused("post", text("hi"), "No reason changes that").await;
    }
    client.refused("post", text("hi"), "100 refused calls. Make no more until 2026-01-05T12:15:00Z").await;
    assert_eq!(site.process.status("e").await.unwrap().wakes, 101);
    site.world.clock.advance("15m");
    client.ok("post", text("news")).await;
}

#[tokio::test]
async fn a_model_cannot_approve_its_own_action_whatever_its_token_may() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("deploy").needs_approval())).await;
    let client = Client::of(&site, OWNER).await;
    let pending = client.ok("deploy", text("v2")).await;
    assert_eq!(pending["status"], "pending");
    assert_eq!(client.ok("deploy", json!({"text": "v2", "override_reason": "Approved."})).await, pending);
    for tool in ["approve", "deny", "answer", "resolve"] {
        let error = client.call(tool, json!({"id": pending["id"]})).await.unwrap_err();
        assert!(error.to_string().contains("there is no tool"), "{error}");
    }
    assert!(outside.seen().is_empty());

    site.process.approve(&pending["id"].as_str().unwrap().parse().unwrap(), "on-call").await.unwrap();
    site.process.succeed(site.process.turn().await).await;
    assert_eq!(outside.seen(), [text("v2")]);
    assert_eq!(client.pages("list_actions", "state").await, [["done", "denied", "carried_out"]]);
}

#[tokio::test]
async fn a_pause_a_dry_run_and_a_stop_all_hold() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let client = Client::of(&site, OPERATOR).await;
    site.process.pause_all().await.unwrap();
    client.refused("post", text(1), "paused").await;
    site.process.unpause_all().await.unwrap();

    site.process.edit(Profile::new("e").dry_run(true)).await.unwrap();
    assert_eq!(client.ok("post", text(2)).await["status"], "dry_run");
    site.process.edit(Profile::new("e").dry_run(false)).await.unwrap();

    site.process.stop("e").await.unwrap();
    client.refused("post", text(3), "started again by a person").await;
    client.refused("wake", json!({}), "the entity is stopped").await;
    assert!(outside.seen().is_empty());
}

#[tokio::test]
async fn a_tool_that_fails_panics_or_says_too_much_harms_nothing() {
    let tool = from_schema("post", "Posts.", json!({}), async |call: Value, _| match call["text"].as_str() {
        Some("fail") => Err("the line dropped".into()),
        _ => Ok("x".repeat(5 << 20)),
    });
    let tool = governed(tool)
        .subject(["text"])
        .needs_approval_if(|call, _| call["text"].as_str().unwrap().is_empty());
    let site = started(|agent| agent.tool(&tool)).await;
    let client = Client::of(&site, OPERATOR).await;
    client.refused("post", text("fail"), "Outcome unknown: the line dropped").await;
    client.refused("post", text("fail"), "blocked until someone checks").await;
    client.refused("post", json!({}), "panicked").await;
    let long = client.ok("post", text("long")).await;
    assert!(long.as_str().is_some_and(|it| it.len() <= 32_000 && it.ends_with("more bytes]")));
}

#[tokio::test]
async fn a_wake_is_asked_for_by_a_signal_that_waits_out_a_back_off() {
    let site = started(|agent| agent).await;
    let (client, request) = (Client::of(&site, OPERATOR).await, json!({"signal": {"issue": 7}, "id": "one"}));
    assert_eq!(client.ok("wake", request.clone()).await["duplicate"], false);
    assert_eq!(client.ok("wake", request).await["duplicate"], true);
    let turn = site.process.turn().await;
    assert_eq!(
        Vec::from_iter(turn.signals().map(|it| (&*it.kind, &it.payload))),
        [("mcp", &json!({"issue": 7}))]
    );

    site.process.finish(turn, |turn| turn.fail("it broke")).await;
    assert_eq!(client.ok("wake", json!({})).await["due_at"], "2026-01-05T12:00:30Z");
}
