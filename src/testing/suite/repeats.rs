//! The same action in a later wake, and in other words after a crash.

use serde_json::json;

use super::World;
use super::outbox::{Outbox, assert_told, denial, post, request, runs};
use crate::action::Denial;
use crate::{Action, Signal, governed};

pub(super) async fn the_same_news_is_held_back_for_twelve_hours(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    runs(&turn, post("The build is red.")).await;
    process.succeed(turn).await;

    world.clock.advance("11h 45m");
    let turn = process.turn().await;
    let held = denial(&turn, post("The build is red.").override_reason(" ")).await.to_string();
    assert!(held.contains("done 11h 45m ago, as action 1") && held.contains("override_reason"), "{held}");
    runs(&turn, post("The build is green.")).await;
    process.succeed(turn).await;

    process.stop("e").await.unwrap();
    world.clock.advance("15m");
    process.wake("e").await.unwrap();
    runs(&process.turn().await, post("The build is red.")).await;
}

pub(super) async fn a_reason_passes_a_repeat_hold_and_is_audited(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    runs(&turn, post("Red.")).await;
    process.succeed(turn).await;

    let (turn, again) = (process.next_turn().await, post("Red.").override_reason("it broke again"));
    runs(&turn, again.clone()).await;
    // Within one wake no reason makes it run twice.
    turn.act_in_vain(again).await.unwrap();
    let passed = process.actions("e", 2).await.unwrap().remove(1);
    assert_eq!(passed.override_reason.as_deref(), Some("it broke again"));
    assert!(matches!(passed.overrode[..], [Denial::Repeat { soft: true, .. }]), "{passed:?}");
}

pub(super) async fn a_repeat_is_judged_by_its_subject_and_not_by_its_words(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    runs(&turn, post("It needs a look.").subject(1)).await;
    process.succeed(turn).await;

    let turn = process.next_turn().await;
    assert!(matches!(denial(&turn, post("Please look.").subject(1)).await, Denial::Repeat { .. }));
    runs(&turn, post("It needs a look.").subject(2)).await;
    runs(&turn, Action::new("close", "It needs a look.").subject(1)).await;
}

pub(super) async fn once_and_once_per_yield_to_no_reason(world: World) {
    let welcome = || post("Welcome.").once().override_reason("please");
    let digest = || post("This week.").once_per("7d").override_reason("please");
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    runs(&turn, welcome()).await;
    runs(&turn, digest()).await;
    process.succeed(turn).await;

    world.clock.advance("6d 23h");
    let turn = process.turn().await;
    assert!(matches!(denial(&turn, digest()).await, Denial::Repeat { soft: false, .. }));
    process.succeed(turn).await;

    world.clock.advance("9years");
    let turn = process.turn().await;
    runs(&turn, digest()).await;
    assert!(matches!(denial(&turn, welcome()).await, Denial::Repeat { soft: false, .. }));

    process.start("another").await.unwrap();
    process.wake("another").await.unwrap();
    runs(&process.turn().await, welcome()).await;
}

pub(super) async fn an_old_rejection_does_not_hide_a_longer_hold(world: World) {
    let (process, weekly) = (world.started(|b| b).await, post("This week.").hold_repeats_for("7d"));
    let turn = process.next_turn().await;
    runs(&turn, weekly.clone()).await;
    process.succeed(turn).await;
    let turn = process.next_turn().await;
    let id = request(&turn, weekly.clone().override_reason("it changed")).await;
    process.succeed(turn).await;
    process.deny(&id, "on-call", "It did not.").await.unwrap();
    process.succeed(process.turn().await).await;

    world.clock.advance("2d");
    assert!(matches!(denial(&process.turn().await, weekly).await, Denial::Repeat { soft: true, .. }));
}

pub(super) async fn a_reworded_action_after_a_crash_needs_a_reason(world: World) {
    let first = world.started(|b| b).await;
    let turn = first.next_turn().await;
    runs(&turn, post("The build is red.")).await;
    turn.act_and_be_cut_off(Action::new("mail", "The disk is full.")).await;

    let turn = world.crash(&first, |b| b).await.turn().await;
    assert_told(&turn, "already taken (do not repeat them)\n- action 2");
    for (action, earlier) in [
        (post("CI is failing."), r#""The build is red.": done"#),
        (Action::new("mail", "No space left."), r#""The disk is full.": unknown"#),
    ] {
        let held = denial(&turn, action.clone()).await;
        assert!(matches!(&held, Denial::Reworded { earlier: shown } if shown.contains(earlier)), "{held}");
        runs(&turn, action.override_reason("this is other news")).await;
    }
    runs(&turn, Action::new("page", "CI is failing.")).await;
}

pub(super) async fn after_a_crash_retraced_steps_and_distinct_subjects_are_not_held(world: World) {
    let comment = |issue: u32| Action::new("comment", "Fixed.").subject(issue);
    let first = world.started(|b| b).await;
    let turn = first.next_turn().await;
    runs(&turn, comment(1)).await;
    runs(&turn, post("one")).await;
    turn.act_and_be_cut_off(post("two")).await;

    let turn = world.crash(&first, |b| b).await.turn().await;
    runs(&turn, comment(2)).await;
    turn.act_in_vain(post("one")).await.unwrap();
    assert!(matches!(denial(&turn, post("two")).await, Denial::Unresolved { .. }));
    runs(&turn, post("three")).await;
}

pub(super) async fn a_model_cannot_reword_an_unknown_action_or_that_of_a_failed_wake(world: World) {
    let (process, outbox) = (world.started(|b| b).await, Outbox::default());
    let tool = governed(outbox.clone());
    let turn = process.next_turn().await;
    turn.call(&tool, json!({"text": "Red."})).await.unwrap();
    process.finish(turn, |turn| turn.fail("the model is down")).await;

    let turn = process.next_turn().await;
    assert!(turn.call(&tool, json!({"text": "Broken."})).await.unwrap_err().contains("in other words"));
    process.succeed(turn).await;

    let turn = process.next_turn().await;
    turn.call(&tool, json!({"text": "Green."})).await.unwrap();
    turn.perform::<(), _>(Action::new("send", json!({"text": "Full."})), async |_| Err("reset".into()))
        .await
        .unwrap_err();
    turn.call(&tool, json!({"text": "Full.", "override_reason": "please"})).await.unwrap_err();
    assert!(turn.call(&tool, json!({"text": "No space."})).await.unwrap_err().contains("in other words"));
    assert_eq!(outbox.sent(), [json!({"text": "Red."}), json!({"text": "Green."})]);
}

pub(super) async fn the_signals_of_a_failed_wake_bring_no_reworded_action_as_they_come_back(world: World) {
    let (process, outbox) = (world.started(|b| b).await, Outbox::default());
    let (tool, turn) = (governed(outbox.clone()), process.next_turn().await);
    for id in 0..2 {
        process.wake_with("e", Signal::new("ci", id)).await.unwrap();
    }
    process.succeed(turn).await;
    let turn = process.turn().await;
    turn.call(&tool, json!({"text": "Both are red."})).await.unwrap();
    process.finish(turn, |turn| turn.fail("the model is down")).await;

    world.clock.advance("30s");
    for id in 0..2 {
        let turn = process.turn().await;
        assert_eq!(turn.payloads(), [id]);
        assert!(turn.call(&tool, json!({"text": id})).await.unwrap_err().contains("in other words"));
        process.succeed(turn).await;
    }
    process.next_turn().await.call(&tool, json!({"text": "Green."})).await.unwrap();
    assert_eq!(outbox.sent().len(), 2);
}
