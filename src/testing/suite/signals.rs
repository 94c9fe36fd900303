//! The inbox.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::{Puppet, World, mins};
use crate::{Error, Goal, Limits, Outcome, Policy, Signal, Trigger, Wake, model};

/// Stores signals before any worker runs.
async fn send(world: &World, payloads: impl IntoIterator<Item: Into<Value>>) {
    let scope = world.scope(Policy::default());
    scope.start("e").await.unwrap();
    for payload in payloads {
        scope.wake_with("e", Signal::new("hook", payload)).await.unwrap();
    }
}

pub(super) async fn a_burst_of_signals_coalesces_and_all_are_seen(world: World) {
    let process = world.started(|b| b).await;
    try_join_all((0..100).map(|n| process.wake_with("e", Signal::new("hook", json!({"n": n})))))
        .await
        .unwrap();
    let mut seen = Vec::new();
    while seen.len() < 100 {
        let turn = process.turn().await;
        assert_eq!(turn.trigger(), Trigger::Signal);
        assert!(turn.payloads().iter().all(|payload| turn.report().contains(&payload.to_string())));
        seen.extend(turn.payloads().iter().map(|payload| payload["n"].as_u64().unwrap()));
        process.succeed(turn).await;
    }
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..100));
    assert!(process.status("e").await.unwrap().wakes <= 2);
}

pub(super) async fn a_redelivered_signal_is_accepted_once(world: World) {
    let process = world.started(|b| b).await;
    let signal = || Signal::new("github", "push").id("delivery-1");
    let tickets = try_join_all((0..5).map(|_| process.wake_with("e", signal()))).await.unwrap();
    assert_eq!(tickets.iter().filter(|ticket| !ticket.duplicate).count(), 1);
    let record = process.succeed(process.turn().await).await;

    let late = process.wake_with("e", signal()).await.unwrap();
    assert!(late.duplicate);
    assert_eq!(process.outcome(&late).await.unwrap(), record);
    assert_eq!(process.wait().await, mins(15));

    // Another sender, or another agent, may use the same id.
    assert!(!process.wake_with("e", Signal::new("stripe", "paid").id("delivery-1")).await.unwrap().duplicate);
    let other = world.named("other", Puppet::default()).build().await.unwrap();
    other.start("e").await.unwrap();
    assert!(!other.wake_with("e", signal()).await.unwrap().duplicate);
}

pub(super) async fn an_outside_sender_never_undoes_a_stop(world: World) {
    let scope = world.scope(Policy::default().goal(Goal::new("Watch", "Keep watch.")));
    let signal = |id| Signal::new("hook", ()).id(id);
    scope.add_goal("idle", Goal::new("Wait", "Nobody starts this.")).await.unwrap();
    for entity in ["new", "idle"] {
        assert_eq!(scope.wake_if_started(entity, signal("1")).await.unwrap(), None);
    }
    let known = scope.entities(None, 10).await.unwrap();
    assert!(matches!(&known[..], [idle] if idle.next_wake.is_none() && idle.signals_waiting == 0));

    for entity in ["new", "idle"] {
        let tickets = try_join_all((0..3).map(|_| scope.wake_unless_stopped(entity, signal("1")))).await;
        assert_eq!(tickets.unwrap().iter().flatten().filter(|ticket| !ticket.duplicate).count(), 1);
        let status = scope.status(entity).await.unwrap();
        assert!(status.started && status.next_wake.unwrap().at == scope.now());
        assert!(scope.list_goals(entity).await.unwrap().iter().any(|goal| goal.key == "Watch"));

        scope.stop(entity).await.unwrap();
        assert_eq!(scope.wake_unless_stopped(entity, signal("2")).await.unwrap(), None);
        assert_eq!(scope.wake_if_started(entity, signal("2")).await.unwrap(), None);
        assert!(scope.wake_if_started(entity, signal("1")).await.unwrap().unwrap().duplicate);
        assert_eq!(scope.status(entity).await.unwrap().next_wake, None);

        scope.start(entity).await.unwrap();
        assert_eq!(scope.wake_if_started(entity, signal("2")).await.unwrap().unwrap().signal, Some(2));
    }
}

pub(super) async fn a_steady_stream_of_signals_is_held_to_the_bucket(world: World) {
    let process = world.started(|b| b).await;
    process.wake_with("e", Signal::new("echo", 0)).await.unwrap();
    let mut waits = Vec::new();
    for n in 1..=8 {
        // Each wake's own action causes the next signal.
        let turn = process.turn().await;
        process.wake_with("e", Signal::new("echo", n)).await.unwrap();
        let record = process.succeed(turn).await;
        let next = record.next.unwrap().at;
        waits.push(next.duration_since(record.finished_at).as_mins());
        world.clock.advance_to(next);
    }
    assert_eq!(waits, [0, 0, 0, 0, 15, 15, 15, 15]);
}

pub(super) async fn signals_that_do_not_fit_get_another_wake(world: World) {
    let big = |n| json!({"n": n, "text": "x".repeat(20_000)});
    send(&world, (0..130).map(|n| if n < 110 { json!({"n": n}) } else { big(n) })).await;
    let process = world.started(|b| b).await;
    let mut sizes = Vec::new();
    while sizes.iter().sum::<usize>() < 130 {
        let turn = process.turn().await;
        assert_eq!(turn.payloads()[0]["n"], sizes.iter().sum::<usize>());
        assert!(turn.report().len() < 60_000);
        sizes.push(turn.signals().len());
        process.succeed(turn).await;
    }
    assert_eq!(sizes, [100, 22, 8]);
}

pub(super) async fn only_the_signal_that_fails_wakes_is_parked(world: World) {
    send(&world, 0..8).await;
    let process = world.started(|b| b.limits(Limits::default().signal_burst(100))).await;
    let mut taken = Vec::new();
    while taken.len() < 7 {
        let turn = process.turn().await;
        let record = if turn.payloads().contains(&json!(5)) {
            process.finish(turn, |turn| turn.fail("poison")).await
        } else {
            taken.extend(turn.payloads());
            process.succeed(turn).await
        };
        if taken.len() < 7 {
            world.clock.advance_to(record.next.unwrap().at);
        }
    }
    assert_eq!(taken, [0, 1, 2, 3, 4, 6, 7]);
    let parked = process.parked_signals("e").await.unwrap();
    assert_eq!(Vec::from_iter(parked.iter().map(|record| &record.signal.payload)), [&json!(5)]);

    assert_eq!(process.retry_parked("e").await.unwrap(), 1);
    let turn = process.turn().await;
    assert_eq!(turn.payloads(), [5]);
    process.succeed(turn).await;
    let status = process.status("e").await.unwrap();
    assert_eq!((status.signals_waiting, status.signals_parked), (0, 0));
}

pub(super) async fn parking_a_signal_takes_three_failures_and_the_cadences_min(world: World) {
    let process = world.started(|b| b.limits(Limits::default().signal_burst(100))).await;
    // Fails one wake after each pause, and tells how many signals are then parked.
    let fail_after = async |pauses: &[u64]| {
        process.wake_with("e", Signal::new("hook", "poison")).await.unwrap();
        let mut parked = Vec::new();
        for pause in pauses {
            world.clock.advance(mins(*pause));
            process.finish(process.turn().await, |turn| turn.fail("it broke")).await;
            parked.push(process.parked_signals("e").await.unwrap().len());
        }
        parked
    };
    assert_eq!(fail_after(&[0, 1, 1, 12, 4]).await, [0, 0, 0, 0, 1]);
    // Past the back-off, so that the next signal wakes it at once.
    world.clock.advance("10m");
    assert_eq!(fail_after(&[0, 60, 60]).await, [1, 1, 2]);
}

pub(super) async fn an_outage_of_the_model_parks_no_signal(world: World) {
    send(&world, ["keep me"]).await;
    let process = world.started(|b| b).await;
    let mut turn = process.turn().await;
    for _ in 0..6 {
        process.finish(turn, |turn| turn.fail(model::Error::transient("down"))).await;
        turn = process.next_turn().await;
        assert_eq!(turn.payloads(), ["keep me"]);
    }
}

pub(super) async fn signals_that_the_gate_refused_do_not_hide_newer_ones(world: World) {
    send(&world, ["noise"; 100].into_iter().chain(["news"])).await;
    let gate = async |wake: Wake| Ok(wake.signals().any(|signal| signal.payload == "news"));
    let process = world.started(|b| b.should_wake(gate)).await;
    let turn = process.turn().await;
    assert_eq!((turn.number(), turn.payloads()), (2, vec![json!("news")]));
    turn.succeed();

    // They are offered once more, and then wait for the schedule.
    let record = process.finished("e", 3).await.unwrap();
    assert!(matches!(record.outcome, Outcome::Skipped { .. }));
    assert_eq!((process.wait().await, process.status("e").await.unwrap().signals_waiting), (mins(15), 100));
}

pub(super) async fn a_full_inbox_refuses_and_keeps_what_it_has(world: World) {
    let scope = world.scope(Policy::default().limits(Limits::default().inbox(2)));
    scope.start("e").await.unwrap();
    let send = async |id: &str| scope.wake_with("e", Signal::new("hook", id).id(id)).await;
    send("a").await.unwrap();
    send("b").await.unwrap();
    assert!(matches!(send("c").await, Err(Error::Full { limit: 2, .. })));
    assert!(send("a").await.unwrap().duplicate);
    assert_eq!(scope.signals("e", 10).await.unwrap().len(), 2);
}
