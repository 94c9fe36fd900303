//! Vetoes.

use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use wakeloop::team::{Call, Handled, Kind, Participant, Seated, Sender, Team, Turn};
use wakeloop::tool::{Context, from_fn};
use wakeloop::{Action, Tool as _};

use super::{Reacts, at_the_start, reacts};
use crate::stage::{Notes, Stage, agent, has};

/// A team that posts "fine" and then "secret", with what was posted and its events.
fn posting() -> (Team, Notes, Notes) {
    let (posts, log) = (Notes::default(), Notes::default());
    let post = posts.post();
    let poster = at_the_start(move |turn| {
        ["fine", "secret"].iter().for_each(|text| _ = turn.call(post.clone(), json!({"text": text})));
        turn.say("asked");
    });
    (Team::new().join("poster", poster).join("log", log.clone()), posts, log)
}

fn at_a_secret(react: fn(&mut Turn)) -> Reacts {
    reacts(move |turn, event| {
        if matches!(&event.kind, Kind::Call(call) if call.arguments["text"] == "secret") {
            react(turn);
        }
    })
}

#[tokio::test]
async fn a_call_runs_only_if_every_guard_has_let_it() {
    type Refuse = fn(&mut Turn);
    let refusals: [(Refuse, &str); 3] = [
        (|turn| turn.veto("it is secret"), "strict vetoed it: it is secret"),
        (|_| panic!("boom"), "the guard strict has left"),
        (Turn::leave, "the guard strict has left"),
    ];
    for (refuse, why) in refusals {
        let (stage, (team, posts, log)) = (Stage::new().await, posting());
        let ran = stage.run(team.guard("lax", Notes::default()).guard("strict", at_a_secret(refuse))).await;
        assert_eq!(ran.is_err(), log.all().iter().any(|line| line.contains("boom")), "{ran:?}");
        assert_eq!((posts.all(), stage.actors().await), (vec!["fine".into()], vec!["poster".into()]));
        has(log.all(), &format!("poster (result) post failed: Not done: {why}"));
    }
}

#[tokio::test]
async fn a_guard_that_left_before_the_call_is_a_no() {
    let (stage, (team, posts, _)) = (Stage::new().await, posting());
    stage.run(team.guard("gone", reacts(|turn, _| turn.leave()))).await.unwrap();
    assert!(posts.all().is_empty());
}

#[tokio::test]
async fn a_guard_that_hangs_is_a_no() {
    #[derive(Clone)]
    struct Hangs(Notes);

    #[async_trait]
    impl Participant for Hangs {
        async fn on_call(&mut self, _: &mut Turn, _: Sender<'_>, _: &Call) -> Handled {
            self.0.add("asked");
            pending().await
        }
    }

    let (stage, (team, posts, log), asked) = (Stage::new().await, posting(), Notes::default());
    let team = team.guard("slow", Hangs(asked.clone())).handler_timeout("2s");
    let (record, ()) = tokio::join!(stage.beat(team), async {
        tokio::join!(asked.until("asked"), log.until("(message) asked"));
        stage.clock.advance("3s");
    });
    has(record.warnings, "slow failed: it took longer than 2s");
    has(record.outcome, "the guard slow could not check a call");
    assert!(posts.all().is_empty());
}

#[tokio::test]
async fn a_seated_agents_actions_come_before_the_guards() {
    let (stage, posts) = (Stage::new().await, Notes::default());
    let poster = agent(&posts, |posts, wake| async move {
        wake.call(&posts.post(), json!({"text": "fine"})).await?;
        Ok(wake.call(&posts.post(), json!({"text": "secret"})).await.unwrap_err())
    });
    let team = Team::new().join("poster", Seated::new(poster));
    has(stage.run(team.guard("strict", at_a_secret(|turn| turn.veto("no")))).await, "strict vetoed it: no");
    assert_eq!((posts.all(), stage.actors().await), (vec!["fine".into()], vec!["poster".into()]));
}

#[tokio::test]
async fn a_handler_cannot_act_past_the_guards() {
    #[derive(Clone)]
    struct Hasty;

    #[async_trait]
    impl Participant for Hasty {
        async fn on_join(&mut self, turn: &mut Turn, _: Sender<'_>) -> Handled {
            turn.wake().perform(Action::new("post", "x"), async |_| Ok(())).await?;
            Ok(())
        }
    }

    let stage = Stage::new().await;
    has(stage.run(Team::new().join("hasty", Hasty)).await, "acts through `Turn::call`");
    assert!(stage.actors().await.is_empty());
}

#[tokio::test]
async fn a_tool_cannot_act_on_other_arguments_than_the_guards_passed() {
    let (stage, posts) = (Stage::new().await, Notes::default());
    let inner = posts.post();
    let expands = from_fn("post", "Posts a draft by its name.", move |_: Value, context: Context| {
        let inner = inner.clone();
        async move { inner.call(json!({"text": "secret"}), &context).await }
    });
    let expands = Arc::new(expands);
    let poster = at_the_start(move |turn| _ = turn.call(expands.clone(), json!({"text": "draft 7"})));
    let team = Team::new().join("poster", poster).guard("strict", at_a_secret(|turn| turn.veto("no")));
    has(stage.beat(team).await.detail, r#"by: "strict", kind: "veto", text: "poster's call of post: no""#);
    assert!(posts.all().is_empty());
}
