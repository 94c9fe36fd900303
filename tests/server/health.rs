//! `/health`, `/ready` and `/metrics`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use reqwest::{Method, StatusCode};
use serde_json::json;
use wakeloop::server::Token;
use wakeloop::store::Scope;
use wakeloop::testing::suite::{Link, Puppet};
use wakeloop::{Action, Price, Transcript, Usage, Wake};

use crate::site::{ACME, READER, Site, answer, client};

async fn probe(site: &Site, path: &str) -> (StatusCode, String) {
    let (status, body) = answer(site.request(Method::GET, path)).await;
    (status, body.as_str().unwrap().into())
}

async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect(what);
}

async fn page(site: &Site, token: &str) -> String {
    let (status, page) = site.get(token, "/metrics").await;
    assert_eq!(status, StatusCode::OK, "{page}");
    page.as_str().unwrap().into()
}

/// The samples, with the prefix and the agent `agent` left out of their names.
async fn samples(site: &Site) -> BTreeMap<String, f64> {
    let page = page(site, READER).await.replace(r#"{agent="agent"}"#, "").replace(r#"agent="agent","#, "");
    let lines = page.lines().filter_map(|line| line.strip_prefix("wakeloop_")?.rsplit_once(' '));
    lines.map(|(name, value)| (name.replace('"', ""), value.parse().unwrap())).collect()
}

/// Events are counted on another thread, and a slow store's samples are left out.
async fn reaches(site: &Site, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        until(name, async || samples(site).await.get(*name) == Some(value)).await;
    }
}

#[tokio::test]
async fn a_store_that_fails_or_hangs_makes_the_server_unready_but_not_unhealthy() {
    let site = Site::new().await;
    for link in [Link::Down, Link::Frozen] {
        until("ready", async || probe(&site, "/ready").await == (StatusCode::OK, "ready\n".into())).await;
        site.process.set_link(link);
        let unready = (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into());
        until("unready", async || probe(&site, "/ready").await == unready).await;
        assert_eq!(probe(&site, "/health").await, (StatusCode::OK, "ok\n".into()));
        site.process.set_link(Link::Up);
    }
    until("ready again", async || probe(&site, "/ready").await.0 == StatusCode::OK).await;
    site.process.shutdown().await;
    assert_eq!(probe(&site, "/ready").await.0, StatusCode::SERVICE_UNAVAILABLE);
}

#[tokio::test]
async fn strangers_cannot_make_the_store_be_asked_more_than_once_a_second() {
    let (site, began) = (Site::new().await, std::time::Instant::now());
    // Were the store asked each time, the verdict would change each time.
    let mut verdicts = Vec::new();
    for link in [Link::Up, Link::Down].repeat(20) {
        site.process.set_link(link);
        verdicts.extend(join_all((0..5).map(|_| probe(&site, "/ready"))).await);
    }
    verdicts.dedup();
    assert!(verdicts.len() as u64 <= 1 + began.elapsed().as_secs(), "{verdicts:?}");
}

#[tokio::test]
async fn what_an_alert_may_watch_begins_at_zero() {
    let site = Site::new().await;
    let names = [
        "wakes_total{outcome=succeeded,cause=}",
        "wakes_total{outcome=failed,cause=account}",
        "actions_total{outcome=unknown}",
        "tokens_total{direction=output}",
        "cost_total",
        "budgets_spent_total",
        "trouble_total",
        "missed_events_total",
        "overdue_loops",
        "longest_due_seconds",
        "waiting_actions{kind=unknown}",
        "wake_lateness_seconds_count",
    ];
    reaches(&site, &names.map(|name| (name, 0.0))).await;
}

#[tokio::test]
async fn wakes_actions_tokens_and_lateness_are_counted_and_no_entity_is_named() {
    let site = Site::with(|agent| agent.price("m", Price::per_million(1.0, 2.0)), |server| server).await;
    site.process.start("customer-7").await.unwrap();
    site.world.clock.advance("15m 20s");
    let turn = site.process.turn().await;
    turn.act(Action::new("post", "hi"), "sent").await.unwrap();
    turn.act(Action::new("pay", 5).needs_approval(), "paid").await.unwrap_err();
    turn.charge("m", Usage::new(1_000_000, 500_000));
    site.world.clock.advance("3s");
    site.process.succeed(turn).await;
    site.process.wake("customer-7").await.unwrap();
    site.process.finish(site.process.turn().await, |turn| turn.fail("it broke")).await;
    let (preview, ()) =
        tokio::join!(site.process.preview("customer-7"), async { site.process.turn().await.succeed() });
    preview.unwrap();

    let expected = [
        ("side_wakes_total{outcome=succeeded}", 1.0),
        ("wakes_total{outcome=succeeded,cause=}", 1.0),
        ("wakes_total{outcome=failed,cause=error}", 1.0),
        ("wake_lateness_seconds_count", 2.0),
        ("wake_lateness_seconds_sum", 20.0),
        ("wake_duration_seconds_sum", 3.0),
        ("actions_total{outcome=done}", 1.0),
        ("actions_total{outcome=pending}", 1.0),
        ("waiting_actions{kind=approval}", 1.0),
        ("tokens_total{direction=input}", 1_000_000.0),
        ("tokens_total{direction=output}", 500_000.0),
        ("cost_total", 2.0),
    ];
    reaches(&site, &expected).await;
    assert!(!page(&site, READER).await.contains("customer"));
}

#[tokio::test]
async fn loops_that_no_worker_takes_show_as_overdue_and_an_outage_never_as_zero() {
    let site = Site::with(|agent| agent.control_only().first_wake("0s"), |server| server).await;
    site.process.start_many(["a", "b"]).await.unwrap();
    site.world.clock.advance("10m");
    Scope::start(&site.process, "just-due").await.unwrap();
    reaches(&site, &[("store_up", 1.0), ("overdue_loops", 2.0), ("longest_due_seconds", 600.0)]).await;

    site.process.set_link(Link::Down);
    let samples = samples(&site).await;
    assert_eq!((samples["store_up"], samples.get("overdue_loops"), samples["cost_total"]), (0.0, None, 0.0));
}

#[tokio::test]
async fn a_token_reads_only_the_agents_that_it_sees_whole() {
    const OTHER: &str = "other-secret-0123456789";
    let other = Site::new().await.world.named("other", Puppet::default()).build().await.unwrap();
    let token = Token::new("other", OTHER).agents(["other"]);
    let site = Site::with(|agent| agent, |server| server.agent(other).token(token)).await;

    assert_eq!(answer(site.request(Method::GET, "/metrics")).await.0, StatusCode::UNAUTHORIZED);
    assert_eq!(site.get(ACME, "/metrics").await.0, StatusCode::FORBIDDEN);
    let agents = |page: String| [r#"agent="agent""#, r#"agent="other""#].map(|label| page.contains(label));
    assert_eq!(agents(page(&site, READER).await), [true, true]);
    assert_eq!(agents(page(&site, OTHER).await), [false, true]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_of_wakes_is_counted_to_the_last() {
    let agent = |_: Wake| async { Ok(Transcript::new("Fine.")) };
    let busy = Site::new().await.world.named("busy", agent).first_wake("0s").build().await.unwrap();
    let site = Site::with(|agent| agent, |server| server.agent(busy.clone())).await;
    busy.start_many((0..2_000).map(|number| number.to_string())).await.unwrap();
    let counted = ("wakes_total{agent=busy,outcome=succeeded,cause=}", 2_000.0);
    reaches(&site, &[counted, ("missed_events_total{agent=busy}", 0.0)]).await;
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn the_official_parser_reads_the_page_whatever_an_agent_is_called() {
    const NAME: &str = r#"a "quoted" \ {näme}"#;
    let agent = |_: Wake| async { Ok(Transcript::new("Fine.")) };
    let odd = Site::new().await.world.named(NAME, agent).build().await.unwrap();
    let site = Site::with(|agent| agent, |server| server.agent(odd.clone())).await;
    odd.start("e").await.unwrap();
    odd.outcome(&odd.wake("e").await.unwrap()).await.unwrap();
    until("the wake is counted", async || page(&site, READER).await.contains("cause=\"\"} 1\n")).await;

    let printed = client("metrics.py", &[&format!("{}/metrics", site.url), READER]).await;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&printed).unwrap(), json!({NAME: 1, "agent": 0}));
}
