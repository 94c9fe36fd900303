//! Pipes, parallel runs, races and lazy agents.

mod parts;
mod sub_agents;

use std::future::pending;
use std::time::Duration;

use wakeloop::compose::{lazy, parallel, pipe, race};
use wakeloop::model::Error;
use wakeloop::testing::ScriptedModel;
use wakeloop::wake::Cause;
use wakeloop::{Action, Agent, Goal, Kernel, Outcome, Policy, Transcript, Wake};

use crate::stage::{Notes, Stage, agent, calling, has, until};

fn adds(word: &'static str) -> impl Agent + Clone {
    agent(&word, |word, wake| async move {
        wake.perform(Action::new("add", word), async |_| Ok(())).await?;
        Ok(format!("{} {word}", wake.input()))
    })
}

fn fails() -> impl Agent {
    async |_: Wake| Err::<Transcript, _>("no luck".into())
}

fn with_a_goal() -> Policy {
    Policy::default().goal(Goal::new("Aim", "Keep notes."))
}

#[tokio::test]
async fn outputs_flow_through_nested_parts_and_the_audit_trail_names_each() {
    let stage = Stage::new().await;
    let both = parallel().with("b", adds("two")).with("c", adds("three"));
    let output = stage.run(pipe().with("a", adds("one")).with("both", both)).await;
    assert_eq!(output.unwrap(), "b: go one two\nc: go one three");
    assert_eq!(stage.actors().await, ["a", "both/b", "both/c"]);
}

#[tokio::test]
async fn a_failure_ends_a_pipe_and_keeps_its_retry_after() {
    let (stage, model, wait) = (Stage::new().await, ScriptedModel::default(), Duration::from_hours(48));
    model.answer(Err(Error::RateLimited { retry_after: Some(wait), message: "later".into() }));
    let record =
        stage.beat(pipe().with("a", Kernel::builder(model).build().unwrap()).with("b", adds("x"))).await;
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::RateLimited, .. }), "{record:?}");
    assert!(record.next.unwrap().at >= stage.scope.now() + wait && !record.acted);
}

#[tokio::test]
async fn a_panic_fails_a_parallel_run_once_the_others_have_finished() {
    let stage = Stage::new().await;
    let panics = agent(&(), async |(), _| panic!("boom"));
    has(stage.run(parallel().with("a", panics).with("b", adds("x"))).await, "a failed: it panicked: boom");
    assert_eq!(stage.actors().await, ["b"]);
}

#[tokio::test]
async fn no_parts_and_unclear_names_are_refused() {
    let stage = Stage::new().await;
    has(stage.run(race()).await, "one at least");
    has(stage.run(pipe().with("a", adds("x")).with("a", adds("y"))).await, "used once");
    has(stage.run(pipe().with("a/b", adds("x"))).await, "has no `/`");
}

#[tokio::test]
async fn a_resumed_pipe_reruns_no_finished_stage_and_keeps_its_notes() {
    let (stage, notes) = (Stage::with(with_a_goal()).await, Notes::default());
    let first = agent(&notes, |notes, wake| async move {
        notes.add("first");
        wake.note("Aim", "from the first");
        Ok("draft".into())
    });
    let second = agent(&notes, |notes, wake| async move {
        notes.add("second");
        if wake.attempt() == 1 {
            pending::<()>().await;
        }
        Ok(format!("{}, {}", wake.input(), wake.goals()[0].scratchpad))
    });
    let whole = pipe().with("a", first).with("b", second);
    stage.crash(whole.clone(), notes.until("second")).await;
    assert_eq!(stage.beat(whole).await.entry, "draft, from the first");
    assert_eq!(notes.all(), ["first", "second", "second"]);
    assert_eq!(stage.scope.list_goals("e").await.unwrap()[0].scratchpad, "from the first");
    assert_eq!(Kernel::runs_of_wake(&stage.scope, "e", 1).await.unwrap().len(), 0);
}

/// A race whose loser is in the middle of an effect when it is won. The effect ends at the note "land".
fn close_race(notes: &Notes) -> wakeloop::compose::Composed {
    let slow = agent(notes, |notes, wake| async move {
        wake.note("Aim", "from the loser");
        if wake.attempt() == 1 {
            let effect = async |_| {
                notes.add("sending");
                notes.until("land").await;
                Ok(())
            };
            wake.perform(Action::new("send", 1), effect).await?;
            wake.perform(Action::new("send", 2), async |_| Ok(())).await?;
        }
        Ok("slow".into())
    });
    let quick = agent(notes, |notes, wake| async move {
        notes.until(if wake.attempt() == 1 { "sending" } else { "never" }).await;
        Ok("quick".into())
    });
    let stuck = agent(&(), async |(), _| pending().await);
    race().with("broken", fails()).with("stuck", stuck).with("slow", slow).with("quick", quick)
}

async fn is_won(stage: &Stage) {
    until(|| async { !stage.scope.journal("e", 1).await.unwrap().is_empty() }).await;
}

#[tokio::test]
async fn a_loser_settles_its_effect_and_does_nothing_more() {
    let (stage, notes) = (Stage::with(with_a_goal()).await, Notes::default());
    let (record, ()) = tokio::join!(stage.beat(close_race(&notes)), async {
        is_won(&stage).await;
        notes.add("land");
    });
    assert_eq!((&*record.entry, &record.warnings), ("quick", &vec!["broken failed: no luck".to_owned()]));
    assert_eq!(stage.actors().await, ["slow"]);
    assert_eq!(stage.scope.actions("e", 10).await.unwrap().len(), 1);
    assert_eq!(stage.scope.list_goals("e").await.unwrap()[0].scratchpad, "");
}

#[tokio::test]
async fn a_resumed_race_keeps_its_winner() {
    let (stage, notes) = (Stage::with(with_a_goal()).await, Notes::default());
    stage.crash(close_race(&notes), is_won(&stage)).await;
    assert_eq!(stage.beat(close_race(&notes)).await.entry, "quick");
}

#[tokio::test]
async fn a_race_that_all_lose_fails() {
    has(Stage::new().await.run(race().with("a", fails()).with("b", fails())).await, "failed: no luck");
}

#[tokio::test]
async fn a_lazy_agent_is_built_once_when_reached_and_again_after_a_failure() {
    let (stage, notes) = (Stage::new().await, Notes::default());
    let builds = notes.clone();
    let late = std::sync::Arc::new(lazy(move || {
        builds.add("built");
        let is_first = builds.all().len() == 1;
        async move { if is_first { Err("not yet".into()) } else { Ok(agent(&(), async |(), _| Ok("hi".into()))) } }
    }));
    has(stage.run(pipe().with("a", fails()).with("b", late.clone())).await, "no luck");
    assert!(notes.all().is_empty());
    has(stage.run(late.clone()).await, "not yet");
    assert_eq!([stage.run(late.clone()).await.unwrap(), stage.run(late).await.unwrap()], ["hi", "hi"]);
    assert_eq!(notes.all().len(), 2);
}

#[tokio::test]
async fn an_approved_call_of_a_lazy_agent_runs_once_after_a_restart() {
    let (stage, notes, model) = (Stage::new().await, Notes::default(), ScriptedModel::default());
    model.answer(calling("post", "text", "hello")).say("It waits.").say("Fine.").say("Fine.");
    let process = || {
        let kernel = Kernel::builder(model.clone()).tool(notes.post().needs_approval()).build().unwrap();
        pipe().with("late", lazy(move || std::future::ready(Ok(kernel.clone()))))
    };
    stage.beat(process()).await;
    stage.approve().await;
    assert!(stage.beat(process()).await.acted && !stage.beat(process()).await.acted);
    assert_eq!(notes.all(), ["hello"]);
}
