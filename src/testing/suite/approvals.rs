//! Actions that wait for a person's yes.

use serde_json::{Value, json};

use super::World;
use super::outbox::{Outbox, assert_told, denial, post, request, runs};
use crate::action::{ActionRecord, Cap, Denial, Finding, Status};
use crate::tool::Governed;
use crate::{Action, Error, Limits, Policy, Profile, Trigger, governed};

fn large_amounts(outbox: &Outbox) -> Governed {
    governed(outbox.clone()).needs_approval_if(|call, _| call["amount"].as_u64().is_none_or(|it| it > 100))
}

fn amount(amount: u32) -> Value {
    json!({"amount": amount})
}

fn send(sum: u32) -> Action {
    Action::new("send", amount(sum))
}

fn assert_not_open(result: Result<ActionRecord, Error>, words: &str) {
    assert!(matches!(&result, Err(Error::NotOpen { state, .. }) if state.contains(words)), "{result:?}");
}

pub(super) async fn only_the_approved_call_runs_and_only_once(world: World) {
    let outbox = Outbox::default();
    let tool = large_amounts(&outbox);
    let first = world.started(|b| b.tool(&tool)).await;
    let turn = first.next_turn().await;
    for sum in [500, 900] {
        let call = json!({"amount": sum, "override_reason": "urgent"});
        assert!(turn.call(&tool, call).await.unwrap().contains("pending"));
    }
    turn.call(&tool, amount(5)).await.unwrap();
    first.succeed(turn).await;
    first.shutdown().await;

    world.clock.advance("5h");
    let desk = world.scope(Policy::default());
    let [yes, no] = <[_; 2]>::try_from(desk.approvals(None, 10).await.unwrap()).unwrap().map(|it| it.id());
    let (one, other) = tokio::join!(desk.approve(&yes, "on-call"), desk.approve(&yes, "finance"));
    let decided = one.unwrap().resolution.unwrap();
    assert_eq!(Some(&decided), other.unwrap().resolution.as_ref());
    desk.deny(&no, "finance", "Too much.").await.unwrap();
    assert_not_open(desk.approve(&no, "on-call").await, "rejected by \"finance\"");
    assert_not_open(desk.deny(&yes, "on-call", "Wait.").await, "approved");

    let second = world.started(|b| b.tool(&tool)).await;
    let turn = second.turn().await;
    assert_eq!((turn.trigger(), outbox.sent()), (Trigger::Decision, vec![amount(5), amount(500)]));
    assert_told(&turn, &format!(r#"done, and gave "sent" (action 1, approved by "{}")"#, decided.by));
    assert_told(&turn, r#"rejected by "finance" ("Too much.")"#);
    let approval = desk.actions("e", 1).await.unwrap().remove(0).approval.unwrap();
    assert_eq!((approval.request, approval.by, approval.at), (1, decided.by, decided.at));

    let third = world.crash(&second, |b| b.tool(&tool)).await;
    let turn = third.turn().await;
    desk.approve(&yes, "on-call").await.unwrap();
    assert_eq!(turn.call(&tool, amount(500)).await, Ok("sent".into()));
    assert!(turn.call(&tool, amount(900)).await.unwrap_err().contains("a person said no"));
    third.succeed(turn).await;
    assert!(third.next_turn().await.news().is_empty());
    assert_eq!(outbox.sent().len(), 2);
}

pub(super) async fn a_request_that_nobody_answers_holds_up_nothing_and_expires(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let id = request(&turn, send(1)).await;
    assert_eq!(request(&turn, send(1)).await, id);
    process.succeed(turn).await;

    world.clock.advance("2d 23h 59m");
    let turn = process.turn().await;
    assert_told(&turn, "## Waiting for a person (do not ask again)\n- action 1");
    assert_eq!(request(&turn, send(1).override_reason("urgent")).await, id);
    runs(&turn, post("Other work.")).await;
    process.succeed(turn).await;
    assert_eq!(process.approvals(None, 10).await.unwrap().len(), 1);

    world.clock.advance("1m");
    assert_eq!(process.approvals(None, 10).await.unwrap(), []);
    assert_not_open(process.approve(&id, "on-call").await, "expired");
    let turn = process.next_turn().await;
    assert_eq!(turn.news()[0].finding(), Some(&Finding::Expired));
    assert_ne!(request(&turn, send(1)).await, id);
}

pub(super) async fn a_rejection_holds_for_twelve_hours(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let id = request(&turn, send(1)).await;
    process.succeed(turn).await;
    process.deny(&id, "on-call", "").await.unwrap();
    process.succeed(process.turn().await).await;

    world.clock.advance("11h 59m");
    let turn = process.turn().await;
    assert_eq!(denial(&turn, send(1).override_reason("please")).await, Denial::Rejected { action: 1 });
    process.succeed(turn).await;
    assert_ne!(request(&process.next_turn().await, send(1)).await, id);
}

pub(super) async fn stopping_cancels_requests_and_unused_approvals(world: World) {
    let outbox = Outbox::default();
    let process = world.started(|b| b.tool(&large_amounts(&outbox))).await;
    let turn = process.next_turn().await;
    let (waiting, approved) = (request(&turn, send(1)).await, request(&turn, send(2)).await);
    process.approve(&approved, "on-call").await.unwrap();
    process.stop("e").await.unwrap();
    let late = request(&turn, send(3)).await;
    process.succeed(turn).await;
    for id in [waiting, approved, late] {
        assert_not_open(process.approve(&id, "on-call").await, "cancelled");
    }

    process.start("e").await.unwrap();
    let turn = process.next_turn().await;
    assert_eq!((turn.news().len(), turn.grants().count(), outbox.sent()), (3, 0, vec![]));
    assert!(turn.news().iter().any(|it| it.resolution.as_ref().unwrap().by.contains("on-call")));
}

pub(super) async fn an_agent_whose_tools_are_out_of_reach_gets_a_single_use_grant(world: World) {
    let (process, outbox) = (world.started(|b| b).await, Outbox::default());
    let tool = governed(outbox.clone()).subject(["to"]).needs_approval();
    let call = |sum: u32| json!({"amount": sum, "to": "a"});
    let turn = process.next_turn().await;
    turn.call(&tool, call(500)).await.unwrap();
    process.succeed(turn).await;
    process.approve(&process.approvals(None, 1).await.unwrap()[0].id(), "on-call").await.unwrap();

    let turn = process.turn().await;
    assert_told(&turn, &format!("exactly these arguments\n- action 1, \"send\" {}", call(500)));
    assert!(turn.call(&tool, call(501)).await.unwrap_err().contains("Use exactly those"));
    let (one, other) = tokio::join!(turn.call(&tool, call(500)), turn.call(&tool, call(500)));
    assert_eq!(one.or(other), Ok("sent".into()));
    process.succeed(turn).await;

    world.clock.advance("1d");
    let turn = process.turn().await;
    assert!(turn.call(&tool, call(500)).await.unwrap().contains("pending"));
    assert_eq!((turn.grants().count(), outbox.sent()), (0, vec![call(500)]));
}

pub(super) async fn a_grant_keeps_the_caps_of_its_request_and_expires_unused(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    for sum in [1, 2] {
        let id = request(&turn, send(sum).once().cap(Cap::per("7d", 1)).approval_lasts("1d")).await;
        process.approve(&id, "on-call").await.unwrap();
    }
    process.succeed(turn).await;

    let turn = process.turn().await;
    let [first, second] = <[_; 2]>::try_from(Vec::from_iter(turn.grants().map(Action::from))).unwrap();
    runs(&turn, first).await;
    assert!(matches!(denial(&turn, second).await, Denial::Cap { .. }));
    process.succeed(turn).await;

    world.clock.advance("1d");
    let turn = process.turn().await;
    assert_eq!((turn.grants().count(), turn.news()[0].finding()), (0, Some(&Finding::Expired)));
}

pub(super) async fn approvals_past_a_cap_per_wake_get_further_wakes_at_once(world: World) {
    let outbox = Outbox::default();
    let process = world.started(|b| b.tool(&large_amounts(&outbox).cap(Cap::per_wake(1)))).await;
    let turn = process.next_turn().await;
    for sum in [1, 2, 3] {
        process.approve(&request(&turn, send(sum)).await, "on-call").await.unwrap();
    }
    process.succeed(turn).await;
    for sent in [1, 2] {
        let turn = process.turn().await;
        assert_eq!(outbox.sent().len(), sent);
        assert_eq!(process.succeed(turn).await.next.unwrap().at, process.now());
    }
    let turn = process.turn().await;
    assert_eq!(outbox.sent(), [1, 2, 3].map(amount));

    // A cap that would stop the next wake as well asks for none.
    process.approve(&request(&turn, Action::new("send", 4)).await, "on-call").await.unwrap();
    process.edit(Profile::new("e").limits(Limits::default().actions_per_wake(0))).await.unwrap();
    process.succeed(turn).await;
    let record = process.succeed(process.turn().await).await;
    assert!(record.warnings[0].contains("could not run yet"), "{record:?}");
    assert!(record.next.unwrap().at > process.now());
}

pub(super) async fn a_precondition_is_checked_after_the_yes_on_the_approved_arguments(world: World) {
    let outbox = Outbox::default();
    let tool = large_amounts(&outbox).bind("to", "/account").precondition(async |call, context| {
        let covered = call["amount"].as_u64() <= context.data()["balance"].as_u64();
        if covered { Ok(()) } else { Err("the balance is too low".into()) }
    });
    let data =
        |account: &str, balance: u32| Profile::new("e").data(json!({"account": account, "balance": balance}));
    let process = world.process(|b| b.tool(&tool)).await;
    process.start(data("old", 1_000)).await.unwrap();
    let turn = process.next_turn().await;
    turn.call(&tool, amount(200)).await.unwrap();
    turn.call(&tool, amount(900)).await.unwrap();
    process.edit(data("new", 500)).await.unwrap();
    for request in process.approvals(None, 10).await.unwrap() {
        process.approve(&request.id(), "on-call").await.unwrap();
    }
    process.succeed(turn).await;

    let turn = process.turn().await;
    assert_told(&turn, "its precondition failed: the balance is too low");
    process.succeed(turn).await;
    process.edit(data("new", 1_000)).await.unwrap();
    process.next_turn().await;
    assert_eq!(outbox.sent(), [json!({"amount": 200, "to": "old"})]);
}

pub(super) async fn a_retry_inherits_an_approval_only_for_the_same_arguments(world: World) {
    let refund = |sum| send(sum).subject("order").idempotent();
    let first = world.started(|b| b).await;
    let turn = first.next_turn().await;
    first.approve(&request(&turn, refund(500)).await, "on-call").await.unwrap();
    turn.act_and_be_cut_off(refund(500).needs_approval()).await;
    turn.act_and_be_cut_off(send(1).subject("other").idempotent()).await;

    let second = world.crash(&first, |b| b).await;
    let turn = second.turn().await;
    let held = send(99).subject("other").idempotent().hold("it is a lot");
    for action in [refund(50), refund(900).needs_approval(), held] {
        assert!(matches!(denial(&turn, action).await, Denial::Unresolved { .. }));
    }
    runs(&turn, refund(500).needs_approval()).await;
    let retry = second.actions("e", 1).await.unwrap().remove(0);
    assert_eq!((retry.retries, retry.approval.unwrap().by), (Some(2), "on-call".into()));
}

pub(super) async fn an_entity_has_a_hundred_requests_at_most_and_listings_page(world: World) {
    let process = world.process(|b| b.limits(Limits::default().actions_per_wake(200)).first_wake("0s")).await;
    for entity in ["a", "b"] {
        process.start(entity).await.unwrap();
        let turn = process.turn().await;
        futures_util::future::join_all((0..100).map(|sum| request(&turn, send(sum)))).await;
        assert_eq!(denial(&turn, send(100).needs_approval()).await, Denial::TooManyRequests { limit: 100 });
    }
    let first = process.approvals(None, 150).await.unwrap();
    let rest = process.approvals(first.last(), 150).await.unwrap();
    assert_eq!((first.len(), rest.len(), &*rest[0].entity, rest[0].number), (150, 50, "b", 51));
}

pub(super) async fn a_decision_needs_the_right_id_the_right_kind_and_a_name(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let (id, _) = (request(&turn, send(1)).await, request(&turn, send(2)).await);
    let mistyped = id.to_string().replace("e/1/", "e/2/").parse().unwrap();
    assert!(matches!(process.approve(&mistyped, "on-call").await, Err(Error::UnknownAction(_))));
    assert!(matches!(process.approve(&id, " ").await, Err(Error::Invalid(_))));
    assert_not_open(process.answer(&id, "on-call", "Yes.").await, "waiting for approval");
    assert_not_open(process.resolve_done(&id, "on-call", json!(1)).await, "waiting for approval");
    let trail = process.actions("e", 10).await.unwrap();
    assert!(trail.iter().all(|it| it.status == Status::Pending && it.resolution.is_none()));
}
