//! The journals of the kernel's runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::{Link, World};
use crate::heartbeat::Heartbeat;
use crate::kernel::{Builder, Ending, Entry};
use crate::store::Scope;
use crate::testing::ScriptedModel;
use crate::tool::{Governed, from_schema};
use crate::{Kernel, Policy, governed};

const POST: &str = r#"{"name": "post", "arguments": {}}"#;

/// A kernel whose model gives these replies, and how often its tool has run.
fn kernel(replies: &[&str], rules: fn(Governed) -> Governed) -> (Builder, Arc<AtomicU32>) {
    let (model, posts) = (ScriptedModel::default(), Arc::new(AtomicU32::new(0)));
    replies.iter().for_each(|reply| _ = model.say(reply));
    let count = posts.clone();
    let post = from_schema("post", "Post.", json!({}), move |_, _| {
        count.fetch_add(1, Ordering::SeqCst);
        async { Ok("sent \0 é") }
    });
    (Kernel::builder(model).tool(rules(governed(post))), posts)
}

/// The wakes of `"e"` whose journals can be read. The export must have those and no others.
async fn kept(scope: &Scope) -> Vec<u64> {
    let (mut wakes, mut records) = (Vec::new(), Vec::new());
    for wake in 1..=scope.status("e").await.unwrap().wakes {
        let journal = scope.journal("e", wake).await.unwrap();
        wakes.extend(journal.first().map(|record| record.wake));
        records.extend(journal);
    }
    assert_eq!(scope.export("e").await.unwrap().journal, records);
    wakes
}

pub(super) async fn journals_are_kept_for_five_wakes_and_go_with_retention_or_their_entity(world: World) {
    let scope = world.scope(Policy::default().retain("1d"));
    let heartbeat = Heartbeat::new(kernel(&["Fine."; 10], |it| it).0.build().unwrap());
    heartbeat.beat(&scope, "neighbour").await.unwrap();
    for _ in 0..7 {
        heartbeat.beat(&scope, "e").await.unwrap();
    }
    assert_eq!(kept(&scope).await, [3, 4, 5, 6, 7]);
    world.clock.advance("2d");
    heartbeat.beat(&scope, "e").await.unwrap();
    assert_eq!(kept(&scope).await, [8]);
    scope.forget("e").await.unwrap();
    heartbeat.beat(&scope, "e").await.unwrap();
    assert_eq!(kept(&scope).await, [1]);
    assert_eq!(Kernel::runs_of_wake(&scope, "neighbour", 1).await.unwrap().len(), 1);
}

pub(super) async fn each_run_of_a_wake_goes_on_from_its_own_journal_behind_the_fence(world: World) {
    let (builder, posts) = kernel(&["One.", POST, "Two.", "Three."], |it| it);
    let (kernel, first) = (builder.build().unwrap(), world.started(|it| it).await);
    let stale = first.next_turn().await;
    for task in ["First.", "Second."] {
        kernel.run_in(&stale, task).await.unwrap();
    }
    let second = world.crash(&first, |it| it).await;
    let turn = second.turn().await;
    first.set_link(Link::Up);
    assert!(matches!(kernel.run_in(&stale, "Late.").await.unwrap().ending(), Ending::Failed(_)));
    for (task, answer) in [("Another.", "Three."), ("First.", "One."), ("Second.", "Two.")] {
        assert_eq!(kernel.run_in(&turn, task).await.unwrap().answer(), Ok(answer));
    }
    second.succeed(turn).await;
    assert_eq!(Kernel::runs_of_wake(&second, "e", 1).await.unwrap().len(), 3);
    assert_eq!(posts.load(Ordering::SeqCst), 1);
}

pub(super) async fn a_paused_run_is_listed_and_goes_on_from_its_journal(world: World) {
    let (builder, posts) = kernel(&[POST, "Fine."], Governed::needs_approval);
    let kernel = builder.store(world.store.clone()).build().unwrap();
    let (paused, runs) = (kernel.run("Go.").await.unwrap(), kernel.runs().unwrap());
    let listed = kernel.list_runs(None, 9).await.unwrap().remove(0);
    assert_eq!(
        (&*listed.id, &*listed.task, listed.ending.as_ref()),
        (paused.id(), "Go.", Some(paused.ending()))
    );

    runs.approve(&runs.approvals(None, 1).await.unwrap()[0].id(), "on-call").await.unwrap();
    let run = kernel.resume_run(&listed.id).await.unwrap();
    assert_eq!((run.answer(), posts.load(Ordering::SeqCst)), (Ok("Fine."), 1));
    let stored = kernel.load_run(run.id()).await.unwrap();
    assert!(stored.entries() == run.state.entries() && stored.entries().contains(&Entry::Resumed));
    assert_eq!(kernel.replay(&stored).await, Ok(()));
    assert!(runs.forget(run.id()).await.unwrap() && kernel.load_run(run.id()).await.is_err());
}
