//! Callers that prove a key.

use reqwest::Method;
use serde_json::{Value, json};
use wakeloop::identity::{Identity, LinkId, Rights};
use wakeloop::server::{Role, Server, Token};
use wakeloop::store::Database;
use wakeloop::testing::{ManualClock, ScriptedModel};
use wakeloop::tool::{Governed, from_schema};
use wakeloop::{Action, Kernel, governed};

use crate::site::{OWNER, Site, answer};

const HERE: &str = "https://here.example";
const AGENT: &str = "/v1/agents/agent";

fn tool(name: &str) -> Governed {
    governed(from_schema(name, "Does it.", json!({"type": "object"}), |_: Value, _| async { Ok("did it") }))
}

fn operator() -> Rights {
    Rights::default().role(Role::Operator)
}

/// A site that trusts `ops` with two roles, and has the entities `e` and `other`.
async fn site(more: impl FnOnce(Server) -> Server) -> (Site, Identity) {
    let ops = Identity::generate().unwrap();
    let token = Token::key("ops", ops.public_key()).role(Role::Operator).role(Role::Approver);
    let server = |server: Server| more(server.audience(HERE).token(token));
    let site = Site::with(|agent| agent.tool(&tool("post")).tool(&tool("pay")), server).await;
    site.process.start_many(["e", "other"]).await.unwrap();
    let ops = ops.with_clock(site.world.clock.clone());
    (site, ops)
}

/// The token of a new delegate called `bot`, and its link.
fn delegate(ops: &Identity, rights: Rights, lasts: &str) -> (String, LinkId) {
    let bot = Identity::generate().unwrap().with_clock(ManualClock::new());
    let chain = ops.delegate("bot", bot.public_key(), rights, lasts).unwrap();
    (bot.holding(chain.clone()).unwrap().token(HERE).unwrap(), chain.id().unwrap())
}

async fn mcp(site: &Site, token: &str, method: &str, params: Value) -> Value {
    let request = site.request(Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    answer(request.bearer_auth(token).json(&body)).await.1["result"].take()
}

#[tokio::test]
async fn a_delegate_has_what_is_left_and_decides_in_its_own_name() {
    let (site, ops) = site(|server| server).await;
    let (bot, _) =
        delegate(&ops, Rights::default().role(Role::Approver).role(Role::Worker).entities(["e"]), "1h");
    site.process.wake("e").await.unwrap();
    let turn = site.process.turn().await;
    turn.act_in_vain(Action::new("pay", 5).needs_approval()).await.unwrap_err();
    let id = turn.actions()[0].id().to_string().replace('/', "%2F");

    let approved = site.post(&bot, &format!("{AGENT}/actions/{id}/approve"), json!({})).await.1;
    assert_eq!(approved["decided_by"], "bot for ops", "{approved}");
    assert_eq!(site.get(&bot, &format!("{AGENT}/entities/other")).await.0, 404);
    assert_eq!(site.post(&bot, &format!("{AGENT}/entities/e/stop"), json!({})).await.0, 403);
    assert_eq!(site.get(&ops.token(HERE).unwrap(), &format!("{AGENT}/entities/other")).await.0, 200);
    assert_eq!(site.post(&ops.token(HERE).unwrap(), "/session", json!({})).await.0, 403);
}

#[tokio::test]
async fn a_token_that_does_not_hold_gets_the_reason_and_is_not_quoted() {
    let (site, ops) = site(|server| server).await;
    let ((revoked, link), (brief, _)) = (delegate(&ops, operator(), "1h"), delegate(&ops, operator(), "1m"));
    site.process.revoke(link).await.unwrap();
    site.world.clock.advance("1m");
    let stranger = Identity::generate().unwrap().token(HERE).unwrap();
    for (token, why) in [
        (revoked, "was revoked"),
        (brief, "expired at"),
        (stranger, "trusted key"),
        (ops.token("elsewhere").unwrap(), "another audience"),
        (ops.public_key().to_string(), "valid token"),
    ] {
        let (status, body) = site.get(&token, "/v1/agents").await;
        assert!(
            status == 401 && body.to_string().contains(why) && !body.to_string().contains(&token),
            "{body}"
        );
    }
    let nameless = Server::new().token(Token::key("ops", ops.public_key())).router();
    assert!(nameless.unwrap_err().to_string().contains("audience"));
}

#[tokio::test]
async fn revoking_ends_an_open_stream() {
    let (site, ops) = site(|server| server).await;
    let (bot, link) = delegate(&ops, Rights::default(), "1h");
    let stream = site.request(Method::GET, "/v1/events").bearer_auth(bot).send().await.unwrap();
    assert_eq!(stream.status(), 200);
    site.process.revoke(link).await.unwrap();
    tokio::time::timeout(std::time::Duration::from_mins(1), stream.text()).await.unwrap().unwrap();
}

#[tokio::test]
async fn a_delegate_that_is_limited_to_a_tool_has_no_other_route() {
    let model = ScriptedModel::default();
    let store = Database::memory().await.unwrap().with_clock(ManualClock::new());
    let kernel =
        Kernel::builder(model.clone()).name("helper").tool(tool("pay")).store(store).build().unwrap();
    let (site, ops) = site(|server| server.kernel(kernel.clone())).await;
    let (bot, link) = delegate(&ops, operator().role(Role::Approver).tools(["post"]), "1h");

    for (path, body) in [
        (format!("{AGENT}/entities/e/signals"), json!({"kind": "x"})),
        (format!("{AGENT}/entities/e/goals"), json!({"title": "Pay", "objective": "Pay."})),
        (format!("{AGENT}/actions/e%2F1%2F00000000/approve"), json!({})),
        ("/v1/agents/helper/runs".into(), json!({"task": "Remember to pay.", "about": "e"})),
    ] {
        let (status, body) = site.post(&bot, &path, body).await;
        assert!(status == 403 && body.to_string().contains("limited to some tools"), "{path}: {body}");
    }

    let offered = mcp(&site, &bot, "tools/list", json!({})).await["tools"].take();
    let offers = |name: &str| offered.as_array().unwrap().iter().any(|tool| tool["name"] == name);
    assert_eq!(
        ["post", "get_report", "pay", "wake", "add_goal"].map(offers),
        [true, true, false, false, false]
    );
    for (name, says) in [("wake", "limited to some tools"), ("pay", "does not cover"), ("post", "did it")] {
        let result =
            mcp(&site, &bot, "tools/call", json!({"name": name, "arguments": {"entity": "e"}})).await;
        assert!(result.to_string().contains(says), "{result}");
    }
    let posted = site.get(OWNER, &format!("{AGENT}/entities/e/actions")).await.1["items"][0].take();
    assert_eq!(posted["delegation"][0], json!({"name": "ops", "key": ops.public_key(), "link": null}));
    assert_eq!(posted["delegation"][1]["link"], json!(link));
    let page = site.get(OWNER, "/wake?agent=agent&entity=e&number=2").await.1;
    assert!(page.as_str().unwrap().contains(">bot</code> for <code"), "{page}");

    model.say(r#"{"name": "pay", "arguments": {}}"#).say("I may not.");
    let (status, run) = site.post(&bot, "/v1/agents/helper/runs", json!({"task": "Pay."})).await;
    assert_eq!(status, 202, "{run}");
    let id = run["id"].as_str().unwrap();
    site.get(&bot, &format!("/v1/agents/helper/runs/{id}/events")).await;
    let paid = &kernel.runs().unwrap().actions(id, 1).await.unwrap()[0];
    assert!(paid.brief().outcome.contains("does not cover the tool"), "{paid:?}");
}
