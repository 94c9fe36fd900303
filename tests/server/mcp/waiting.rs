//! Calls that meet a wake, each other, a client that leaves, a shutdown or a crash.

use std::time::Duration;

use futures_util::future::{join_all, select_all};
use serde_json::json;
use tokio::task::JoinHandle;
use wakeloop::action::Status;
use wakeloop::testing::suite::Link;
use wakeloop::{Builder, Limits};

use super::{Client, Outside, a_moment, bare_call, elsewhere, started};
use crate::site::{OPERATOR, Site};

/// A call whose connection is closed when its task is aborted.
fn begin_post(site: &Site) -> JoinHandle<reqwest::Result<reqwest::Response>> {
    tokio::spawn(bare_call(site, "/mcp", "post", json!({"text": "hi"})).bearer_auth(OPERATOR).send())
}

async fn hang_up<T>(call: JoinHandle<T>) {
    call.abort();
    _ = call.await;
    a_moment().await;
}

#[tokio::test]
async fn of_fifty_parallel_calls_exactly_the_cap_run() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let client = Client::of(&site, OPERATOR).await;
    let results = join_all((0..50).map(|number| client.call("post", json!({"text": number})))).await;
    let errors = Vec::from_iter(results.into_iter().filter_map(|result| result.unwrap().err()));
    assert_eq!((outside.seen().len(), errors.len()), (10, 40));
    assert!(errors.iter().all(|error| error.contains("has used all 10")), "{errors:?}");
}

#[tokio::test]
async fn a_call_waits_for_the_wake_that_is_underway_and_holds_up_no_other_entity() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let (turn, client) = (site.process.next_turn().await, Client::of(&site, OPERATOR).await);
    site.process.start("f").await.unwrap();
    let meanwhile = async {
        a_moment().await;
        client.ok("post", json!({"entity": "f", "text": "first"})).await;
        site.process.succeed(turn).await;
    };
    tokio::join!(client.ok("post", json!({"entity": "e", "text": "second"})), meanwhile);
    assert_eq!(outside.seen(), [json!({"text": "first"}), json!({"text": "second"})]);
}

#[tokio::test]
async fn a_call_that_has_waited_long_enough_says_that_nothing_happened() {
    let (outside, limits) = (Outside::new(), Limits::default().lease("10d").timeout("10d"));
    let site = started(|agent| agent.limits(limits).tool(&outside.tool("post"))).await;
    let (_turn, client) = (site.process.next_turn().await, Client::of(&site, OPERATOR).await);
    let time_passes = async {
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            site.world.clock.advance("5s");
        }
    };
    tokio::select! {
        _ = client.refused("post", json!({}), "in the middle of another wake. Nothing happened") => {}
        () = time_passes => {}
    }
    assert!(outside.seen().is_empty());
}

#[tokio::test]
async fn a_token_cannot_pile_up_waiting_calls() {
    let site = started(|agent| agent.tool(&Outside::new().tool("post"))).await;
    let _turn = site.process.next_turn().await;
    let (first_answer, ..) = select_all((0..101).map(|_| begin_post(&site))).await;
    assert!(first_answer.unwrap().unwrap().text().await.unwrap().contains("this token has 100"));
}

#[tokio::test]
async fn a_client_that_leaves_in_the_middle_of_an_effect_does_not_make_it_unknown() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    outside.open.send_replace(false);
    let call = begin_post(&site);
    outside.first_effect().await;
    hang_up(call).await;
    outside.open.send_replace(true);

    Client::of(&site, OPERATOR).await.refused("post", json!({"text": "hi"}), "this was done").await;
    assert_eq!(outside.seen().len(), 1);
}

#[tokio::test]
async fn a_client_that_leaves_while_it_waits_has_no_effect() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let (turn, call) = (site.process.next_turn().await, begin_post(&site));
    a_moment().await;
    hang_up(call).await;
    site.process.succeed(turn).await;

    Client::of(&site, OPERATOR).await.ok("post", json!({"text": "next"})).await;
    assert_eq!(outside.seen(), [json!({"text": "next"})]);
}

#[tokio::test]
async fn a_shutdown_lets_an_effect_finish_and_takes_no_new_call() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    outside.open.send_replace(false);
    let _call = begin_post(&site);
    outside.first_effect().await;
    let shut_down = async {
        site.process.shutdown().await;
        site.process.actions("e", 1).await.unwrap().remove(0).status
    };
    let (status, _) = tokio::join!(shut_down, async { (a_moment().await, outside.open.send_replace(true)) });
    assert!(matches!(status, Status::Done(_)), "{status:?}");
    Client::of(&site, OPERATOR).await.refused("post", json!({}), "shut down. Nothing happened").await;
}

#[tokio::test]
async fn after_a_crash_in_an_effect_it_is_not_repeated_and_still_counts() {
    let outside = Outside::new();
    let set_up =
        |agent: Builder| agent.limits(Limits::default().actions_per_wake(1)).tool(&outside.tool("post"));
    let site = started(set_up).await;
    outside.open.send_replace(false);
    let _call = begin_post(&site);
    outside.first_effect().await;
    site.process.set_link(Link::Frozen);
    site.world.clock.advance("45s");

    let client = elsewhere(&site, set_up).await;
    client.refused("post", json!({"text": "hi"}), "may have happened").await;
    client.refused("post", json!({"text": "other"}), "has used all 1").await;
    assert_eq!(outside.seen().len(), 1);
}
