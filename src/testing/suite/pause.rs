//! The pause switch.

use super::outbox::{Outbox, denial, post, request, runs};
use super::{Process, World, mins};
use crate::action::Denial;
use crate::{Action, Outcome, Policy, Signal, Trigger, governed};

async fn assert_skipped(process: &Process, wake: u64) {
    assert_eq!(
        process.finished("e", wake).await.unwrap().outcome,
        Outcome::Skipped { reason: "paused".into() }
    );
}

pub(super) async fn pausing_an_entity_stops_its_running_wake_acting_and_skips_the_next(world: World) {
    let (process, desk) = (world.started(|b| b).await, world.scope(Policy::default()));
    let turn = process.next_turn().await;
    runs(&turn, post(1)).await;
    desk.pause("e").await.unwrap();
    assert_eq!(denial(&turn, post(2).override_reason("urgent")).await, Denial::Paused);
    process.succeed(turn).await;

    process.start("other").await.unwrap();
    process.wake("other").await.unwrap();
    runs(&process.turn().await, post(2)).await;

    desk.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    assert_skipped(&process, 2).await;
    desk.unpause("e").await.unwrap();
    let turn = process.turn().await;
    assert_eq!(turn.payloads(), [1]);
    runs(&turn, post(2)).await;
}

pub(super) async fn pausing_everything_outlasts_a_restart_and_ends_within_min(world: World) {
    let (first, desk) = (world.started(|b| b).await, world.scope(Policy::default()));
    let turn = first.next_turn().await;
    desk.pause_all().await.unwrap();
    assert_eq!(denial(&turn, post(1)).await, Denial::Paused);
    first.succeed(turn).await;

    let second = world.crash(&first, |b| b).await;
    assert_skipped(&second, 2).await;
    desk.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    desk.unpause("e").await.unwrap();
    world.clock.advance(second.wait().await);
    assert_skipped(&second, 3).await;

    desk.unpause_all().await.unwrap();
    assert!(second.wait().await <= mins(15) && !desk.is_paused().await.unwrap());
    let turn = second.next_turn().await;
    assert_eq!(turn.payloads(), [1]);
    runs(&turn, post(1)).await;
}

pub(super) async fn a_pause_holds_approved_actions_until_it_ends(world: World) {
    let (outbox, desk) = (Outbox::default(), world.scope(Policy::default()));
    // The switch is thrown between the two approved actions of one wake.
    let switch = desk.clone();
    let tool = governed(outbox.clone()).precondition(move |call, _| {
        let switch = switch.clone();
        async move { Ok(if call == 1 { switch.pause("e").await } else { Ok(()) }?) }
    });
    let process = world.started(|b| b.tool(&tool)).await;
    let turn = process.next_turn().await;
    for n in [1, 2] {
        desk.approve(&request(&turn, Action::new("send", n)).await, "on-call").await.unwrap();
    }
    process.succeed(turn).await;
    process.succeed(process.turn().await).await;
    assert_skipped(&process, 3).await;
    assert_eq!(outbox.sent(), [1]);

    desk.unpause("e").await.unwrap();
    process.turn().await;
    assert_eq!(outbox.sent(), [1, 2]);
}

pub(super) async fn a_call_during_a_pause_gets_its_wake_afterwards(world: World) {
    let process = world.started(|b| b).await;
    process.pause("e").await.unwrap();
    process.wake("e").await.unwrap();
    assert_skipped(&process, 1).await;
    process.unpause("e").await.unwrap();
    assert_eq!(process.turn().await.trigger(), Trigger::Call);
}
