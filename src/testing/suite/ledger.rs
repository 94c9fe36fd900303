//! The hash chain, retention, export and forgetting.

use serde_json::json;

use super::{Process, Turn, World};
use crate::action::{ActionRecord, Cap, Denial, Status};
use crate::govern::{self, Envelope};
use crate::heartbeat::Heartbeat;
use crate::receipt::{Problem, SigningKey, Trust, Verified};
use crate::store::Scope;
use crate::{Action, Builder, Error, Export, Goal, Policy, Profile, Signal, Transcript, Wake};

fn key() -> SigningKey {
    SigningKey::from_bytes([7; 32])
}

fn signing(builder: Builder) -> Builder {
    builder.sign_with(key())
}

/// Verifies a ledger in the store, and as an export that went through JSON.
async fn verified(scope: &Scope, entity: &str) -> Verified {
    let trust = Trust::key(key().public_key());
    let export: Export = exported(scope, entity).await.parse().unwrap();
    let verified = scope.verify(entity, &trust).await.unwrap();
    assert_eq!(export.verify(&trust).unwrap(), verified);
    verified
}

async fn exported(scope: &Scope, entity: &str) -> String {
    serde_json::to_string(&scope.export(entity).await.unwrap()).unwrap()
}

async fn trail(scope: &Scope) -> Vec<ActionRecord> {
    scope.export("e").await.unwrap().actions
}

async fn turn_after(world: &World, process: &Process, time: &str) -> Turn {
    world.clock.advance(time);
    process.turn().await
}

pub(super) async fn every_kind_of_wake_is_a_signed_link_in_the_chain(world: World) {
    let dying = world.started(signing).await;
    assert_eq!(verified(&dying, "e").await.wakes, 0);
    let turn = dying.next_turn().await;
    let awkward = json!({"\u{1f600}": [1.0, -0.0, 1e-9, 1e300, u64::MAX], "\u{ff61}": "\0\u{2028}"});
    turn.act(Action::new("post", awkward).subject(()), "ok").await.unwrap();
    turn.act_and_be_cut_off(Action::new("mail", 1)).await;
    let process = world.crash(&dying, signing).await;
    process.succeed(process.turn().await).await;
    process.finish(process.next_turn().await, |turn| turn.fail("it broke")).await;
    tokio::join!(process.preview("e"), async { process.turn().await.succeed() }).0.unwrap();
    let direct = async |it: Envelope| Ok(it.perform(Action::new("post", 2), async |_| Ok(())).await?);
    Envelope::around(&process, "e", direct).await.unwrap();
    let gated = Heartbeat::new(async |_| Ok(Transcript::default())).should_wake(async |_| Ok(false));
    gated.beat(&process, "e").await.unwrap();

    let mut previous = None;
    for number in 1..=5 {
        let receipt = process.wake_record("e", number).await.unwrap().unwrap().receipt.unwrap();
        assert_eq!((receipt.wake, receipt.previous), (number, previous));
        previous = Some(receipt.hash());
    }
    let Verified { wakes, head } = verified(&process, "e").await;
    assert_eq!((wakes, head.map(|head| head.hash())), (5, previous));
}

pub(super) async fn later_decisions_and_a_wake_underway_leave_the_chain_whole(world: World) {
    let process = world.started(signing).await;
    let (turn, refund) = (process.next_turn().await, || Action::new("refund", 5).needs_approval());
    turn.act_in_vain(refund()).await.unwrap_err();
    turn.act_and_be_cut_off(Action::new("mail", 1)).await;
    process.succeed(turn).await;
    let before = verified(&process, "e").await;

    let rows = trail(&process).await;
    process.resolve_done(&rows[1].id(), "on-call", "sent".into()).await.unwrap();
    process.approve(&rows[0].id(), "on-call").await.unwrap();
    let turn = process.turn().await;
    turn.act(refund(), "paid").await.unwrap();
    assert_eq!(verified(&process, "e").await, before);
    process.succeed(turn).await;
    assert_eq!(verified(&process, "e").await.wakes, 2);
}

pub(super) async fn retention_keeps_the_chain_verifiable_and_never_forgets_a_once_key(world: World) {
    let process = world.started(|b| signing(b).cadence("15m", "1h").retain("1d")).await;
    let welcome = || Action::new("welcome", "private words").subject("private address").once();
    let signal = || Signal::new("hook", "private payload").id("delivery");
    process.wake_with("e", signal()).await.unwrap();
    let turn = process.turn().await;
    turn.act(welcome(), "private result").await.unwrap();
    turn.act(Action::new("remind", "private words").once_per("7d"), "ok").await.unwrap();
    turn.act(Action::new("post", "private words"), "ok").await.unwrap();
    process.succeed(turn).await;
    let first = verified(&process, "e").await.head.unwrap();
    process.succeed(turn_after(&world, &process, "23h").await).await;
    assert_eq!(verified(&process, "e").await.wakes, 2);
    assert!(process.wake_with("e", signal()).await.unwrap().duplicate);

    process.succeed(turn_after(&world, &process, "2h").await).await;
    assert_eq!(verified(&process, "e").await.wakes, 2);
    process.verify("e", &Trust::chain_only().witnessed(&first)).await.unwrap();
    assert_eq!(Vec::from_iter(trail(&process).await.iter().map(|it| &*it.kind)), ["welcome", "remind"]);
    for _ in 0..3 {
        process.succeed(turn_after(&world, &process, "200d").await).await;
    }
    assert_eq!((verified(&process, "e").await.wakes, trail(&process).await.len()), (1, 1));
    assert!(!exported(&process, "e").await.contains("private"));
    for trust in [Trust::chain_only().witnessed(&first), Trust::chain_only().kept_from(1)] {
        let lost = process.verify("e", &trust).await;
        assert!(matches!(lost, Err(Error::Tampered(it)) if (it.wake, it.problem) == (1, Problem::Removed)));
    }

    assert!(!process.wake_with("e", signal()).await.unwrap().duplicate);
    let again = process.turn().await.act_in_vain(welcome().override_reason("please")).await;
    assert!(matches!(again, Err(govern::Error::Denied(Denial::Repeat { soft: false, .. }))), "{again:?}");
}

pub(super) async fn retention_spares_what_is_open_and_comes_back_for_it(world: World) {
    let process = world.started(|b| signing(b).retain("1d")).await;
    let charge = || Action::new("charge", "private card").once();
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    let turn = process.turn().await;
    turn.act_and_be_cut_off(charge()).await;
    turn.act_in_vain(Action::new("refund", 5).needs_approval().approval_lasts("30d")).await.unwrap_err();
    let outage = || crate::model::Error::transient("an outage");
    process.finish(turn, |turn| turn.fail(outage())).await;
    process.finish(turn_after(&world, &process, "2d").await, |turn| turn.fail(outage())).await;
    assert_eq!(verified(&process, "e").await.wakes, 1);

    let rows = trail(&process).await;
    assert!(rows.len() == 2 && rows.iter().all(ActionRecord::is_open));
    process.resolve_done(&rows[0].id(), "on-call", "charged".into()).await.unwrap();
    process.deny(&rows[1].id(), "on-call", "No.").await.unwrap();
    let turn = process.turn().await;
    assert_eq!((turn.news().len(), turn.payloads()), (2, vec![json!(1)]));
    process.succeed(turn).await;
    assert_eq!(process.signals("e", 10).await.unwrap(), []);

    process.succeed(turn_after(&world, &process, "2d").await).await;
    let [tombstone] = &trail(&process).await[..] else { panic!("only the tombstone should be left") };
    assert!(tombstone.arguments.is_null() && tombstone.status == Status::Done(Default::default()));
    verified(&process, "e").await;
    process.next_turn().await.act_in_vain(charge()).await.unwrap_err();
}

pub(super) async fn retention_catches_up_with_a_long_history(world: World) {
    let scope = world.scope(Policy::default().sign_with(key()).retain("1d"));
    let heartbeat = Heartbeat::new(async |wake: Wake| {
        wake.perform(Action::new("post", wake.number()), async |_| Ok(())).await?;
        Ok(Transcript::default())
    });
    for _ in 0..70 {
        heartbeat.beat(&scope, "e").await.unwrap();
    }
    world.clock.advance("2d");
    for left in [7, 2] {
        heartbeat.beat(&scope, "e").await.unwrap();
        assert_eq!((verified(&scope, "e").await.wakes, trail(&scope).await.len() as u64), (left, left));
    }
}

pub(super) async fn forgetting_takes_all_that_an_export_shows_and_leaves_other_chains_whole(world: World) {
    let agent = async |wake: Wake| {
        let action = Action::new("post", "the action").once().cap(Cap::per("1d", 5));
        wake.perform(action, async |_| Ok(())).await?;
        Ok(Transcript::new("the output"))
    };
    let ours = world.scope(Policy::default().sign_with(key()));
    let theirs = signing(world.named("other", agent)).control_only().build().await.unwrap();
    for (scope, id) in [(&ours, "e"), (&ours, "e2"), (&*theirs, "e")] {
        scope.start(Profile::new(id).data("the data".into())).await.unwrap();
        scope.add_goal(id, Goal::new("the goal", "Go.")).await.unwrap();
        scope.wake_with(id, Signal::new("hook", "the signal")).await.unwrap();
        Heartbeat::new(agent).beat(scope, id).await.unwrap();
    }
    let Export { entity, goals, signals, actions, wakes, tallies, .. } = ours.export("e").await.unwrap();
    assert_eq!(entity.status().data, "the data");
    assert_eq!([goals.len(), signals.len(), actions.len(), wakes.len(), tallies.len()], [1; 5]);
    assert_eq!(wakes[0].detail.as_ref().unwrap().output, "the output");
    let others = async || [exported(&ours, "e2").await, exported(&theirs, "e").await];
    let before = others().await;

    assert!(ours.forget("e").await.unwrap() && !ours.forget("e").await.unwrap());
    assert!(matches!(ours.export("e").await, Err(Error::UnknownEntity(_))));
    assert_eq!(others().await, before);
    assert_eq!([verified(&ours, "e2").await.wakes, verified(&theirs, "e").await.wakes], [1, 1]);
    ours.start("e").await.unwrap();
    let Export { goals, signals, actions, wakes, tallies, .. } = ours.export("e").await.unwrap();
    assert_eq!([goals.len(), signals.len(), actions.len(), wakes.len(), tallies.len()], [0; 5]);
    assert!(Heartbeat::new(agent).beat(&ours, "e").await.unwrap().acted);
}

pub(super) async fn forgetting_fences_a_running_wake_even_if_the_entity_starts_again(world: World) {
    let process = world.started(|b| signing(b).first_wake("0s")).await;
    let (old, mut events) = (process.turn().await, process.events());
    let fenced = Err(govern::Error::Denied(Denial::LeaseLost));
    // The old wake is inside an effect throughout, and the new one gets the same wake, fence and action numbers.
    let mut new = None;
    let effect = async {
        assert!(process.forget("e").await?);
        assert_eq!(old.act_in_vain(Action::new("mail", 1)).await, fenced);
        process.start("e").await?;
        new.insert(process.turn().await).act_and_be_cut_off(Action::new("post", "new")).await;
        Ok("private result")
    };
    old.perform(Action::new("post", "private words"), |_| effect).await.unwrap();
    assert_eq!(old.act_in_vain(Action::new("mail", 2)).await, fenced);
    old.end(Ok(Transcript::new("private output")));
    while !events.recv().await.unwrap().error().is_some_and(|error| error.contains("not committed")) {}

    let record = process.succeed(new.unwrap()).await;
    assert_eq!((record.number, &*record.entry), (1, "All is well."));
    assert_eq!(verified(&process, "e").await.wakes, 1);
    assert!(!exported(&process, "e").await.contains("private"));
}
