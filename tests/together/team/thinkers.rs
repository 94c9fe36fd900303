//! Participants that models drive.

use std::future::pending;

use async_trait::async_trait;
use wakeloop::model::{Error, Finish, Model, Reply, Request};
use wakeloop::team::{Team, Thinker};
use wakeloop::testing::ScriptedModel;
use wakeloop::wake::{Cause, Move};
use wakeloop::{Budget, Outcome, Policy, Usage};

use crate::stage::{Notes, Stage, calling, has};

fn alone(thinker: Thinker) -> Team {
    Team::new().join("writer", thinker)
}

#[tokio::test]
async fn a_call_is_healed_governed_metered_and_recorded_under_its_participant() {
    let (stage, posts, model) = (Stage::new().await, Notes::default(), ScriptedModel::default());
    let cut_off = Reply { finish: Finish::Length, ..calling("post", "text", "cut").unwrap() };
    model.answer(Ok(cut_off)).say("<tool_call>{'name': 'Post', 'arguments': {'text': 'hello'}}</tool_call>");
    model.say("Posted.");
    let record = stage.beat(alone(Thinker::new(model.clone()).tool(posts.post()))).await;
    assert_eq!((&*record.entry, record.usage), ("Posted.", Usage::new(10, 5)));
    assert_eq!((posts.all(), stage.actors().await), (vec!["hello".into()], vec!["writer".into()]));
    has(model.requests()[1].to_prompt(), "cut off");
    let said = Move::Posted { by: "writer".into(), kind: "result".into(), text: "post gave: posted".into() };
    let moves = &record.detail.unwrap().moves;
    assert!(moves.contains(&said), "{moves:?}");
}

#[tokio::test]
async fn a_critic_makes_the_writer_revise_and_then_passes() {
    let (stage, writer, critic) = (Stage::new().await, ScriptedModel::default(), ScriptedModel::default());
    writer.say("Draft.").say("Better.");
    critic.say("Too short.").say("PASS");
    let team = alone(Thinker::new(writer.clone())).join("critic", Thinker::new(critic).hears(["writer"]));
    assert_eq!(stage.run(team).await.unwrap(), "Better.");
    has(writer.requests()[1].to_prompt(), r#"critic said: \"Too short.\""#);
}

#[tokio::test]
async fn endless_talk_stops_at_the_budget_of_model_calls() {
    let (stage, model) = (Stage::new().await, ScriptedModel::default());
    (0..20).for_each(|n| _ = model.say(format!("Point {n}.")));
    let team =
        alone(Thinker::new(model.clone())).join("other", Thinker::new(model.clone()).hears(["writer"]));
    let record = stage.beat(team.max_model_calls(5)).await;
    assert_eq!((model.requests().len(), &*record.entry), (5, "Point 4."));
    assert_eq!(record.warnings, ["the team stopped at its budget of 5 model calls"]);
}

#[tokio::test]
async fn the_wakes_budget_stops_the_team_and_reaches_the_scheduler() {
    let stage = Stage::with(Policy::default().budget(Budget::daily().tokens(3_000))).await;
    let model = ScriptedModel::default();
    let record = stage.beat(alone(Thinker::new(model.clone()))).await;
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::Budget, .. }), "{record:?}");
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_failed_model_call_fails_the_wake_though_another_has_spoken() {
    let (stage, model) = (Stage::new().await, ScriptedModel::default());
    model.answer(Err(Error::transient("down")));
    let record = stage.beat(alone(Thinker::new(model).hears(["user"])).join("echo", super::Echo)).await;
    assert!(matches!(record.outcome, Outcome::Failed { cause: Cause::Outage, .. }), "{record:?}");
}

#[tokio::test]
async fn the_next_wake_runs_what_a_person_approved() {
    let (stage, posts, model) = (Stage::new().await, Notes::default(), ScriptedModel::default());
    model.answer(calling("post", "text", "hello")).say("It waits.").say("PASS");
    let team = alone(Thinker::new(model).tool(posts.post().needs_approval()));
    assert!(!stage.beat(team.clone()).await.acted);
    stage.approve().await;
    assert_eq!(stage.beat(team).await.outcome, Outcome::Succeeded);
    assert_eq!(posts.all(), ["hello"]);
}

/// Hangs at its second call.
#[derive(Clone)]
struct Stalls(ScriptedModel, Notes);

#[async_trait]
impl Model for Stalls {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        self.1.add(format!("call {}", self.1.all().len() + 1));
        if self.1.all().len() == 2 { pending().await } else { self.0.complete(request).await }
    }
}

#[tokio::test]
async fn a_new_attempt_repeats_no_finished_model_call_or_action() {
    let (stage, posts, calls) = (Stage::new().await, Notes::default(), Notes::default());
    let model = ScriptedModel::default();
    model.answer(calling("post", "text", "hello")).say("Posted.");
    let team = alone(Thinker::new(Stalls(model.clone(), calls.clone())).tool(posts.post()));
    let team = team.guard("guard", Notes::default());
    stage.crash(team.clone(), calls.until("call 2")).await;
    let record = stage.beat(team).await;
    assert_eq!((&*record.entry, record.usage), ("Posted.", Usage::new(10, 5)));
    assert_eq!((posts.all().len(), calls.all().len()), (1, 3));
    assert_eq!(stage.scope.actions("e", 10).await.unwrap().len(), 1);
    has(model.requests()[1].to_prompt(), "posted");
}

#[test]
fn a_thinker_cannot_hear_a_misspelt_name() {
    has(alone(Thinker::new(ScriptedModel::default()).hears(["usr"])).check(), "usr");
}
