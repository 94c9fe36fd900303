use serde_json::json;
use tokio::sync::Notify;
use wakeloop::agent::{run_once, run_under};
use wakeloop::identity::{Identity, Mandate, Rights, Role};
use wakeloop::tool::{Governed, from_fn};
use wakeloop::{Limits, NotDone, governed};

use super::*;

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
struct Post {
    text: String,
}

/// With no hold on repeats, so that only the outbox keeps an act from going out twice.
fn post(log: &Log) -> Governed {
    let log = log.clone();
    let tool = from_fn("post", "Posts.", move |post: Post, _| {
        log.add(&post.text);
        async move { if post.text == "0" { Err(NotDone::because("it is empty").into()) } else { Ok("posted") } }
    });
    governed(tool).hold_repeats_for("0s")
}

fn announcer(tool: Governed) -> Reactor {
    let announce = Producer::each("announce", async |rate: Item<Rate>, reaction: Reaction| {
        Ok(reaction.act("post", rate.id(), Post { text: rate.0.to_string() }).map(drop)?)
    });
    reactor([announce.tool(tool)])
}

#[tokio::test]
async fn an_act_goes_out_once_across_reruns_replays_rollbacks_and_merges() {
    let (world, log) = (world().await, Log::default());
    let reactor = announcer(post(&log));
    let process = Process::start(&world, reactor.clone(), Policy::default()).await;
    let context = stored(&process);
    let branch = context.branch("b").await.unwrap();
    for side in [&context, &branch] {
        side.put("de", &Rate(10)).await.unwrap();
    }
    branch.put("fr", &Rate(20)).await.unwrap();
    reactor.settle(&branch).await.unwrap();
    process.next_wake().await;
    assert_eq!(log.take(), ["10"]);
    let actions = process.actions("e", 10).await.unwrap();
    assert_eq!(actions[0].part.as_deref(), Some("announce/sys.act/post/de"));

    context.merge("b", None).await.unwrap();
    process.next_wake().await;
    assert_eq!(log.take(), ["20"]);

    context.rollback(0).await.unwrap();
    context.put("de", &Rate(11)).await.unwrap();
    process.next_wake().await;
    reactor.replay(&context).await.unwrap();
    assert_eq!(
        (value(&context, "sys.outcome/post/de").await, log.take().len()),
        (json!({"done": "posted"}), 0)
    );
}

#[tokio::test]
async fn an_act_that_was_withdrawn_in_time_never_goes_out() {
    let (scope, log) = (world().await.scope(Policy::default()), Log::default());
    let (context, reactor) = (stored(&scope), announcer(post(&log)));
    fill(&context).await;
    reactor.settle(&context).await.unwrap();
    context.remove(&key("rate/de")).await.unwrap();
    run_once(reactor, &scope, "e", "").await.unwrap();
    assert_eq!(log.take(), ["20"]);
}

#[tokio::test]
async fn an_act_that_was_cut_off_waits_for_a_person_and_is_not_sent_again() {
    let (world, log, begun) = (world().await, Log::default(), Arc::new(Notify::new()));
    let (scope, its_begun) = (world.scope(Policy::default()), begun.clone());
    let hanging = from_fn("post", "Posts.", move |_: Post, _| {
        its_begun.notify_one();
        std::future::pending::<Result<(), _>>()
    });
    stored(&scope).put("de", &Rate(10)).await.unwrap();
    tokio::select! {
        _ = run_once(announcer(governed(hanging)), &scope, "e", "") => panic!("it ended"),
        () = begun.notified() => {}
    }
    for _ in 0..2 {
        world.clock.advance("2d");
        run_once(announcer(post(&log)), &scope, "e", "").await.unwrap();
    }
    let unknown = scope.unknown_actions(None, 10).await.unwrap();
    scope.resolve_done(&unknown[0].id(), "on-call", "seen".into()).await.unwrap();
    run_once(announcer(post(&log)), &scope, "e", "").await.unwrap();
    let outcome = value(&stored(&scope), "sys.outcome/post/de").await;
    assert_eq!((outcome, log.take().len()), (json!({"done": "seen"}), 0));
}

#[tokio::test]
async fn acts_past_a_cap_wait_and_one_that_is_never_done_is_given_up() {
    let (world, log) = (world().await, Log::default());
    let limits = Limits::default().actions_per_wake(2);
    let process = Process::start(&world, announcer(post(&log)), Policy::default().limits(limits)).await;
    fill(&stored(&process)).await;
    stored(&process).put("at", &Rate(0)).await.unwrap();
    for expected in [&["0", "10"][..], &["0", "20"], &["0"], &["0"], &["0"]] {
        process.next_wake().await;
        assert_eq!(log.take(), expected);
    }
    let warnings = process.next_wake().await.warnings;
    assert_eq!(warnings, ["sys.act/post/at was given up: 5 tries came to nothing"]);
}

#[tokio::test]
async fn an_approved_act_runs_once_and_a_denied_one_never_in_a_loop_or_alone() {
    for alone in [false, true] {
        let (world, log) = (world().await, Log::default());
        let reactor = announcer(post(&log).needs_approval());
        let process = Process::start(&world, reactor.clone(), Policy::default()).await;
        let wake = async || match alone {
            true => drop(run_once(reactor.clone(), &process, "e", "").await.unwrap()),
            false => drop(process.next_wake().await),
        };
        fill(&stored(&process)).await;
        wake().await;
        wake().await;
        let requests = process.approvals(None, 10).await.unwrap();
        assert_eq!((requests.len(), log.take().len()), (2, 0));
        process.approve(&requests[0].id(), "on-call").await.unwrap();
        process.deny(&requests[1].id(), "on-call", "No.").await.unwrap();
        wake().await;
        world.clock.advance("2d");
        wake().await;
        assert_eq!((log.take(), process.approvals(None, 10).await.unwrap().len()), (vec!["10".into()], 0));
        assert_eq!(value(&stored(&process), "sys.outcome/post/de").await, json!({"done": "posted"}));
        assert!(value(&stored(&process), "sys.outcome/post/fr").await["not_done"].is_string());
    }
}

#[tokio::test]
async fn a_question_is_asked_once_and_its_answer_reruns_those_who_asked() {
    let ask = Producer::each("ask", async |order: Item<Order>, reaction: Reaction| {
        if let Some(answer) = reaction.ask("Which rate?").await? {
            reaction.put(order.id(), &Tax(answer.parse()?))?;
        }
        Ok(())
    });
    let (world, reactor) = (world().await, reactor([ask.produces::<Tax>()]));
    let process = Process::start(&world, reactor.clone(), Policy::default()).await;
    let context = stored(&process);
    fill(&context).await;
    process.next_wake().await;
    process.next_wake().await;
    let questions = process.questions(None, 10).await.unwrap();
    assert_eq!(Vec::from_iter(questions.iter().map(|it| it.arguments.as_str())), [Some("Which rate?")]);
    process.answer(&questions[0].id(), "on-call", "7").await.unwrap();
    for _ in 0..2 {
        process.next_wake().await;
        assert_eq!([value(&context, "tax/1").await, value(&context, "tax/2").await], [7, 7]);
        reactor.replay(&context).await.unwrap();
        context.rollback(1).await.unwrap();
        world.clock.advance("2d");
    }
    assert_eq!(process.actions("e", 10).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_dry_run_sends_nothing_then_or_later() {
    let (world, log) = (world().await, Log::default());
    fill(&stored(&world.scope(Policy::default()))).await;
    for policy in [Policy::default().dry_run(), Policy::default()] {
        run_once(announcer(post(&log)), &world.scope(policy), "e", "").await.unwrap();
    }
    let actions = world.scope(Policy::default()).actions("e", 10).await.unwrap();
    assert_eq!((actions.len(), log.take().len()), (2, 0));
}

#[tokio::test]
async fn an_act_waits_for_the_rest_of_what_its_total_adds_up() {
    let (scope, log) = (world().await.scope(Policy::default()), Log::default());
    let announce = Producer::each("announce", async |total: Item<Total>, reaction: Reaction| {
        Ok(reaction.act("post", total.id(), Post { text: total.0.to_string() }).map(drop)?)
    });
    let (reactor, context) =
        (reactor([tax(&Log::default()), total(&Log::default()), announce.tool(post(&log))]), stored(&scope));
    fill(&context).await;
    let mut damage = Patch::default();
    damage.put_json(&key("rate/fr"), "twenty".into()).unwrap();
    context.commit(&damage, "").await.unwrap();
    run_once(reactor.clone(), &scope, "e", "").await.unwrap();
    assert_eq!((value(&context, "total/all").await, log.take().len()), (json!(100), 0));

    context.put("fr", &Rate(20)).await.unwrap();
    run_once(reactor, &scope, "e", "").await.unwrap();
    assert_eq!(log.take(), ["300"]);
}

#[tokio::test]
async fn an_act_waits_for_its_own_subjects_check_and_for_no_other() {
    let (scope, log) = (world().await.scope(Policy::default()), Log::default());
    let screen = Producer::each("screen", async |order: Item<Order>, _| match &*order.country {
        "fr" => Err("the register is down".into()),
        _ => Ok(()),
    });
    let ship = Producer::each("ship", async |order: Item<Order>, reaction: Reaction| {
        if reaction.get::<Tax>(order.id()).await?.is_none() {
            reaction.act("post", order.id(), Post { text: order.country.clone() })?;
        }
        Ok(())
    });
    let reactor = reactor([screen.produces::<Tax>(), ship.consumes::<Tax>().tool(post(&log))]);
    fill(&stored(&scope)).await;
    run_once(reactor, &scope, "e", "").await.unwrap();
    assert_eq!(log.take(), ["de"]);
}

#[tokio::test]
async fn an_act_that_ran_after_its_withdrawal_is_remembered_past_retention() {
    let (world, log) = (world().await, Log::default());
    let reactor = announcer(post(&log).needs_approval());
    let process = Process::start(&world, reactor, Policy::default().retain("1d")).await;
    let rate = stored(&process).put("de", &Rate(10)).await.unwrap();
    process.next_wake().await;
    stored(&process).remove(&rate).await.unwrap();
    process.heartbeat.beat(&process, "e").await.unwrap();
    process.approve(&process.approvals(None, 1).await.unwrap()[0].id(), "on-call").await.unwrap();
    for _ in 0..4 {
        process.heartbeat.beat(&process, "e").await.unwrap();
        world.clock.advance("3d");
    }
    assert_eq!((log.take(), process.actions("e", 10).await.unwrap().len()), (vec!["10".into()], 0));

    stored(&process).put("de", &Rate(10)).await.unwrap();
    process.heartbeat.beat(&process, "e").await.unwrap();
    assert!(process.approvals(None, 1).await.unwrap().is_empty());
    assert_eq!(value(&stored(&process), "sys.outcome/post/de").await, json!({"done": "posted"}));
}

fn delegate(tools: &[&str]) -> Mandate {
    let rights = Rights::default().role(Role::Operator).tools(tools.iter().copied());
    Mandate::trusting("bot", Identity::generate().unwrap().public_key(), rights)
}

#[tokio::test]
async fn the_agents_own_act_outlasts_a_delegate_that_may_not_send_it() {
    let (scope, log) = (world().await.scope(Policy::default()), Log::default());
    let (context, reactor) = (stored(&scope), announcer(post(&log)));
    context.put("de", &Rate(10)).await.unwrap();
    reactor.settle(&context).await.unwrap();
    context.put("fr", &Rate(20)).await.unwrap();
    run_under(delegate(&[]), reactor.clone(), &scope, "e", "").await.unwrap();
    assert!(value(&context, "sys.outcome/post/fr").await["not_done"].is_string());
    run_once(reactor, &scope, "e", "").await.unwrap();
    assert_eq!(log.take(), ["10"]);
}

#[tokio::test]
async fn a_delegates_act_that_had_to_wait_goes_out_under_its_mandate_and_no_other() {
    let (scope, log) = (world().await.scope(Policy::default()), Log::default());
    let (context, reactor) = (stored(&scope), announcer(post(&log)));
    context.put("de", &Rate(10)).await.unwrap();
    scope.pause("e").await.unwrap();
    let asker = delegate(&["post"]);
    run_under(asker.clone(), reactor.clone(), &scope, "e", "").await.unwrap();
    scope.unpause("e").await.unwrap();
    run_under(delegate(&["post"]), reactor.clone(), &scope, "e", "").await.unwrap();
    assert!(log.take().is_empty());
    run_once(reactor, &scope, "e", "").await.unwrap();
    assert_eq!(log.take(), ["10"]);
    assert_eq!(scope.actions("e", 1).await.unwrap()[0].mandate, Some(asker));
}
