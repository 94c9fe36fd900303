use super::{World, mins};
use crate::domain::clock::{Clock, Moment};
use crate::follow_up::Change;
use crate::reflect::Reflection;
use crate::source::{Look, Seen};
use crate::wake::Chooser;
use crate::{Builder, FollowUp, Goal, Transcript, Trigger, Wake};

pub(super) async fn a_follow_up_wakes_an_idle_entity_until_a_wake_succeeds_and_then_is_overdue(world: World) {
    let set_up = |b: Builder| {
        b.goal(Goal::new("Watch", "Go."))
            .cadence("1h", "1d")
            .source("still", async |_: Look| Ok(Seen::nothing(0)))
    };
    let process = world.started(set_up).await;
    let promise = FollowUp::new("Chase the fix.", world.clock.now().plus(mins(5))).goal("Watch");
    for _ in 0..2 {
        assert_eq!(process.add_follow_up("e", promise.clone()).await.unwrap().number, 1);
    }
    assert_eq!(process.wait().await, mins(5));
    let failed = process.finish(process.next_turn().await, |turn| turn.fail("it broke")).await;
    assert_eq!((failed.trigger, failed.next.unwrap().by), (Trigger::FollowUp, Chooser::FollowUp));
    assert!(!process.wait().await.is_zero());

    let turn = process.next_turn().await;
    assert!(turn.report().contains("DUE NOW"));
    process.succeed(turn).await;
    process.next_without_a_turn().await;

    process.wake("e").await.unwrap();
    let turn = process.turn().await;
    assert!(turn.report().contains("OVERDUE"));
    turn.close_follow_up(1);
    process.succeed(turn).await;
    assert_eq!(process.follow_ups("e").await.unwrap(), []);
}

pub(super) async fn a_follow_up_made_during_a_wake_gets_its_own_and_a_closed_one_none(world: World) {
    let process = world.started(|b| b).await;
    let soon = FollowUp::new("Never mind.", world.clock.now().plus(mins(1)));
    let soon = process.add_follow_up("e", soon).await.unwrap();
    process.close_follow_up("e", soon.number).await.unwrap();
    assert_eq!(process.wait().await, mins(15));

    let turn = process.next_turn().await;
    process.add_follow_up("e", FollowUp::new("Late already.", soon.due)).await.unwrap();
    process.succeed(turn).await;
    assert!(process.turn().await.report().contains("Late already."));
}

pub(super) async fn promise_6_a_model_cannot_hurry_by_follow_ups_or_drop_the_users(world: World) {
    let hostile = async |wake: Wake, _: Transcript| {
        let promises = (0..30).map(|n| Change::Add(FollowUp::new(format!("{n}"), wake.now().plus(mins(n)))));
        Ok(promises.fold(Reflection::default(), Reflection::follow_up).follow_up(Change::Close(1)))
    };
    let process = world.started(|b| b.reflection(hostile)).await;
    let users = FollowUp::new("Renew the lease.", world.clock.now().plus(mins(100_000)));
    let users = process.add_follow_up("e", users).await.unwrap();
    for _ in 0..3 {
        let record = process.succeed(process.next_turn().await).await;
        assert!(record.next.unwrap().at.past(record.finished_at) >= mins(15));
        assert!(record.warnings[0].contains("dropped a change to the follow-ups"));
    }
    let open = process.follow_ups("e").await.unwrap();
    assert_eq!((open.len(), open.last()), (21, Some(&users)));
}
