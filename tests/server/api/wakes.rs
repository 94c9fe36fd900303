//! Signals, wakes and the ledger.

use serde_json::{Value, json};
use wakeloop::receipt::{Receipt, SigningKey, Trust};
use wakeloop::{Export, Limits};

use super::*;

#[tokio::test]
async fn a_signal_is_stored_once_and_its_outcome_is_awaited() {
    let (site, signals) = (site_with(&["e"]).await, format!("{E}/signals"));
    let signal = json!({"kind": "github", "id": "d-1", "payload": {"issue": 7}});
    let (status, ticket) = site.post(OWNER, &signals, signal.clone()).await;
    assert_eq!(status, 202);
    has(&ticket, json!({"wake": 1, "signal": 1, "duplicate": false}));
    has(&fine(site.post(OWNER, &signals, signal.clone()).await), json!({"signal": 1, "duplicate": true}));

    let turn = soon(site.process.turn()).await;
    assert_eq!(turn.payloads(), [json!({"issue": 7})]);
    for unfinished in ["wakes/1", "wakes/1/receipt", "outcome?wake=1&signal=1&wait=1"] {
        refused(site.get(OWNER, &format!("{E}/{unfinished}")).await, 404, "not_finished", "");
    }
    let lines = [format!("GET {E}/outcome?wake=1&signal=1"), format!("GET {E}/wakes/1?wait=60")];
    let end = async {
        assert_eq!(ok(&site, &format!("GET {E}")).await["state"], "awake");
        turn.succeed();
    };
    let (outcome, wake, ()) = tokio::join!(ok(&site, &lines[0]), ok(&site, &lines[1]), end);
    assert_eq!(outcome, wake);
    has(&wake, json!({"trigger": "signal", "signals": [1], "outcome": {"status": "succeeded"}}));
    assert_eq!(wake["detail"]["output"], "All is well.");

    let listed = &fine(site.get(OWNER, &signals).await)["items"][0];
    has(listed, signal);
    has(listed, json!({"state": "taken", "wake": 1}));
}

#[tokio::test]
async fn a_signal_can_start_an_entity_and_respect_a_stop() {
    let (site, signals) = (Site::new().await, format!("{E}/signals"));
    let signal = async |when: &str| site.post(OWNER, &signals, json!({"kind": "k", "when": when})).await;
    refused(signal("always").await, 404, "not_found", "start it first");
    refused(signal("started").await, 409, "not_started", "nothing was stored");
    fine(signal("not_stopped").await);
    fine(signal("started").await);
    ok(&site, &format!("POST {E}/stop")).await;
    refused(signal("not_stopped").await, 409, "not_started", "");
    assert_eq!(fine(signal("always").await)["signal"], 3);
}

#[tokio::test]
async fn a_parked_signal_is_listed_and_retried() {
    let site = Site::with(|it| it.limits(Limits::default().signal_failures(1)), |it| it).await;
    site.process.start_many(["e", "calm"]).await.unwrap();
    site.process.stop("calm").await.unwrap();
    fine(site.post(OWNER, &format!("{E}/signals"), json!({"kind": "poison"})).await);
    loop {
        site.process.finish(soon(site.process.turn()).await, |turn| turn.fail("it broke")).await;
        if site.process.status("e").await.unwrap().signals_parked == 1 {
            break;
        }
        site.world.clock.advance(site.process.wait().await);
    }
    assert_eq!(walk(&site, OWNER, &format!("{AGENT}/entities?troubled=true"), 1, "id").await, json!(["e"]));
    let parked = format!("{E}/signals?parked=true");
    assert_eq!(walk(&site, OWNER, &parked, 1, "kind").await, json!(["poison"]));
    assert_eq!(ok(&site, &format!("POST {E}/signals/retry")).await["count"], 1);
    assert_eq!(walk(&site, OWNER, &parked, 1, "kind").await, json!([]));
}

#[tokio::test]
async fn wakes_are_listed_newest_first_and_their_ledger_verifies() {
    let [key, stranger] = [7, 8].map(|byte| SigningKey::from_bytes([byte; 32]));
    let site = Site::with(|it| it.sign_with(key.clone()), |it| it).await;
    site.process.start("e").await.unwrap();
    for number in 1..=4 {
        assert_eq!(ok(&site, &format!("POST {E}/wake")).await["wake"], number);
        site.process.succeed(soon(site.process.turn()).await).await;
    }
    for limit in [1, 2, 3] {
        assert_eq!(walk(&site, OWNER, &format!("{E}/wakes"), limit, "number").await, json!([4, 3, 2, 1]));
    }
    assert_eq!(ok(&site, &format!("GET {E}/wakes")).await["items"][0].get("detail"), None);
    refused(site.get(OWNER, &format!("{E}/wakes/0")).await, 404, "not_found", "no wake 0");
    refused(site.get(OWNER, &format!("{E}/wakes/last")).await, 400, "invalid", "wake");

    let receipt = ok(&site, &format!("GET {E}/wakes/4/receipt")).await;
    assert_eq!(ok(&site, &format!("GET {E}/verify")).await, json!({"wakes": 4, "head": receipt}));
    let keys = format!("{E}/verify?keys={}", stranger.public_key());
    refused(site.get(OWNER, &keys).await, 409, "tampered", "wake 1 is not signed by a trusted key");
    fine(site.get(OWNER, &format!("{keys},{}", key.public_key())).await);

    let export: Export = ok(&site, &format!("GET {E}/export")).await.to_string().parse().unwrap();
    let witness: Receipt = serde_json::from_value(receipt).unwrap();
    assert_eq!(export.verify(&Trust::key(key.public_key()).witnessed(&witness)).unwrap().wakes, 4);
}

#[tokio::test]
async fn a_preview_performs_nothing_and_outlives_its_request() {
    let (site, preview) = (Site::new().await, format!("POST {E}/preview"));
    refused(send(&site, &preview, Value::Null).await, 404, "not_found", "start it first");
    ok(&site, &format!("PUT {E}")).await;
    fine(site.post(OWNER, &format!("{E}/goals"), json!({"title": "Ship", "objective": ""})).await);
    let play = async {
        let turn = site.process.turn().await;
        refused(send(&site, &preview, Value::Null).await, 409, "busy", "another wake");
        _ = turn.act_in_vain(Action::new("post", "Hello.")).await;
        turn.note("Ship", "Nearly.");
        turn.succeed();
    };
    let (wake, ()) = tokio::join!(ok(&site, &preview), play);
    assert_eq!(
        (&wake["trigger"], &wake["detail"]["goals"][0]["scratchpad"]),
        (&json!("preview"), &json!("Nearly."))
    );
    assert_eq!(site.process.list_goals("e").await.unwrap()[0].scratchpad, "");

    let turn = tokio::select! {
        wake = ok(&site, &preview) => panic!("{wake}"),
        turn = site.process.turn() => turn,
    };
    ok(&site, &format!("GET {E}")).await;
    assert_eq!(soon(site.process.succeed(turn)).await.number, 2);
}
