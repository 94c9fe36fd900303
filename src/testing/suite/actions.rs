//! The envelope.

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Link, World, mins};
use crate::action::{Denial, Finding, Status};
use crate::domain::BoxError;
use crate::govern::Error::{Denied, Unknown};
use crate::govern::{self, Envelope, Permit};
use crate::{Action, Error, NotDone, Policy, Signal, Wake};

fn post() -> Action {
    Action::new("post", "hello")
}

async fn failing(error: impl Into<BoxError>) -> Result<(), BoxError> {
    Err(error.into())
}

pub(super) async fn an_effect_that_was_not_done_releases_its_key(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let refused = turn.perform(post(), |_| failing(NotDone::because("no such channel"))).await;
    assert_eq!(refused, Err(govern::Error::NotDone("no such channel".into())));
    assert!(!process.succeed(turn).await.acted);

    let turn = process.next_turn().await;
    assert!(turn.report().contains(r#"not done ("no such channel")"#), "{}", turn.report());
    turn.perform(post(), |_| failing(NotDone::because("still none"))).await.unwrap_err();
    assert_eq!(turn.act(post(), "sent").await, Ok(json!("sent")));
}

pub(super) async fn an_unknown_outcome_blocks_the_action_in_later_wakes(world: World) {
    let process = world.started(|b| b.report_depth(0)).await;
    let turn = process.next_turn().await;
    let actions = ["error", "panic", "timeout", "dropped"].map(|how| Action::new("post", how));
    let [error, panic, timeout, dropped] = actions.clone();
    let hang = |_| {
        world.clock.advance("1m");
        std::future::pending::<Result<(), BoxError>>()
    };
    assert_eq!(turn.perform(error, |_| failing("reset")).await, Err(Unknown("reset".into())));
    assert!(matches!(turn.perform::<(), _>(panic, async |_| panic!("oops")).await, Err(Unknown(_))));
    assert_eq!(turn.perform(timeout, hang).await, Err(Unknown("it took longer than 1m".into())));
    turn.act_and_be_cut_off(dropped).await;
    assert!(process.succeed(turn).await.acted);

    world.clock.advance("90d");
    let turn = process.turn().await;
    assert_eq!(turn.report().matches("unknown, may have happened").count(), 4, "{}", turn.report());
    for (number, action) in (1..).zip(actions) {
        assert_eq!(
            turn.act_in_vain(action).await,
            Err(Denied(Denial::Unresolved { action: number, wake: 1 }))
        );
    }
}

pub(super) async fn an_idempotent_action_is_sent_again_with_the_same_key(world: World) {
    let process = world.started(|b| b).await;
    let mut keys = Vec::new();
    let mut send = async |turn: &Wake, result: Result<(), BoxError>| {
        turn.perform(post().idempotent(), |permit: Permit| (keys.push(permit.key), async { result }).1).await
    };
    let turn = process.next_turn().await;
    send(&turn, Err("reset".into())).await.unwrap_err();
    // A second try that did nothing says nothing about the first.
    assert!(matches!(send(&turn, Err(NotDone::because("refused").into())).await, Err(Unknown(_))));
    process.succeed(turn).await;
    let turn = process.next_turn().await;
    send(&turn, Ok(())).await.unwrap();
    process.succeed(turn).await;
    assert!(process.actions("e", 10).await.unwrap().iter().all(|action| !action.is_open()));

    world.clock.advance("2d");
    send(&*process.turn().await, Ok(())).await.unwrap();
    assert!(keys[0] == keys[1] && keys[1] == keys[2] && keys[2] != keys[3], "{keys:?}");
}

pub(super) async fn a_fenced_worker_still_reports_its_effect(world: World) {
    let first = world.started(|b| b).await;
    let stale = first.next_turn().await;
    let mut second = None;
    let slow = async |_| {
        let successor = world.crash(&first, |b| b).await;
        second = Some((successor.turn().await, successor));
        first.set_link(Link::Up);
        Ok("message 17")
    };
    stale.perform(post(), slow).await.unwrap();

    let (turn, second) = second.unwrap();
    assert_eq!(turn.act_in_vain(post()).await, Ok(json!("message 17")));
    let action = second.actions("e", 10).await.unwrap().pop().unwrap();
    assert!(matches!(
        (action.status, action.resolution.unwrap().finding),
        (Status::Unknown(_), Finding::Done(_))
    ));
}

pub(super) async fn the_same_action_in_parallel_runs_once(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let ((began, has_begun), (go, may_go)) = (oneshot::channel(), oneshot::channel());
    let on_issue = |text: &str| Action::new("comment", text).subject(7).idempotent();
    let first = turn.perform(on_issue("Fixed."), async |_| Ok((began.send(()), may_go.await?).1));
    let second = async {
        has_begun.await.unwrap();
        (turn.act_in_vain(on_issue("It is fixed.")).await, go.send("sent")).0
    };
    assert_eq!(tokio::join!(first, second), (Ok(json!("sent")), Err(Denied(Denial::InFlight { action: 1 }))));
    assert_eq!(turn.act_in_vain(on_issue("Mended.")).await, Ok(json!("sent")));
}

pub(super) async fn awkward_targets_work_and_are_audited(world: World) {
    let process = world.started(|b| b).await;
    let turn = process.next_turn().await;
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
    let fine = [
        json!({"a\0": "b\0c\u{1b}[2J'; DROP TABLE wakeloop_actions; -- {rows} $1 \\u0000 🦀"}),
        json!("x".repeat(100_000)),
        json!(9_007_199_254_740_992_u64),
        json!(9_007_199_254_740_993_u64),
        json!([0.1 + 0.2, 1e300, u64::MAX, i64::MIN]),
        nested(100),
    ];
    for target in &fine {
        let action = Action::new("post", target.clone()).subject(target.clone());
        assert_eq!(turn.perform(action.clone(), async |_| Ok(target)).await.as_ref(), Ok(target));
        assert_eq!(turn.act_in_vain(action).await.as_ref(), Ok(target));
    }
    for action in
        [Action::new("post", nested(101)), Action::new("post", "x".repeat(2 << 20)), Action::new("\0", 1)]
    {
        assert!(matches!(turn.act_in_vain(action).await, Err(Denied(Denial::Invalid { .. }))));
    }
    turn.perform(Action::new("fetch", 1), async |_| Ok(nested(200))).await.unwrap();
    process.succeed(turn).await;

    let trail = process.actions("e", 100).await.unwrap();
    assert_eq!(trail.len(), 2 * fine.len() + 4);
    let stored = trail.iter().rev().step_by(2).map(|action| Value::clone(&action.arguments));
    assert_eq!(Vec::from_iter(stored.take(fine.len())), fine);
    assert!(process.next_turn().await.report().len() < 10_000);
}

pub(super) async fn the_envelope_works_alone_and_leaves_the_loop_as_it_was(world: World) {
    let scope = world.scope(Policy::default());
    scope.start("e").await.unwrap();
    scope.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    let before = scope.status("e").await.unwrap();

    // The caller dies after its action.
    let (died, has_died) = oneshot::channel();
    let dying = Envelope::around::<(), _>(&scope, "e", async |envelope| {
        envelope.perform(post(), async |_| Ok("first")).await?;
        _ = died.send(());
        std::future::pending().await
    });
    tokio::select! { result = dying => panic!("{result:?}"), _ = has_died => {} }

    let again = || {
        Envelope::around(&scope, "e", async |envelope| {
            Ok(envelope.perform(post(), async |_| Ok("second")).await?)
        })
    };
    assert!(matches!(again().await.unwrap_err().downcast_ref(), Some(Error::Busy(_))));
    world.clock.advance(mins(1));
    assert_eq!(again().await.unwrap(), "first");
    assert_eq!(scope.status("e").await.unwrap(), crate::Status { wakes: 1, ..before });
}
