//! A team's events, and an answer's provenance.

use async_trait::async_trait;
use serde_json::{Value, json};
use wakeloop::artifact::{Context, Patch};
use wakeloop::compose::pipe;
use wakeloop::heartbeat::Heartbeat;
use wakeloop::model::{Reply, ToolCall};
use wakeloop::store::Scope;
use wakeloop::team::{Call, Handled, Participant, Sender, Team, Thinker, Turn};
use wakeloop::testing::ScriptedModel;
use wakeloop::tool::from_fn;
use wakeloop::{Usage, governed};

use super::{ENTITY, FIRST_WAKE, hides, link, shows};
use crate::audit::{auditor, march, spend};
use crate::site::{ACME, APPROVER, READER, Site};

#[derive(Clone)]
struct NoPings;

#[async_trait]
impl Participant for NoPings {
    async fn on_call(&mut self, turn: &mut Turn, _: Sender<'_>, call: &Call) -> Handled {
        if call.arguments.to_string().contains("@all") {
            turn.veto("it pings <everyone>");
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Visitor;

#[async_trait]
impl Participant for Visitor {
    async fn on_message(&mut self, turn: &mut Turn, _: Sender<'_>, _: &str) -> Handled {
        turn.say("The build is red.");
        turn.leave();
        Ok(())
    }
}

/// A wake in which a writer's first post is vetoed, and its second is not.
pub(super) async fn newsroom(scope: &Scope, entity: &str) {
    let model = ScriptedModel::default();
    for text in ["@all The build is red.", "The build is red."] {
        let call =
            ToolCall { id: "1".into(), name: "post".into(), arguments: json!({"text": text}).to_string() };
        model.answer(Ok(Reply { calls: vec![call], usage: Usage::new(410, 25), ..Reply::default() }));
    }
    model.say("I told #eng.");
    let post = governed(from_fn("post", "Posts.", async |_: Value, _| Ok("posted")));
    let team =
        Team::new().join("scout", Visitor).join("writer", Thinker::new(model).hears(["scout"]).tool(post));
    Heartbeat::new(team.guard("no-pings", NoPings)).beat(scope, entity).await.unwrap();
}

#[tokio::test]
async fn a_wake_shows_who_in_its_team_did_what_in_order() {
    let site = Site::new().await;
    newsroom(&site.process, "e").await;
    let page = site.page(FIRST_WAKE).await;
    let events = page.split(r#"<p class="posted"><b>"#).skip(1).map(|row| {
        let (by, rest) = row.split_once("</b>").unwrap();
        format!("{by} {}", rest.split(['<', '>']).nth(2).unwrap())
    });
    let expected = "scout joined, writer joined, no-pings joined, scout message, scout left, writer reply, writer call, \
        no-pings veto, writer result, writer reply, writer call, writer result, writer reply, writer message";
    assert_eq!(Vec::from_iter(events).join(", "), expected);
    shows(&page, &["call of post: it pings", "post gave: posted", "asked for by <b>writer</b>"]);
    hides(&page, &["<everyone>"]);
}

#[tokio::test]
async fn an_entity_leads_an_operator_to_an_answer_and_all_that_it_rests_on() {
    let site = Site::new().await;
    Scope::start(&site.process, "e").await.unwrap();
    hides(&site.page(ENTITY).await, &["Artifacts"]);
    march(&site.process, "e").await;
    let listing = link(&site.page(ENTITY).await, "Artifacts");
    let page = site.page(&listing).await;
    shows(&page, &["We spent 355 euros.", "sum on every expense"]);
    shows(&site.page(&link(&page, "Commit 4")).await, &["/euros", ">40</del> 55"]);

    let answer = link(&page, "answer/march");
    let page = site.page(&answer).await;
    shows(&page, &["<svg", "<b>cites</b>", "expense/hotel", "by say on total/march", "from outside"]);
    shows(&site.page(&link(&page, "Audit report")).await, &["cites -> expense/taxi"]);
    shows(&site.page(&link(&page, "Versions")).await, &["We spent 340 euros."]);
    for path in [&listing, &answer] {
        for (token, status) in [(READER, 403), (APPROVER, 403), (ACME, 404)] {
            assert_eq!(site.visit(token, path).await.0, status);
        }
    }
    hides(&site.visit(READER, ENTITY).await.1, &["Artifacts"]);
}

#[tokio::test]
async fn a_parts_artifacts_stay_text_and_a_cycle_is_drawn() {
    let site = Site::with(|agent| agent, |server| server.reactor("agent", Some("audit"), auditor(0))).await;
    spend(pipe().with("audit", auditor(0)), &site.process, "e", &[("\"><x-out>", 1)]).await;
    let (context, mut patch) =
        (Context::open(&site.process.shelf("e").unwrap().within("audit")), Patch::default());
    patch.link(&"total/march".parse().unwrap(), "confirms", &"answer/march".parse().unwrap()).unwrap();
    context.commit(&patch, "<x-out>").await.unwrap();

    let listing = site.page(&link(&site.page(ENTITY).await, "Artifacts of audit")).await;
    let answer = site.page(&link(&listing, "answer/march")).await;
    shows(&answer, &["<svg", "confirms", "absent"]);
    for page in
        [site.page(&link(&listing, "expense")).await, site.page(&link(&listing, "Commit 1")).await, answer]
    {
        shows(&page, &["x-out"]);
        hides(&page, &["<x-out>"]);
    }
}
