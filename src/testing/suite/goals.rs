//! Goals.

use std::collections::BTreeSet;

use super::{Puppet, World};
use crate::goal::{Change, Edit, Priority, Status};
use crate::{Goal, Policy};

pub(super) async fn declared_goals_follow_their_declarations(world: World) {
    // Boots with these goals, wakes without a `start`, and tells what is then stored.
    let boot = async |goals: &[Goal]| {
        let process = world.process(|b| goals.iter().cloned().fold(b, crate::Builder::goal)).await;
        process.resume().await.unwrap();
        process.succeed(process.next_turn().await).await;
        process.shutdown().await;
        let stored = process.list_goals("e").await.unwrap();
        Vec::from_iter(
            stored
                .iter()
                .map(|it| format!("{} {:?} {} {}", it.title, it.status, it.objective, it.scratchpad)),
        )
    };
    let (old, new) = (Goal::new("Watch", "Old."), Goal::new("Renamed", "New.").key("Watch"));
    let scope = world.scope(Policy::default().goal(old.clone()));
    scope.start("e").await.unwrap();
    scope.update_goal("e", "Watch", Edit::default().objective("Mine.").scratchpad("notes")).await.unwrap();

    assert_eq!(boot(&[old]).await, ["Watch Active Mine. notes"]);
    assert_eq!(boot(std::slice::from_ref(&new)).await, ["Renamed Active New. notes"]);
    assert_eq!(boot(&[]).await, ["Renamed Archived New. notes"]);
    assert_eq!(boot(std::slice::from_ref(&new)).await, ["Renamed Active New. notes"]);

    // A process that is told of no goals archives none, and a restart reopens none.
    world.scope(Policy::default()).start("e").await.unwrap();
    assert_eq!(scope.list_goals("e").await.unwrap()[0].status, Status::Active);
    scope.complete_goal("e", "Watch").await.unwrap();
    assert_eq!(boot(&[new]).await, ["Renamed Completed New. notes"]);
}

pub(super) async fn a_changed_declaration_reopens_what_a_model_closed_and_not_what_the_user_did(
    world: World,
) {
    let goals = |objective| ["by model", "by user"].map(|title| Goal::new(title, objective));
    let process = world.started(|b| goals("Old.").into_iter().fold(b, crate::Builder::goal)).await;
    let turn = process.next_turn().await;
    turn.propose(Change::Edit(
        "by model".into(),
        Edit::default().status(Status::Completed).scratchpad("notes"),
    ));
    process.succeed(turn).await;
    process.complete_goal("e", "by user").await.unwrap();

    let declare = async |objective| {
        let scope = world.scope(goals(objective).into_iter().fold(Policy::default(), Policy::goal));
        scope.start("e").await.unwrap();
        let stored = scope.list_goals("e").await.unwrap();
        Vec::from_iter(stored.iter().map(|it| format!("{}: {:?} {:?}", it.key, it.status, it.scratchpad)))
    };
    assert_eq!(declare("Old.").await, [r#"by model: Completed "notes""#, r#"by user: Completed """#]);
    assert_eq!(declare("New.").await, [r#"by model: Active "notes""#, r#"by user: Completed """#]);
}

pub(super) async fn similar_ids_agents_and_titles_stay_distinct(world: World) {
    let (ids, titles) =
        (["a:b", "a-b", "A-B", "a b", "顧客"], ["監視する", "報告する", "Следить", "watch", "Watch"]);
    let declare = |b: crate::Builder| {
        titles.iter().fold(b.first_wake("0s"), |b, title| b.goal(Goal::new(*title, "Go.")))
    };
    let other = declare(world.named("other", Puppet::default())).control_only().build().await.unwrap();
    other.start_many(ids).await.unwrap();
    let process = world.process(declare).await;
    process.start_many(ids).await.unwrap();

    let mut ran = BTreeSet::new();
    for _ in ids {
        let turn = process.turn().await;
        assert!(turn.goals().iter().all(|goal| goal.scratchpad.is_empty()));
        assert_eq!(turn.goals().len(), titles.len());
        turn.note("watch", turn.entity().to_string());
        ran.insert(turn.entity().to_string());
        assert_eq!(process.succeed(turn).await.goals, ["watch"]);
    }
    assert_eq!(ran, BTreeSet::from(ids.map(String::from)));
    assert!(other.list_goals("a:b").await.unwrap().iter().all(|goal| goal.scratchpad.is_empty()));
    assert_eq!(other.status("a:b").await.unwrap().wakes, 0);
}

pub(super) async fn adding_a_goal_is_idempotent_and_can_wake(world: World) {
    let process = world.process(|b| b).await;
    process.add_goal("e", Goal::new("Chore", "Tidy.").priority(Priority::Low)).await.unwrap();
    assert_eq!(process.status("e").await.unwrap().next_wake, None);

    process.add_goal_and_wake("e", Goal::new("Fire", "Put it out.").priority(Priority::High)).await.unwrap();
    let turn = process.turn().await;
    assert_eq!(Vec::from_iter(turn.goals().into_iter().map(|goal| goal.key)), ["Fire", "Chore"]);
    process.succeed(turn).await;

    let done = process.complete_goal("e", "Fire").await.unwrap();
    assert_eq!(process.add_goal_and_wake("e", Goal::new("Fire", "Other words.")).await.unwrap(), done);
    assert_eq!(process.status("e").await.unwrap().next_wake, None);
}

pub(super) async fn a_commit_does_not_undo_what_the_user_changed_during_the_wake(world: World) {
    let keys = ["closed", "renoted", "reprioritized"];
    let process = world.started(|b| keys.iter().fold(b, |b, key| b.goal(Goal::new(*key, "Go.")))).await;
    let turn = process.next_turn().await;
    process.complete_goal("e", "closed").await.unwrap();
    process.update_goal("e", "renoted", Edit::default().scratchpad("user")).await.unwrap();
    process.update_goal("e", "reprioritized", Edit::default().priority(Priority::Low)).await.unwrap();
    for key in keys {
        let as_seen = Edit::default().status(Status::Active).priority(Priority::Normal);
        turn.propose(Change::Edit(key.into(), as_seen.scratchpad("model")));
    }
    assert_eq!(process.succeed(turn).await.warnings.len(), 2);

    let goals = process.list_goals("e").await.unwrap();
    let expected = [
        ("renoted", Status::Active, Priority::Normal, "user"),
        ("reprioritized", Status::Active, Priority::Low, "model"),
        ("closed", Status::Completed, Priority::Normal, ""),
    ];
    assert_eq!(
        Vec::from_iter(goals.iter().map(|it| (&*it.key, it.status, it.priority, &*it.scratchpad))),
        expected
    );
}

pub(super) async fn a_failed_wake_changes_no_goal(world: World) {
    let process = world.started(|b| b.goal(Goal::new("Watch", "Go."))).await;
    let (turn, before) = (process.next_turn().await, process.list_goals("e").await.unwrap());
    turn.note("Watch", "half done");
    turn.propose(Change::Add(Goal::new("More", "Go.")));
    assert_eq!(turn.goals().len(), 2);
    process.finish(turn, |turn| turn.fail("it broke")).await;
    assert_eq!(process.list_goals("e").await.unwrap(), before);
}
