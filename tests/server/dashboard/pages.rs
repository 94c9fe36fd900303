//! What the pages show.

use serde_json::json;
use wakeloop::model::{Reply, ToolCall};
use wakeloop::testing::ScriptedModel;
use wakeloop::tool::from_fn;
use wakeloop::wake::Move;
use wakeloop::{Action, FollowUp, Goal, Kernel, Profile, Signal, Tool as _, Transcript, Usage, governed};

use super::{ENTITY, FIRST_WAKE, hides, link, shows};
use crate::site::Site;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Mail {
    to: String,
    text: String,
}

/// Field case 22.
#[tokio::test]
async fn html_from_outside_stays_text_on_every_page() {
    const HTML: &str = r#""'></textarea><x-out a="#;
    let site = Site::new().await;
    let (agent, now) = (&site.process, site.process.now());
    agent.add_goal(HTML, Goal::new(HTML, HTML).done_when(HTML)).await.unwrap();
    agent.add_follow_up(HTML, FollowUp::new(HTML, now).goal(HTML)).await.unwrap();
    agent.wake_with(HTML, Signal::new(HTML, json!({HTML: HTML}))).await.unwrap();
    let turn = agent.turn().await;
    turn.note(HTML, HTML);
    turn.warn(HTML);
    turn.record(&Move::Replied { model: HTML.into(), usage: Usage::new(1, 1) });
    turn.record(&Move::Said { text: HTML.into() });
    turn.record(&Move::Called {
        tool: HTML.into(),
        arguments: HTML.into(),
        result: HTML.into(),
        failed: true,
    });
    turn.act(Action::new(HTML, HTML).override_reason(HTML), HTML).await.unwrap();
    turn.act_in_vain(Action::new(HTML, json!({HTML: [HTML]})).goal(HTML).needs_approval()).await.unwrap_err();
    turn.ask(HTML).await.unwrap_err();

    let entity = link(&site.page("/").await, "&#34;&#39;&#62;&#60;/textarea");
    let wake = link(&site.page(&entity).await, "Watch wake 1");
    let mut pages = vec![site.page(&wake).await];
    agent.finish(turn, |turn| turn.end(Ok(Transcript::new(HTML)))).await;
    for path in ["/", &entity, &wake, &format!("/overview?prefix={HTML}x")] {
        pages.push(site.page(path).await);
    }
    pages.push(site.visit(crate::site::OWNER, &format!("/entity?agent=agent&id={HTML}x")).await.1);
    pages.push(site.page(&format!("/login?next=entity?{HTML}")).await);
    for page in pages {
        shows(&page, &["&#60;x-out"]);
        hides(&page, &["<x-out", "\"'>"]);
    }
}

#[tokio::test]
async fn an_approver_sees_all_that_will_run_and_what_would_be_hidden() {
    let site = Site::new().await;
    site.process
        .start(Profile::new("e").data(json!({"email": "ops@example.org", "key": "s3cret"})))
        .await
        .unwrap();
    let turn = site.awake("e").await;
    let mail = governed(from_fn("mail", "", async |_: Mail, _| Ok(()))).bind("to", "/email").needs_approval();
    let text = format!("pay\u{202e}01\u{200b}\u{e0041} and\u{a0}go\r{}the end", "x".repeat(100_000));
    _ = mail.call(json!({"text": text}), &turn.context()).await;

    for path in ["/", ENTITY, FIRST_WAKE] {
        let page = site.page(path).await;
        shows(
            &page,
            &["ops@example.org", ">bound<", "xthe end", "U+202E", "U+200B U+E0041", "U+00A0", "U+000D"],
        );
        hides(&page, &["\u{202e}", "\u{200b}", "\u{e0041}", "s3cret"]);
    }
}

#[tokio::test]
async fn the_overview_puts_each_kind_of_need_above_the_entities() {
    let site = Site::new().await;
    shows(&site.page("/").await, &["Nothing needs a person", "No entities yet"]);

    let turn = site.awake("e").await;
    turn.act_in_vain(Action::new("refund", 12).needs_approval()).await.unwrap_err();
    turn.ask("Which account?").await.unwrap_err();
    turn.perform(Action::new("post", "hello"), async |_| Err::<(), _>("no reply".into())).await.unwrap_err();
    site.process.succeed(turn).await;
    for _ in 0..3 {
        site.process.finish(site.process.next_turn().await, |turn| turn.fail("it broke")).await;
    }

    let page = site.page("/").await;
    let (needs, entities) = page.split_once("<table").unwrap();
    shows(
        needs,
        &["/approve", "Which account?", "/answer", "no reply", "/resolve", "The last 3 wakes failed"],
    );
    shows(entities, &["Failing", &site.process.status("e").await.unwrap().next_wake.unwrap().reason]);
}

#[tokio::test]
async fn a_request_that_has_expired_has_no_buttons() {
    let site = Site::new().await;
    let turn = site.awake("e").await;
    turn.act_in_vain(Action::new("refund", 12).needs_approval().approval_lasts("1m")).await.unwrap_err();
    site.process.succeed(turn).await;
    site.world.clock.advance("2m");

    shows(&site.page(FIRST_WAKE).await, &["Expired"]);
    for path in ["/", ENTITY, FIRST_WAKE] {
        hides(&site.page(path).await, &["/approve"]);
    }
}

#[tokio::test]
async fn needs_that_do_not_fit_the_overview_are_a_link_away() {
    let site = Site::new().await;
    let turn = site.awake("e").await;
    for order in 1..=7 {
        turn.act_in_vain(Action::new("refund", format!("order {order}")).needs_approval()).await.unwrap_err();
    }
    let first = site.page("/").await;
    let rest = site.page(&link(&first, "More approvals")).await;
    for order in 1..=7 {
        let on = [&first, &rest].map(|page| page.contains(&format!("order {order}")));
        assert_eq!(on, [order <= 5, order > 5], "{order}");
    }
}

#[tokio::test]
async fn entities_are_paged_and_found_by_prefix() {
    let site = Site::new().await;
    site.process.start_many((0..60).map(|n| format!("a&b/{n:02}")).chain(["z".into()])).await.unwrap();

    let first = site.page("/overview?prefix=a%26b").await;
    shows(&first, &["b/00<", "b/49<"]);
    hides(&first, &["b/50<"]);
    let second = site.page(&link(&first, "Next page")).await;
    shows(&second, &["b/50<", "b/59<"]);
    hides(&second, &["b/49<", ">z<", "Next page"]);
    shows(&site.page("/overview?prefix=q").await, &["No entity's id begins with"]);
}

#[tokio::test]
async fn a_pause_of_the_whole_agent_is_shown() {
    let site = Site::new().await;
    site.process.start("e").await.unwrap();
    site.process.pause_all().await.unwrap();
    shows(&site.page("/").await, &["This agent is paused", "Unpause all", ">Paused<"]);
    shows(&site.page(ENTITY).await, &["paused as a whole", ">Paused<"]);
}

#[tokio::test]
async fn an_entity_that_no_worker_wakes_is_shown_as_overdue() {
    let site = Site::with(|agent| agent.control_only(), |server| server).await;
    site.process.start("e").await.unwrap();
    shows(&site.page("/").await, &[">Asleep<"]);
    site.world.clock.advance("2days");
    shows(&site.page("/").await, &[">Overdue<"]);
}

#[tokio::test]
async fn the_timeline_folds_skipped_wakes_and_is_paged() {
    let gate = |wake: wakeloop::Wake| async move { Ok(!(20..25).contains(&wake.number())) };
    let site = Site::with(|agent| agent.should_wake(gate), |server| server).await;
    site.process.start("e").await.unwrap();
    for number in 1..=26 {
        match number {
            20..25 => site.process.next_without_a_turn().await,
            _ => site.process.succeed(site.process.next_turn().await).await,
        };
    }

    let newest = site.page(ENTITY).await;
    shows(&newest, &[">Wake 26<", "5 wakes skipped: should_wake said no", ">Wake 3<", "<svg class=\"pace\""]);
    hides(&newest, &[">Wake 2<", "NaN"]);
    let older = site.page(&link(&newest, "Older")).await;
    shows(&older, &[">Wake 2<", ">Wake 1<"]);
    hides(&older, &[">Wake 3<", "Older"]);
}

#[tokio::test]
async fn a_signal_that_was_parked_is_shown_with_a_button_to_retry_it() {
    let site = Site::new().await;
    site.process.start("e").await.unwrap();
    site.process.wake_with("e", Signal::new("github", json!({"note": "<b>poison"}))).await.unwrap();
    while site.process.status("e").await.unwrap().signals_parked == 0 {
        let turn = match site.process.status("e").await.unwrap().wakes {
            0 => site.process.turn().await,
            _ => site.process.next_turn().await,
        };
        site.process.finish(turn, |turn| turn.fail("<b>it broke")).await;
    }
    let page = site.page(ENTITY).await;
    shows(&page, &["Parked signals", "&#60;b&#62;poison", "&#60;b&#62;it broke", "e/signals/retry"]);
}

#[tokio::test]
async fn a_wake_shows_its_steps_while_underway_and_its_reflection_afterwards() {
    let model = ScriptedModel::default();
    let reflection = json!({"entry": "Told the team.", "changed": true, "next_wake": "sooner", "next_wake_reason": "it is red"});
    model.answer(Ok(Reply { usage: Usage::new(700, 70), ..Reply::from_text(reflection.to_string()) }));
    let site = Site::with(|agent| agent.reflect_with(model), |server| server).await;
    site.process.add_goal("e", Goal::new("Watch the build", "")).await.unwrap();
    let turn = site.awake("e").await;
    turn.record(&Move::Replied { model: "scripted".into(), usage: Usage::new(1_200, 34) });
    turn.record(&Move::Said { text: "The build is red.".into() });
    turn.act(Action::new("post", "red"), "posted").await.unwrap();

    let mut page = site.page(FIRST_WAKE).await;
    while !page.contains("The build is red.") {
        page = site.page(FIRST_WAKE).await;
    }
    shows(&page, &["Underway", "Watch the build", "1,200 in · 34 out", ">Done<", "posted"]);
    hides(&page, &["Receipt"]);

    site.process.succeed(turn).await;
    let receipt = site.process.wake_record("e", 1).await.unwrap().unwrap().receipt.unwrap();
    let page = site.page(FIRST_WAKE).await;
    let (run, reflection) = page.split_once(r#"id="reflection""#).unwrap();
    shows(run, &["Succeeded", "Watch the build", "1,200 in · 34 out", ">Done<", "All is well."]);
    hides(run, &["Step 2"]);
    shows(reflection, &["Told the team.", "it is red", "700 in · 70 out", &receipt.hash().to_string()]);
}

#[tokio::test]
async fn a_kernel_in_another_process_is_watched_through_its_journal() {
    let site = Site::with(|agent| agent.control_only(), |server| server).await;
    let (model, (reached, mut has_reached)) =
        (ScriptedModel::default(), tokio::sync::mpsc::unbounded_channel());
    for (text, name) in [("First a look.", "look"), ("", "hang")] {
        let arguments = json!({"to": "a", "text": "b"}).to_string();
        let calls = vec![ToolCall { id: name.into(), name: name.into(), arguments }];
        model.answer(Ok(Reply { calls, usage: Usage::new(900, 45), ..Reply::from_text(text) }));
    }
    let hang = from_fn("hang", "Hangs.", move |_: Mail, _| {
        reached.send(()).unwrap();
        std::future::pending::<Result<(), _>>()
    });
    let look = from_fn("look", "Looks.", async |_: Mail, _| Ok("three new issues"));
    let kernel = Kernel::builder(model).tool(look).tool(governed(hang)).build().unwrap();
    let worker = site.world.builder(kernel).goal(Goal::new("Watch the build", "")).first_wake("0s");
    worker.build().await.unwrap().start("e").await.unwrap();
    has_reached.recv().await.unwrap();

    let expected =
        ["Underway", "Watch the build", "First a look.", "900 in · 45 out", "three new issues", ">Running<"];
    shows(&site.page(FIRST_WAKE).await, &expected);
}

#[tokio::test]
async fn a_standalone_run_is_shown_with_nothing_to_wake_or_stop() {
    let model = ScriptedModel::default();
    model.say("It is sunny.");
    let store = wakeloop::store::Database::memory().await.unwrap();
    let kernel = Kernel::builder(model).name("helper").unverified().store(store).build().unwrap();
    kernel.run("How is the weather?").await.unwrap();
    let site = Site::with(|agent| agent, |server| server.kernel(kernel)).await;

    let run = site.page(&link(&site.page("/").await, "How is the weather?")).await;
    let run = site.page(&link(&run, "Actions and spending")).await;
    shows(&run, &[">Idle<"]);
    hides(&run, &["Wake now", ">Start<", "Add a goal"]);
    shows(&site.page(&link(&run, "Wake 1")).await, &["How is the weather?", "It is sunny."]);
}

#[cfg(feature = "team")]
#[tokio::test]
async fn a_wake_shows_who_in_a_team_said_what() {
    use wakeloop::Agent as _;
    use wakeloop::team::{Team, Thinker};

    let (site, model) = (Site::new().await, ScriptedModel::default());
    model.say("A <x-out>draft.").say("Too short.").say("PASS");
    let team = Team::new().join("writer", Thinker::new(model.clone())).speaker("writer");
    let team = team.join("critic", Thinker::new(model).hears(["writer"]));
    let turn = site.awake("e").await;
    let transcript = team.run(wakeloop::Wake::clone(&turn)).await.unwrap();
    site.process.finish(turn, |turn| turn.end(Ok(transcript))).await;

    let page = site.page(FIRST_WAKE).await;
    shows(&page, &["<b>critic</b>", "Too short.", "&#60;x-out&#62;draft."]);
    hides(&page, &["<x-out"]);
}
