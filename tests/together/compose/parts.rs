//! What every way of having parts must pass on: their guardrails, and whose tool an approved call is.

use std::future::{pending, ready};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use serde_json::json;
use wakeloop::compose::{SubAgent, lazy, parallel, race};
use wakeloop::kernel::guardrail::{Detector, Finding, Guardrail, Models, Place, Rules};
use wakeloop::team::{Seated, Team, Thinker};
use wakeloop::testing::ScriptedModel;
use wakeloop::{Agent, BoxError, Kernel, Outcome, Signal};

use crate::stage::{Notes, Stage, agent, calling, has};

const EMAIL: &str = "ada@example.com";

fn says_fine() -> ScriptedModel {
    let model = ScriptedModel::default();
    model.say("Fine.").say("Fine.");
    model
}

fn guarded_by(detector: impl Detector) -> Kernel {
    let guardrail = Guardrail::redact(detector, [Place::Signals, Place::Input]);
    Kernel::builder(says_fine()).guardrail(guardrail).build().unwrap()
}

fn late(kernel: Kernel) -> impl Agent {
    lazy(move || ready(Ok(kernel.clone())))
}

fn boss_of(helper: impl Agent) -> Kernel {
    Kernel::builder(says_fine()).tool(SubAgent::new("helper", "Helps.", helper)).build().unwrap()
}

async fn with_a_signal() -> Stage {
    let stage = Stage::new().await;
    stage.scope.wake_with("e", Signal::new("mail", json!({"from": EMAIL}))).await.unwrap();
    stage
}

#[tokio::test]
async fn a_kernels_guardrails_reach_the_ledger_wherever_it_stands() {
    let kernel = || guarded_by(Rules::personal_data());
    let thinker = Thinker::new(says_fine()).tool(SubAgent::new("helper", "Helps.", kernel()));
    let agents: [Arc<dyn Agent>; 5] = [
        Arc::new(late(kernel())),
        Arc::new(Team::new().join("seat", Seated::new(kernel()))),
        Arc::new(Team::new().join("thinker", thinker)),
        Arc::new(boss_of(kernel())),
        Arc::new(boss_of(late(boss_of(kernel())))),
    ];
    for agent in agents {
        let stage = with_a_signal().await;
        let kept = format!("{:?}", (stage.beat(agent).await, stage.scope.journal("e", 1).await.unwrap()));
        assert!(kept.contains("[redacted:email]") && !kept.contains(EMAIL), "{kept}");
    }
}

#[tokio::test]
async fn the_input_of_a_run_alone_is_screened_for_the_ledger_too() {
    let (stage, kernel) = (Stage::new().await, || guarded_by(Rules::personal_data()));
    let agents: [Arc<dyn Agent>; 2] = [Arc::new(kernel()), Arc::new(late(kernel()))];
    for (wake, agent) in (1..).zip(agents) {
        wakeloop::agent::run_once(agent, &stage.scope, "e", format!("Ask {EMAIL}")).await.unwrap();
        let kept = format!("{:?}", stage.scope.wake_record("e", wake).await.unwrap().unwrap());
        assert!(kept.contains("Fine.") && !kept.contains(EMAIL), "{kept}");
    }
}

#[tokio::test]
async fn a_lazy_agent_that_cannot_be_built_leaves_no_report_and_stops_no_race() {
    let broken = lazy(|| ready(Err::<Kernel, _>("no key".into())));
    let quick = agent(&(), async |(), _| Ok("won".into()));
    let record = with_a_signal().await.beat(race().with("broken", broken).with("quick", quick)).await;
    has(record.warnings, "could not be built to screen the wake: no key");
    assert_eq!((&*record.entry, &*record.detail.unwrap().input), ("won", ""));
}

#[tokio::test]
async fn a_signal_that_a_parts_guardrail_could_not_check_is_not_taken() {
    struct Down;

    #[async_trait]
    impl Detector for Down {
        fn name(&self) -> &str {
            "down"
        }

        async fn detect(&self, _: &str, _: &Models) -> Result<Vec<Finding>, BoxError> {
            Err("no service".into())
        }
    }

    let stage = with_a_signal().await;
    has(stage.beat(boss_of(guarded_by(Down))).await.outcome, "could not check what the wake brought");
    assert_eq!(stage.scope.status("e").await.unwrap().signals_waiting, 1);
}

#[tokio::test]
async fn an_agent_can_have_itself_as_a_lazy_sub_agent() {
    let itself = Arc::new(OnceLock::<Kernel>::new());
    let later = itself.clone();
    let helper = SubAgent::new("helper", "Helps.", lazy(move || ready(Ok(later.get().unwrap().clone()))));
    let kernel = Kernel::builder(says_fine()).tool(helper.max_depth(u32::MAX)).build().unwrap();
    itself.set(kernel.clone()).unwrap();
    assert_eq!(with_a_signal().await.beat(kernel.clone()).await.outcome, Outcome::Succeeded);
    assert!(kernel.governed_tools().is_empty());
}

#[tokio::test]
async fn an_approved_call_runs_the_tool_of_the_part_that_asked() {
    type Compose = fn(Kernel, Kernel) -> Arc<dyn Agent>;
    let ways: [Compose; 4] = [
        |idle, asks| Arc::new(parallel().with("a", idle).with("b", asks)),
        |idle, asks| Arc::new(parallel().with("a", idle).with("b", late(asks))),
        |idle, asks| Arc::new(late_pair(idle, asks)),
        |idle, asks| Arc::new(Team::new().join("a", Seated::new(idle)).join("b", Seated::new(asks))),
    ];
    for compose in ways {
        let (stage, wrong, right) = (Stage::new().await, Notes::default(), Notes::default());
        let (idle, asks) = (says_fine(), ScriptedModel::default());
        asks.answer(calling("post", "text", "hello")).say("It waits.").say("Fine.");
        let kernel = |model: &ScriptedModel, posts: &Notes| {
            Kernel::builder(model.clone()).tool(posts.post().needs_approval()).build().unwrap()
        };
        stage.beat(compose(kernel(&idle, &wrong), kernel(&asks, &right))).await;
        stage.approve().await;
        stage.beat(compose(kernel(&idle, &wrong), kernel(&asks, &right))).await;
        assert_eq!((wrong.all().len(), right.all()), (0, vec!["hello".to_owned()]));
    }
}

/// The name `a` is in its path twice.
fn late_pair(idle: Kernel, asks: Kernel) -> impl Agent {
    let pair = parallel().with("a", idle).with("b", asks);
    parallel().with("a", lazy(move || ready(Ok(pair.clone()))))
}

#[tokio::test]
async fn a_kernel_and_its_sub_agent_each_get_their_own_approved_call() {
    for helper_asks in [false, true] {
        let (stage, model) = (Stage::new().await, ScriptedModel::default());
        let posts = [Notes::default(), Notes::default()];
        let kernel = |posts: &Notes| Kernel::builder(model.clone()).tool(posts.post().needs_approval());
        let helper = || SubAgent::new("helper", "Helps.", late(kernel(&posts[1]).build().unwrap()));
        let boss = || kernel(&posts[0]).tool(helper()).build().unwrap();
        if helper_asks {
            model
                .answer(calling("helper", "task", "Post."))
                .answer(calling("post", "text", "hello"))
                .say("It waits.");
        } else {
            model.answer(calling("post", "text", "hello"));
        }
        model.say("It waits.").answer(calling("helper", "task", "Go on.")).say("Fine.").say("Fine.");
        stage.beat(boss()).await;
        stage.approve().await;
        stage.beat(boss()).await;
        assert_eq!(posts.map(|it| it.all().len()), [usize::from(!helper_asks), usize::from(helper_asks)]);
    }
}

#[tokio::test]
async fn a_losers_rate_limit_does_not_put_off_the_next_wake() {
    let (stage, model, wait) =
        (Stage::new().await, ScriptedModel::default(), std::time::Duration::from_hours(48));
    model.answer(Err(wakeloop::model::Error::RateLimited {
        retry_after: Some(wait),
        message: "later".into(),
    }));
    let notes = Notes::default();
    let limited = agent(&(model, notes.clone()), |(model, notes), wake| async move {
        use wakeloop::Model as _;
        _ = wake.meter(model).complete(&wakeloop::model::Request::new("Hello.")).await;
        notes.add("refused");
        pending().await
    });
    let patient = agent(&notes, |notes, _| async move {
        notes.until("refused").await;
        Ok("won".into())
    });
    let record = stage.beat(race().with("limited", limited).with("patient", patient)).await;
    assert!(record.next.unwrap().at < stage.scope.now() + wait);
}
