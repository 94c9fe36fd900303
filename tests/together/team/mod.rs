//! The bus: order, isolation and budgets.

mod guards;
mod thinkers;

use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use wakeloop::Outcome;
use wakeloop::team::{Event, Handled, Kind, Participant, Seated, Sender, Team, Turn, USER};

use crate::stage::{Notes, Stage, agent, has};

#[async_trait]
impl Participant for Notes {
    async fn on_event(&mut self, _: &mut Turn, event: &Event) -> Handled {
        self.add(event);
        Ok(())
    }
}

type React = dyn Fn(&mut Turn, &Event) + Send + Sync;

/// A participant made of a function.
#[derive(Clone)]
struct Reacts(Arc<React>);

#[async_trait]
impl Participant for Reacts {
    async fn on_event(&mut self, turn: &mut Turn, event: &Event) -> Handled {
        self.0(turn, event);
        Ok(())
    }
}

fn reacts(react: impl Fn(&mut Turn, &Event) + Send + Sync + 'static) -> Reacts {
    Reacts(Arc::new(react))
}

fn at_the_start(react: impl Fn(&mut Turn) + Send + Sync + 'static) -> Reacts {
    reacts(move |turn, event| {
        if event.from == USER {
            react(turn);
        }
    })
}

#[derive(Clone)]
struct Echo;

#[async_trait]
impl Participant for Echo {
    async fn on_message(&mut self, turn: &mut Turn, from: Sender<'_>, text: &str) -> Handled {
        if !from.is_me {
            turn.say(text);
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_participant_tells_its_own_events_and_the_run_ends_when_all_are_idle() {
    let (stage, log) = (Stage::new().await, Notes::default());
    assert_eq!(stage.run(Team::new().join("echo", Echo).join("log", log.clone())).await.unwrap(), "go");
    assert_eq!(log.all(), ["echo (joined)", "log (joined)", "user (message) go", "echo (message) go"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn all_see_one_order_and_every_event_up_to_the_budget() {
    let (stage, logs) = (Stage::new().await, [Notes::default(), Notes::default()]);
    let team = Team::new().join("a", Echo).join("b", Echo).join("c", Echo).max_events(60);
    let record = stage.beat(team.join("one", logs[0].clone()).join("two", logs[1].clone())).await;
    assert_eq!((logs[0].all().len(), logs[0].all()), (60, logs[1].all()));
    assert_eq!(record.warnings, ["the team stopped at its budget of 60 events"]);
}

#[tokio::test]
async fn a_flood_from_one_handler_stops_at_the_budget() {
    let (stage, log) = (Stage::new().await, Notes::default());
    let flood = at_the_start(|turn| (0..10_000).for_each(|n| turn.say(n.to_string())));
    let team = Team::new().join("flood", flood).join("log", log.clone()).max_events(10);
    assert_eq!((stage.run(team).await.unwrap(), log.all().len()), ("6".into(), 10));
}

#[tokio::test]
async fn slow_work_and_a_slow_handler_hold_up_no_peer() {
    #[derive(Clone)]
    struct Lags(Notes);

    #[async_trait]
    impl Participant for Lags {
        async fn on_event(&mut self, _: &mut Turn, _: &Event) -> Handled {
            self.0.until("quick (message)").await;
            Ok(())
        }
    }

    let (stage, log) = (Stage::new().await, Notes::default());
    let slow = agent(&log, |log, _| async move {
        log.until("quick (message)").await;
        Ok("late".into())
    });
    let team = Team::new().join("slow", Seated::new(slow)).join("lags", Lags(log.clone()));
    let team = team.join("quick", at_the_start(|turn| turn.say("early"))).join("log", log);
    assert_eq!(stage.run(team).await.unwrap(), "late");
}

#[tokio::test]
async fn a_panic_takes_down_one_participant_and_the_others_hear_of_it() {
    let (stage, log) = (Stage::new().await, Notes::default());
    let frail = at_the_start(|turn| {
        turn.say("lost");
        panic!("boom");
    });
    let record = stage
        .beat(Team::new().join("frail", frail.clone()).join("echo", Echo).join("log", log.clone()))
        .await;
    assert_eq!(
        (record.outcome, record.warnings),
        (Outcome::Succeeded, vec!["frail failed: it panicked: boom".into()])
    );
    has(log.all(), r#""frail (error) it panicked: boom", "frail (left)""#);
    assert!(!log.all().contains(&"frail (message) lost".into()));
    has(stage.run(Team::new().join("frail", frail)).await, "the team gave no answer");
}

#[tokio::test]
async fn a_participant_can_invite_another_and_leave() {
    let (stage, guest) = (Stage::new().await, Notes::default());
    let invited = guest.clone();
    let host = reacts(move |turn, event| {
        assert_ne!(event.from, "guest", "it had left");
        if event.from == USER {
            turn.invite("guest", invited.clone());
            turn.say("welcome");
            turn.leave();
        }
    });
    assert_eq!(stage.run(Team::new().join("host", host)).await.unwrap(), "welcome");
    assert_eq!(guest.all(), ["guest (joined)", "host (message) welcome", "host (left)"]);
}

#[tokio::test]
async fn mistakes_are_named() {
    let stage = Stage::new().await;
    has(stage.run(Team::new()).await, "one at least");
    has(stage.run(Team::new().join(USER, Echo)).await, "used once");
    has(stage.run(Team::new().join("a", Echo).speaker("b")).await, "speaker");
    let deaf = Seated::new(Team::new()).hears(["a", "gest"]);
    let team = Team::new().join("a", Echo).join("b", deaf).guest("guest");
    has(stage.run(team.clone()).await, r#"\"b\" hears \"gest\", which is no participant"#);
    team.guest("gest").check().unwrap();
    has(stage.run(Team::new().join("a", Echo).handler_timeout("soon")).await, "not a duration");
    has(stage.run(Team::new().join("a", at_the_start(|turn| turn.invite("a", Echo)))).await, "used once");
    has(stage.run(Team::new().join("a", at_the_start(|turn| turn.veto("no")))).await, "only a guard");
    let deep = (0..120).fold(json!(1), |inner, _| json!([inner]));
    let caller = at_the_start(move |turn| _ = turn.call(Notes::default().post(), deep.clone()));
    has(stage.run(Team::new().join("a", caller)).await, "nested");
}

#[tokio::test]
async fn a_new_attempt_reruns_no_agent_that_had_answered_and_no_participant_that_had_failed() {
    let (stage, notes) = (Stage::new().await, Notes::default());
    let first = agent(&notes, |notes, _| async move {
        notes.add("first");
        Ok("draft".into())
    });
    let second = agent(&notes, |notes, wake| async move {
        if wake.attempt() == 1 {
            notes.add("stuck");
            pending::<()>().await;
        }
        Ok(format!("{}, edited", wake.input()))
    });
    let (tries, log) = (notes.clone(), Notes::default());
    let frail = reacts(move |_, event| {
        tries.add("tried");
        assert_ne!(event.kind, Kind::Joined);
    });
    let team = Team::new().join("a", Seated::new(first)).join("b", Seated::new(second).hears(["a"]));
    let team = team.join("frail", frail).join("log", log.clone());
    stage
        .crash(team.clone(), async { _ = tokio::join!(notes.until("stuck"), log.until("frail (left)")) })
        .await;
    assert_eq!(stage.beat(team).await.entry, "draft, edited");
    let mut ran = notes.all();
    ran.sort();
    assert_eq!(ran, ["first", "stuck", "tried"]);
}
