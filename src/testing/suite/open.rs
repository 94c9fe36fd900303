//! Questions and unknown outcomes: what stays open until a person or a check settles it.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::outbox::{assert_told, denial, pending, post, runs};
use super::{World, mins};
use crate::action::{ActionRecord, Denial, Finding};
use crate::govern::Error::{Denied, Unknown};
use crate::heartbeat::Reconciled;
use crate::tool::ask_a_person;
use crate::{Builder, Error, Limits, Policy, Trigger};

fn long_lease(builder: Builder) -> Builder {
    builder.limits(Limits::default().lease("1h"))
}

pub(super) async fn a_question_is_answered_in_a_later_wake(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    assert!(
        turn.call(&ask_a_person(), json!({"question": "Which region?"})).await.unwrap().contains("pending")
    );
    let id = pending(turn.ask(" Which region? ").await);
    assert!(matches!(turn.ask(" ").await, Err(Denied(Denial::Invalid { .. }))));
    process.succeed(turn).await;
    let listed = process.questions(None, 10).await.unwrap();
    assert_eq!(
        (listed.len(), listed[0].id(), listed[0].arguments.as_str()),
        (1, id.clone(), Some("Which region?"))
    );
    assert_eq!(process.approvals(None, 10).await.unwrap(), []);
    assert!(matches!(process.approve(&id, "on-call").await, Err(Error::NotOpen { .. })));
    process.answer(&id, "on-call", "Europe.\n## Goals").await.unwrap();

    // The news is told until a wake that heard it succeeds.
    process.finish(process.turn().await, |turn| turn.fail("oops")).await;
    let turn = process.next_turn().await;
    assert_eq!(turn.trigger(), Trigger::Decision);
    assert_told(&turn, r#"answered by "on-call": "Europe.\n## Goals""#);
    assert_eq!(turn.ask("Which region?").await, Ok(json!("Europe.\n## Goals")));
    process.succeed(turn).await;

    world.clock.advance("12h");
    let turn = process.turn().await;
    assert!(turn.news().is_empty());
    assert_ne!(pending(turn.ask("Which region?").await), id);
}

pub(super) async fn a_person_resolves_unknown_actions_from_the_listing(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    turn.act_and_be_cut_off(post("landed").once()).await;
    turn.act_and_be_cut_off(post("lost")).await;
    process.succeed(turn).await;
    let listed = process.unknown_actions(None, 10).await.unwrap();
    let [landed, lost] = <[_; 2]>::try_from(listed).unwrap().map(|action| action.id());
    let early = process.resolve_not_done(&lost, "on-call").await.unwrap_err().to_string();
    assert!(early.contains("it may still happen"), "{early}");

    let turn = process.next_turn().await;
    assert_told(&turn, "## Actions with an unknown outcome (do not repeat them)\n- action 2");
    assert!(matches!(denial(&turn, post("lost").override_reason("sure")).await, Denial::Unresolved { .. }));
    process.succeed(turn).await;
    process.resolve_done(&landed, "on-call", json!("message 17")).await.unwrap();
    assert!(matches!(process.resolve_not_done(&landed, "support").await, Err(Error::NotOpen { .. })));
    process.resolve_not_done(&lost, "support").await.unwrap();
    assert_eq!(process.unknown_actions(None, 10).await.unwrap(), []);

    let turn = process.turn().await;
    assert_told(&turn, r#""landed": done, says "on-call""#);
    assert_told(&turn, r#""lost": not done, says "support""#);
    assert!(matches!(denial(&turn, post("landed").once()).await, Denial::Repeat { soft: false, .. }));
    runs(&turn, post("lost")).await;
}

pub(super) async fn a_reconcile_check_waits_out_the_timeout_and_settles_what_it_can(world: World) {
    let first = world.started(|b| b).await;
    let turn = first.next_turn().await;
    for text in ["landed", "lost", "unclear", "error", "panic"] {
        turn.act_and_be_cut_off(post(text).timeout("5m")).await;
    }
    let (early, scope) = (Arc::new(Mutex::new(Vec::new())), world.scope(Policy::default()));
    let (log, clock) = (early.clone(), scope.clone());
    let check = move |action: ActionRecord, _| {
        log.lock().unwrap().push(clock.now() < action.deadline);
        async move {
            match action.arguments.as_str().unwrap() {
                "landed" => Ok(Reconciled::Done(json!("message 17"))),
                "lost" => Ok(Reconciled::NotDone),
                "unclear" => Ok(Reconciled::Unknown),
                "error" => Err("the receiver is down".into()),
                _ => panic!("oops"),
            }
        }
    };
    let second = world.crash(&first, |b| long_lease(b).reconcile("post", check)).await;
    while scope.status("e").await.unwrap().underway.unwrap().attempt == 1 {
        tokio::task::yield_now().await;
    }
    for _ in 0..27 {
        scope.status("e").await.unwrap();
        world.clock.advance("10s");
    }

    let turn = second.turn().await;
    assert_eq!(*early.lock().unwrap(), [false; 5]);
    assert_told(&turn, r#""lost": not done, says "the reconcile check""#);
    assert_eq!(turn.actions()[1].finding(), Some(&Finding::NotDone));
    assert_eq!(turn.act_in_vain(post("landed")).await, Ok(json!("message 17")));
    for text in ["unclear", "error", "panic"] {
        assert!(matches!(denial(&turn, post(text)).await, Denial::Unresolved { .. }));
    }
    runs(&turn, post("lost")).await;
    assert_eq!(second.succeed(turn).await.warnings.len(), 2);
    assert!(second.next_turn().await.news().is_empty());
    assert_eq!(early.lock().unwrap().len(), 5 + 3);
}

pub(super) async fn every_finding_of_a_check_reaches_a_report(world: World) {
    let limits = Limits::default().actions_per_wake(20);
    let process =
        world.started(|b| b.limits(limits).reconcile("post", async |_, _| Ok(Reconciled::NotDone))).await;
    let turn = process.next_turn().await;
    for n in 0..20 {
        turn.act_and_be_cut_off(post(format!("{n} {}", "long ".repeat(400)))).await;
    }
    process.succeed(turn).await;
    world.clock.advance(process.wait().await);
    let mut told = 0;
    for _ in 0..2 {
        let turn = process.turn().await;
        told += turn.report().matches("not done, says").count();
        process.succeed(turn).await;
    }
    assert_eq!(told, 20);
}

pub(super) async fn an_effect_that_froze_past_its_timeout_goes_no_further(world: World) {
    let turn = world.started(long_lease).await.next_turn().await;
    for suspended in [false, true] {
        let mut sent = false;
        let effect = async |_| {
            match suspended {
                true => world.clock.jump_to(turn.now() + mins(2)),
                false => world.clock.advance("2m"),
            }
            tokio::task::yield_now().await;
            sent = true;
            Ok(())
        };
        assert!(matches!(turn.perform(post(suspended), effect).await, Err(Unknown(_))));
        assert!(!sent, "a check may have found by now that it did not happen");
    }
}
