//! Tokens, their limits, and sessions.

use reqwest::Method;
use serde_json::{Value, json};
use wakeloop::server::{Server, Token};

use super::stream::Stream;
use super::*;
use crate::site::{ACME, READER};

const SECRET: &str = "another-secret-0123456789";

async fn site_knowing(token: Token) -> Site {
    Site::with(|it| it, |it| it.token(token)).await
}

#[tokio::test]
async fn a_limited_token_pages_through_its_own_entities_alone() {
    let site =
        site_knowing(Token::new("some", SECRET).entities(["d*", "b/*", "c", "b/2", "missing", "x/*"])).await;
    let all = ["a", "b", "b/", "b/1", "b/2", "b/3", "b0", "c", "c1", "d", "d1", "e"];
    site.process.start_many(all).await.unwrap();
    for limit in 1..=8 {
        let ids = walk(&site, SECRET, &format!("{AGENT}/entities"), limit, "id").await;
        assert_eq!(ids, json!(["b/", "b/1", "b/2", "b/3", "c", "d", "d1"]), "{limit} at a time");
    }
    for (prefix, ids) in [("b/1", json!(["b/1"])), ("c", json!(["c"])), ("c1", json!([])), ("a", json!([]))] {
        assert_eq!(walk(&site, SECRET, &format!("{AGENT}/entities?prefix={prefix}"), 1, "id").await, ids);
    }
}

#[tokio::test]
async fn a_limited_token_sees_decides_and_starts_only_its_own() {
    let site = Site::new().await;
    let [ours, ..] = needs_a_person(&site, "acme/api").await;
    for entity in ["a", "acme/web", "e"] {
        needs_a_person(&site, entity).await;
    }
    for listing in ["approvals", "questions", "unknown-actions"] {
        let entities = walk(&site, ACME, &format!("{AGENT}/{listing}"), 1, "entity").await;
        assert_eq!(entities, json!(["acme/api", "acme/web"]));
    }
    assert_eq!(
        fine(site.post(ACME, &format!("{ours}/approve?by=on-call"), json!({})).await)["decided_by"],
        "acme, for on-call"
    );

    let starts = json!({"entities": [{"id": "acme/new"}, {"id": "theirs"}]});
    refused(site.post(ACME, &format!("{AGENT}/entities"), starts).await, 403, "forbidden", "theirs");
    assert_eq!(site.process.entities(None, 9).await.unwrap().len(), 4);
    fine(send_as(&site, ACME, &format!("PUT {AGENT}/entities/acme%2Fnew"), Value::Null).await);
}

#[tokio::test]
async fn a_token_for_other_agents_finds_none() {
    let site = site_knowing(Token::new("other", SECRET).agents(["other"])).await;
    site.process.start("e").await.unwrap();
    assert_eq!(walk(&site, SECRET, "/v1/agents", 9, "name").await, json!([]));
    for path in [AGENT, E, "/v1/events?agent=agent"] {
        refused(site.get(SECRET, path).await, 404, "not_found", "no such agent");
    }
    let mut stream = Stream::open(&site, SECRET, "/v1/events").await;
    site.process.start("f").await.unwrap();
    site.process.shutdown().await;
    assert_eq!(stream.event().await, None);
}

#[tokio::test]
async fn a_session_reads_freely_and_changes_only_from_our_own_pages() {
    let (site, pause) = (site_with(&["e"]).await, format!("{E}/pause"));
    let log_in = async |token| {
        let response = site.request(Method::POST, "/session").bearer_auth(token).send().await.unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(
            cookie.contains("HttpOnly") && cookie.contains("SameSite") && !cookie.contains(token),
            "{cookie}"
        );
        cookie.split(';').next().unwrap().to_owned()
    };
    let with = |cookie: &str, method, path: &str| site.request(method, path).header("cookie", cookie);
    let change = |cookie: &str| with(cookie, Method::POST, &pause).header("x-wakeloop", "1");
    let cookie = log_in(OWNER).await;
    fine(answer(with(&cookie, Method::GET, E)).await);

    refused(answer(with(&cookie, Method::POST, &pause)).await, 403, "forbidden", "own pages");
    for whence in ["cross-site", "same-site"] {
        refused(
            answer(change(&cookie).header("sec-fetch-site", whence)).await,
            403,
            "forbidden",
            "own pages",
        );
    }
    refused(answer(change(&log_in(READER).await)).await, 403, "forbidden", "operator");
    refused(answer(change(&cookie.replace('=', "=1"))).await, 401, "unauthorized", "token");
    let renewal = with(&cookie, Method::POST, "/session").header("x-wakeloop", "1");
    refused(answer(renewal).await, 401, "unauthorized", "bearer");
    assert!(!site.process.status("e").await.unwrap().paused);

    assert_eq!(fine(answer(change(&cookie).header("sec-fetch-site", "same-origin")).await)["paused"], true);
}

#[tokio::test]
async fn a_token_over_its_rate_holds_up_no_other() {
    let site = site_knowing(Token::new("slow", SECRET).rate(1)).await;
    let ask = async || site.request(Method::GET, AGENT).bearer_auth(SECRET).send().await.unwrap();
    assert_eq!(ask().await.status(), 200);
    let refusal = soon(async {
        loop {
            if let Some(refusal) = Some(ask().await).filter(|response| response.status() != 200) {
                return refusal;
            }
        }
    });
    let refusal = refusal.await;
    assert_eq!(refusal.headers()["retry-after"], "1");
    refused((refusal.status(), refusal.json().await.unwrap()), 429, "rate_limited", "rate");
    fine(site.get(OWNER, AGENT).await);
}

#[tokio::test]
async fn weak_and_duplicate_tokens_are_refused_without_being_shown() {
    let server = |tokens: &[Token]| tokens.iter().cloned().fold(Server::new(), Server::token);
    for (tokens, words) in [
        (vec![Token::new("a", "hunter2")], "could be guessed"),
        (vec![Token::new("a", " \n")], "is empty"),
        (vec![Token::new("a", SECRET).rate(0)], "rate of zero"),
        (
            vec![Token::new("a", SECRET), Token::new("b", format!("{SECRET}\r\n"))],
            "\"a\" and \"b\" are the same",
        ),
    ] {
        let error = server(&tokens).router().unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains(SECRET) && !error.contains("hunter2"), "{error}");
    }
    assert!(server(&[Token::new("a", "hunter2")]).bind("127.0.0.1:0").await.is_ok());
}
