//! Starting, stopping, pacing, leases and recovery.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::{Link, World, mins};
use crate::action::Denial;
use crate::domain::clock::{Clock, Moment};
use crate::wake::{Cause, Chooser};
use crate::{
    Action, Error, Limits, Outcome, Policy, Profile, Signal, Transcript, Trigger, Wake, govern, model,
};

pub(super) async fn start_never_resets_a_schedule(world: World) {
    let process = world.started(|b| b).await;
    assert_eq!(process.wait().await, mins(15));
    world.clock.advance("10m");
    process.start("e").await.unwrap();
    assert_eq!(process.wait().await, mins(5));

    let turn = process.next_turn().await;
    assert_eq!(turn.trigger(), Trigger::Schedule);
    process.start("e").await.unwrap();
    assert_eq!(process.succeed(turn).await.attempts, 1);
}

pub(super) async fn a_stopped_entity_gets_one_look_and_stays_stopped(world: World) {
    let process = world.started(|b| b).await;
    process.stop("e").await.unwrap();
    assert!(matches!(process.finished("e", 1).await, Err(Error::UnknownWake(1))));

    let ticket = process.wake("e").await.unwrap();
    process.turn().await.succeed();
    let record = process.outcome(&ticket).await.unwrap();
    assert_eq!((record.trigger, record.next), (Trigger::Call, None));
    assert!(!process.status("e").await.unwrap().started);

    process.start("e").await.unwrap();
    assert_eq!(process.next_turn().await.number(), 2);
}

pub(super) async fn enlisting_starts_all_but_those_that_were_stopped(world: World) {
    let scope = world.scope(Policy::default());
    scope.start_many(["stopped", "revived"]).await.unwrap();
    scope.stop("stopped").await.unwrap();
    scope.stop("revived").await.unwrap();
    scope.start("revived").await.unwrap();
    scope.add_goal("never started", crate::Goal::new("Watch", "Look.")).await.unwrap();

    let next_wakes = scope.enlist(["stopped", "revived", "never started", "new"]).await.unwrap();
    assert_eq!(Vec::from_iter(next_wakes.iter().map(Option::is_some)), [false, true, true, true]);
    assert!(!scope.status("stopped").await.unwrap().started);
}

pub(super) async fn a_list_takes_back_what_it_no_longer_sets_and_leaves_other_edits(world: World) {
    let scope = world.scope(Policy::default());
    scope.enlist([crate::Profile::new("e").cadence("1m", "2m").data(1.into())]).await.unwrap();
    scope.edit(crate::Profile::new("e").dry_run(true)).await.unwrap();
    scope.enlist(["e"]).await.unwrap();
    let status = scope.status("e").await.unwrap();
    assert_eq!((status.cadence, status.dry_run, status.data), (None, true, 1.into()));
}

pub(super) async fn a_stopped_entitys_failed_look_is_not_retried(world: World) {
    let process = world.started(|b| b).await;
    process.stop("e").await.unwrap();
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    assert_eq!(process.finish(process.turn().await, |turn| turn.fail("it broke")).await.next, None);
    assert_eq!(process.store().next_due(process.agent()).await.unwrap(), None);

    // The signal waits for the next look.
    process.wake("e").await.unwrap();
    assert_eq!(process.turn().await.payloads(), [1]);
}

pub(super) async fn a_stop_during_a_wake_is_not_undone_by_its_commit(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    process.stop("e").await.unwrap();
    assert_eq!(process.succeed(turn).await.next, None);

    // The signal was kept for the next start.
    process.start("e").await.unwrap();
    assert_eq!(process.turn().await.payloads(), [1]);
}

pub(super) async fn an_interrupted_wake_of_a_stopped_entity_does_not_run_again(world: World) {
    let first = world.started(|b| b).await;
    let _turn = first.next_turn().await;
    first.stop("e").await.unwrap();
    let record = world.crash(&first, |b| b).await.finished("e", 1).await.unwrap();
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::Interrupted, .. }));
    assert_eq!(record.next, None);
}

pub(super) async fn many_entities_start_with_their_first_wakes_spread_inside_the_window(world: World) {
    let waits = async |policy: Policy, prefix: &str| {
        let scope = world.scope(policy);
        scope.start_many((0..1_200).map(|n| format!("{prefix}{n}"))).await.unwrap();
        let listed = scope.entities(Some(prefix), 2_000).await.unwrap();
        assert_eq!(listed.len(), 1_200);
        let wait = |status: &crate::Status| status.next_wake.as_ref().unwrap().at.past(world.clock.now());
        Vec::from_iter(listed.iter().map(|status| wait(status).as_secs() / 60).collect::<BTreeSet<_>>())
    };
    assert_eq!(waits(Policy::default(), "a").await, Vec::from_iter(15..30));
    assert_eq!(waits(Policy::default().cadence("15m", "20m"), "b").await, Vec::from_iter(15..20));
    assert_eq!(waits(Policy::default().first_wake("2m"), "c").await, [2]);
}

pub(super) async fn an_entity_can_override_the_cadence_and_limits(world: World) {
    let process = world.process(|b| b.limits(Limits::default().actions_per_wake(1))).await;
    let limits = Limits::default().lease("1h");
    process
        .start(Profile::new("e").cadence("2d", "9d").limits(limits).data(json!({"plan": "free"})))
        .await
        .unwrap();
    assert_eq!(process.wait().await, mins(2 * 24 * 60));
    process.edit(Profile::new("e").cadence("1h", "2h").data(json!({"plan": "paid"}))).await.unwrap();
    assert_eq!(process.wait().await, mins(120));

    let turn = process.next_turn().await;
    assert_eq!(turn.context().data()["plan"], "paid");
    assert!(!turn.report().contains("paid"));
    let lease_until = process.status("e").await.unwrap().underway.unwrap().lease_until;
    assert_eq!(lease_until.past(world.clock.now()), mins(60));
    // What the entity leaves unset follows the agent, not the default.
    turn.act(Action::new("post", 1), "sent").await.unwrap();
    assert_eq!(
        turn.act_in_vain(Action::new("post", 2)).await,
        Err(govern::Error::Denied(Denial::WakeCap { limit: 1 }))
    );
    process.succeed(turn).await;
    assert_eq!(process.wait().await, mins(60));
}

pub(super) async fn a_long_sleep_ends_in_one_wake_that_is_told_how_long(world: World) {
    let process = world.started(|b| b).await;
    process.succeed(process.next_turn().await).await;
    world.clock.advance("30d 5h");
    let turn = process.turn().await;
    assert!(turn.report().contains("after sleeping for 30d 5h"), "{}", turn.report());
    process.succeed(turn).await;
    assert!(process.wait().await >= mins(15));
    assert_eq!(process.status("e").await.unwrap().wakes, 2);
}

pub(super) async fn a_run_that_outlasts_its_lease_keeps_it(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let rival = world.process(|b| b).await;
    rival.resume().await.unwrap();
    for _ in 0..12 {
        world.clock.advance("10s");
        let renewed = world.clock.now().plus(Duration::from_secs(30));
        while process.status("e").await.unwrap().underway.unwrap().lease_until < renewed {
            tokio::task::yield_now().await;
        }
    }
    assert_eq!(process.succeed(turn).await.attempts, 1);
}

pub(super) async fn a_wake_that_keeps_killing_its_worker_has_bounded_attempts(world: World) {
    let mut process = world.started(|b| b).await;
    world.clock.advance("15m");
    let mut gaps = Vec::new();
    for attempt in 1..=3 {
        assert_eq!(process.turn().await.attempt(), attempt);
        let began = world.clock.now();
        process = world.crash(&process, |b| b).await;
        gaps.push(world.clock.now().past(began).as_secs());
    }
    assert!(gaps[0] == 30 && gaps[1] >= 60 && gaps[2] >= 90, "{gaps:?}");
    let record = process.finished("e", 1).await.unwrap();
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::Interrupted, .. }));
    assert_eq!(process.next_turn().await.number(), 2);
}

pub(super) async fn failures_back_off_and_a_success_ends_that(world: World) {
    let process = world.started(|b| b.cadence("15m", "90m")).await;
    let mut waits = Vec::new();
    for _ in 0..5 {
        let bad_key = model::Error::Account("invalid key".into());
        let record = process.finish(process.next_turn().await, |turn| turn.fail(bad_key)).await;
        assert!(
            matches!(record.outcome, Outcome::Failed { cause: Cause::Account, error } if error.contains("API key"))
        );
        waits.push(process.wait().await);
    }
    assert_eq!(waits, [15, 30, 60, 90, 90].map(mins));

    // A person who has mended the key need not wait.
    process.wake("e").await.unwrap();
    process.finish(process.turn().await, |turn| turn.end(Ok(Transcript::new("Back.").changed(true)))).await;
    assert_eq!((process.wait().await, process.status("e").await.unwrap().failures), (mins(15), 0));
}

pub(super) async fn a_wake_that_the_gate_skips_ends_the_back_off(world: World) {
    let gate = async |wake: Wake| if wake.number() == 3 { Ok(false) } else { Err("could not look".into()) };
    let process = world.started(|b| b.should_wake(gate)).await;
    let mut after = Vec::new();
    for number in 1..=4 {
        world.clock.advance(process.wait().await);
        process.finished("e", number).await.unwrap();
        after.push((process.status("e").await.unwrap().failures, process.wait().await));
    }
    // The gate's no teaches the rhythm nothing, so it has no history.
    assert_eq!(after, [(1, mins(15)), (2, mins(30)), (0, mins(15)), (1, mins(15))]);
}

pub(super) async fn retry_after_moves_the_next_wake_past_the_window(world: World) {
    let process = world.started(|b| b.cadence("1m", "1h")).await;
    let limited = model::Error::RateLimited { retry_after: Some(mins(120)), message: "slow down".into() };
    let record = process.finish(process.next_turn().await, |turn| turn.fail(limited)).await;
    assert_eq!(record.next.unwrap().by, Chooser::RateLimit);
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    assert_eq!(process.wait().await, mins(120));
    assert_eq!(process.next_turn().await.payloads(), [1]);
}

pub(super) async fn one_slow_entity_delays_no_other(world: World) {
    let process = world.started(|b| b.concurrency(2)).await;
    let slow = process.next_turn().await;
    let others = ["a", "b", "c"];
    process.start_many(others).await.unwrap();
    for entity in others {
        process.wake(entity).await.unwrap();
    }
    for _ in others {
        let turn = process.turn().await;
        let underway =
            process.entities(None, 10).await.unwrap().into_iter().filter(|it| it.underway.is_some());
        assert_eq!(underway.count(), 2);
        process.succeed(turn).await;
    }
    assert_eq!(process.succeed(slow).await.outcome, Outcome::Succeeded);
}

pub(super) async fn workers_share_the_wakes_and_never_overlap(world: World) {
    let (runs, (ran, mut has_run)) =
        (Arc::new(Mutex::new(Vec::new())), tokio::sync::mpsc::unbounded_channel());
    let mut handles = Vec::new();
    for _ in 0..3 {
        let (runs, ran) = (runs.clone(), ran.clone());
        let agent = move |wake: Wake| {
            runs.lock().unwrap().push((wake.entity().to_string(), wake.number(), wake.attempt()));
            _ = ran.send(());
            async { Ok(Transcript::default()) }
        };
        handles.push(world.builder(agent).concurrency(8).first_wake("0s").build().await.unwrap());
        handles[handles.len() - 1].resume().await.unwrap();
    }
    let ids: BTreeSet<_> = (0..200).map(|n| n.to_string()).collect();
    handles[0].start_many(&ids).await.unwrap();
    for _ in &ids {
        has_run.recv().await;
    }
    for handle in handles {
        handle.shutdown().await;
    }
    runs.lock().unwrap().sort();
    assert_eq!(*runs.lock().unwrap(), Vec::from_iter(ids.into_iter().map(|id| (id, 1, 1))));
}

pub(super) async fn shutdown_hands_an_unfinished_wake_to_the_next_worker(world: World) {
    let mut process = world.started(|b| b.limits(Limits::default().attempts(1))).await;
    world.clock.advance("15m");
    // A deploy is not a crash, so it uses up no attempt.
    for attempt in 1..=3 {
        assert_eq!(process.turn().await.attempt(), attempt);
        process.shutdown_within(Duration::ZERO).await;
        assert!(matches!(process.resume().await, Err(Error::ShutDown)));
        process = world.process(|b| b.limits(Limits::default().attempts(1))).await;
        process.resume().await.unwrap();
    }
    let turn = process.turn().await;
    tokio::join!(biased; process.shutdown(), async { turn.succeed() });
    assert_eq!(process.wakes("e", 1).await.unwrap()[0].outcome, Outcome::Succeeded);
}

pub(super) async fn a_commit_whose_reply_is_lost_is_made_once(world: World) {
    let process = world.started(|b| b).await;
    let (turn, mut events) = (process.next_turn().await, process.events());
    process.set_link(Link::LosingOneReply);
    turn.succeed();
    while !matches!(events.recv().await.unwrap().kind, crate::event::Kind::WakeFinished(_)) {}
    assert_eq!(process.wakes("e", 10).await.unwrap().len(), 1);
    assert_eq!(process.wait().await, mins(15));
}

pub(super) async fn the_loop_outlasts_an_outage(world: World) {
    let process = world.started(|b| b).await;
    let mut events = process.events();
    process.set_link(Link::Down);
    world.clock.advance("1h");
    while events.recv().await.unwrap().error().is_none() {}
    process.set_link(Link::Up);
    world.clock.advance("1s");
    assert_eq!(process.succeed(process.turn().await).await.outcome, Outcome::Succeeded);
}
