//! Dry runs and previews.

use super::World;
use super::outbox::{Outbox, denial, post, request, runs};
use crate::action::{Cap, Denial, Status};
use crate::{Action, Goal, Profile, Signal, Trigger, governed};

pub(super) async fn a_dry_run_is_recorded_and_counted_and_blocks_nothing_live(world: World) {
    let capped = |n: u32| post(n).once().cap(Cap::per("1d", 2)).cap(Cap::per("1d", 2).across_entities());
    let dry = world.started(|b| b.dry_run()).await;
    let turn = dry.next_turn().await;
    for action in [capped(1), capped(2), Action::new("refund", 1).needs_approval()] {
        assert_eq!(turn.act_in_vain(action).await.unwrap()["status"], "dry_run");
    }
    assert!(!dry.succeed(turn).await.acted);
    assert!(dry.actions("e", 3).await.unwrap().iter().all(|action| action.status == Status::DryRun));
    assert_eq!(dry.approvals(None, 10).await.unwrap(), []);

    let turn = dry.next_turn().await;
    assert!(matches!(denial(&turn, capped(1)).await, Denial::Repeat { .. }));
    assert!(matches!(denial(&turn, capped(3)).await, Denial::Cap { .. }));

    // It goes live in the very wake that has pretended this.
    turn.act_in_vain(post("new")).await.unwrap();
    let turn = world.crash(&dry, |b| b).await.turn().await;
    for action in [capped(1), capped(2), post("new")] {
        runs(&turn, action).await;
    }
}

pub(super) async fn a_dry_run_leaves_an_approval_for_a_live_wake(world: World) {
    let outbox = Outbox::default();
    let process = world.started(|b| b.tool(&governed(outbox.clone()))).await;
    let turn = process.next_turn().await;
    let id = request(&turn, Action::new("send", 1)).await;
    process.succeed(turn).await;
    process.edit(Profile::new("e").dry_run(true)).await.unwrap();
    process.approve(&id, "on-call").await.unwrap();
    process.succeed(process.turn().await).await;
    assert!(outbox.sent().is_empty());

    process.edit(Profile::new("e").dry_run(false)).await.unwrap();
    process.next_turn().await;
    assert_eq!(outbox.sent(), [1]);
}

pub(super) async fn a_preview_changes_nothing_live(world: World) {
    let (outbox, capped) = (Outbox::default(), |n: u32| post(n).once().cap(Cap::per("1d", 1)));
    let process =
        world.started(|b| b.goal(Goal::new("Watch", "Watch it.")).tool(&governed(outbox.clone()))).await;
    let turn = process.next_turn().await;
    let (yes, no) =
        (request(&turn, Action::new("send", 1)).await, request(&turn, Action::new("send", 2)).await);
    process.succeed(turn).await;
    process.shutdown().await;

    let process = world.process(|b| b.control_only().tool(&governed(outbox.clone()))).await;
    process.approve(&yes, "on-call").await.unwrap();
    process.deny(&no, "on-call", "No.").await.unwrap();
    process.wake_with("e", Signal::new("hook", 1)).await.unwrap();
    let (status, goals) = (process.status("e").await.unwrap(), process.list_goals("e").await.unwrap());
    let play = async {
        let turn = process.turn().await;
        assert_eq!(
            (turn.trigger(), turn.payloads(), turn.news().len()),
            (Trigger::Preview, vec![1.into()], 1)
        );
        turn.act_in_vain(capped(1)).await.unwrap();
        turn.act_in_vain(turn.grants().next().unwrap().into()).await.unwrap();
        assert!(matches!(denial(&turn, capped(2)).await, Denial::Cap { .. }));
        turn.note("Watch", "Seen.");
        turn.succeed();
    };
    let record = tokio::join!(process.preview("e"), play).0.unwrap();
    assert_eq!((record.acted, record.actions.len()), (false, 2));
    assert_eq!(record.detail.unwrap().goals[0].scratchpad, "Seen.");
    assert_eq!(process.status("e").await.unwrap(), crate::Status { wakes: 2, ..status });
    assert_eq!((process.list_goals("e").await.unwrap(), outbox.sent()), (goals, vec![]));

    let live = world.started(|b| b.tool(&governed(outbox.clone()))).await;
    let turn = live.turn().await;
    assert_eq!((turn.payloads(), turn.news().len(), outbox.sent()), (vec![1.into()], 1, vec![1.into()]));
    runs(&turn, capped(1)).await;
}

pub(super) async fn one_preview_does_not_count_against_another(world: World) {
    let process = world.process(|b| b).await;
    for entity in ["a", "b", "a"] {
        let play = async {
            let turn = process.turn().await;
            turn.act_in_vain(post(1).once().cap(Cap::per("1d", 1).across_entities())).await.unwrap();
            turn.succeed();
        };
        tokio::join!(process.preview(entity), play).0.unwrap();
        assert_eq!(process.actions(entity, 1).await.unwrap()[0].status, Status::Previewed);
    }
}
