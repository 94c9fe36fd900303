//! Agents, entities and their profiles.

use serde_json::{Value, json};
use wakeloop::store::Database;
use wakeloop::testing::suite::Link;
use wakeloop::{Budget, Calendar, Limits, Profile, Trigger};

use super::*;

#[tokio::test]
async fn an_entity_is_started_paused_stopped_and_forgotten() {
    let site = Site::new().await;
    let path = format!("{AGENT}/entities/{}", encoded("acme/ä?#%2F"));
    refused(site.get(OWNER, &path).await, 404, "not_found", "acme/ä?#%2F");
    refused(send(&site, &format!("PATCH {path}"), json!({})).await, 404, "not_found", "start it first");
    let started = ok(&site, &format!("PUT {path}")).await;
    has(&started, json!({"id": "acme/ä?#%2F", "state": "asleep"}));
    site.world.clock.advance("1m");
    assert_eq!(ok(&site, &format!("PUT {path}")).await["next_wake"], started["next_wake"]);

    for (verb, state) in [("pause", "paused"), ("unpause", "asleep"), ("stop", "stopped")] {
        assert_eq!(ok(&site, &format!("POST {path}/{verb}")).await["state"], state);
    }
    assert_eq!(send(&site, &format!("DELETE {path}"), Value::Null).await.0, 204);
    assert_eq!(send(&site, &format!("DELETE {path}"), Value::Null).await.0, 404);
    assert_eq!(site.process.entities(None, 9).await.unwrap(), []);
}

#[tokio::test]
async fn a_profile_sets_what_the_handles_does_and_null_puts_it_back() {
    let site = site_with(&["plain"]).await;
    let limits = Limits::default().actions_per_wake(1).actions_per_goal(2).attempts(3).signal_burst(4);
    let calendar = Calendar::default().appointment("stand-up", "0 9 * * 1-5").quiet("22:00", "7am");
    let profile = Profile::new("by hand")
        .data(json!({"email": "ops@example.com"}))
        .cadence("1h", "7d")
        .limits(limits.signal_failures(5).inbox(6).timeout("7m").lease("8s").signal_refill("500ms"))
        .budgets([Budget::daily().wakes(9), Budget::monthly().tokens(10)])
        .time_zone("Asia/Tokyo")
        .calendar(calendar.quiet_broken_by([Trigger::Signal]).spread("11m"))
        .dry_run(true);
    site.process.start(profile).await.unwrap();
    let profile = json!({
        "data": {"email": "ops@example.com"},
        "cadence": {"min": 3600, "max": "7d"},
        "limits": {
            "actions_per_wake": 1, "actions_per_goal": 2, "attempts": 3, "signal_burst": 4, "signal_failures": 5,
            "inbox": 6, "timeout": "7m", "lease": 8, "signal_refill": 0.5,
        },
        "budgets": [{"period": "day", "wakes": 9}, {"period": "month", "tokens": 10}],
        "time_zone": "Asia/Tokyo",
        "calendar": {
            "appointments": [{"name": "stand-up", "cron": "0 9 * * 1-5"}],
            "quiet": [{"from": "22:00", "until": "7am"}],
            "quiet_broken_by": ["signal"],
            "spread": "11m",
        },
        "dry_run": true,
    });
    let settings = async |entity| {
        let stored = json!(site.process.export(entity).await.unwrap().entity);
        ["data", "cadence", "limits", "budgets", "calendar", "dry_run", "time_zone"]
            .map(|it| stored[it].clone())
    };

    let shown = fine(send(&site, &format!("PUT {E}"), profile.clone()).await);
    assert!(!shown.to_string().contains("ops@"), "{shown}");
    assert_eq!(ok(&site, &format!("GET {E}/data")).await, profile["data"]);
    ok(&site, &format!("PATCH {E}")).await;
    assert_eq!(settings("e").await, settings("by hand").await);

    let back = json!({"data": null, "cadence": null, "limits": null, "budgets": null, "calendar": null, "dry_run": false});
    fine(send(&site, &format!("PATCH {E}"), back).await);
    assert_eq!(settings("e").await[..6], settings("plain").await[..6]);
}

#[tokio::test]
async fn a_mistake_in_a_profile_is_named_and_starts_nothing() {
    let site = Site::new().await;
    for (profile, words) in [
        (json!({"cadance": {}}), "unknown field `cadance`"),
        (json!({"cadence": {"min": "15M", "max": "1d"}}), "cadence.min: \"15M\" is not a duration"),
        (json!({"cadence": {"min": 1, "max": 1e300}}), "cadence.max: a duration must be ten years at most"),
        (json!({"cadence": {"min": -1, "max": 1}}), "cadence.min"),
        (json!({"cadence": {"min": "2h", "max": "1h"}}), "longer than its max"),
        (json!({"limits": {"inbox": 1e20}}), "limits.inbox"),
        (json!({"limits": {"signal_burst": 0}}), "signal_burst must be at least 1"),
        (json!({"budgets": [{"period": "week"}]}), "budgets[0].period"),
        (json!({"budgets": [{"period": "day", "money": 1}]}), "needs prices"),
        (json!({"time_zone": "Mars/\0"}), "not a time zone"),
        (json!({"calendar": {"appointments": [{"name": "a", "cron": "daily"}]}}), "not a cron expression"),
    ] {
        refused(send(&site, &format!("PUT {E}"), profile).await, 400, "invalid", words);
    }
    assert_eq!(site.process.entities(None, 9).await.unwrap(), []);
}

#[tokio::test]
async fn the_most_extreme_profiles_still_wake() {
    for span in ["10years", "1ns"] {
        let site = Site::new().await;
        let profile = json!({
            "cadence": {"min": span, "max": span},
            "limits": {"signal_burst": u32::MAX, "attempts": u32::MAX, "signal_refill": span, "lease": "10years"},
            "budgets": [{"period": "month", "wakes": u64::MAX, "tokens": u64::MAX}],
            "calendar": {"appointments": [{"name": "leap", "cron": "0 0 29 2 *"}], "spread": span},
        });
        fine(send(&site, &format!("PUT {E}"), profile).await);
        ok(&site, &format!("GET {E}/upcoming?limit=1000")).await;
        ok(&site, &format!("POST {E}/wake")).await;
        assert_eq!(site.process.succeed(soon(site.process.turn()).await).await.number, 1);
    }
}

#[tokio::test]
async fn many_start_together_or_not_at_all_and_are_listed_in_pages() {
    let (site, all) = (Site::new().await, format!("{AGENT}/entities"));
    let starts = json!({"entities": [{"id": "a"}, {"id": " b"}]});
    refused(site.post(OWNER, &all, starts).await, 400, "invalid", "entities[1]");
    let starts = json!({"entities": vec![json!({"id": "a"}); 10_001]});
    refused(site.post(OWNER, &all, starts).await, 400, "invalid", "10,000");
    assert_eq!(fine(site.get(OWNER, &all).await), json!({"items": [], "next": null}));

    let ids = Vec::from_iter((0..60).map(|n| format!("e{n:02}")));
    let starts = Vec::from_iter(ids.iter().map(|id| json!({"id": id, "profile": {"dry_run": true}})));
    assert_eq!(site.post(OWNER, &all, json!({"entities": starts})).await.0, 204);
    let first = fine(site.get(OWNER, &all).await);
    assert_eq!((first["items"].as_array().unwrap().len(), &first["items"][0]["dry_run"]), (50, &json!(true)));
    for limit in [7, 30, 1_000] {
        assert_eq!(walk(&site, OWNER, &all, limit, "id").await, json!(ids));
    }
    assert_eq!(walk(&site, OWNER, &format!("{all}?prefix=e3"), 4, "id").await, json!(ids[30..40]));
}

#[tokio::test]
async fn each_agent_is_paused_and_counted_by_itself() {
    let other =
        wakeloop::proactive("other", wakeloop::testing::suite::Puppet::default()).quiet().control_only();
    let other = other.store(Database::memory().await.unwrap()).first_wake("0s").build().await.unwrap();
    let site = Site::with(|it| it.agent_budget(Budget::daily().wakes(9)), |it| it.agent(other.clone())).await;
    assert_eq!(walk(&site, OWNER, "/v1/agents", 1, "name").await, json!(["agent", "other"]));
    refused(site.get(OWNER, "/v1/agents/third").await, 404, "not_found", "no such agent");

    has(&ok(&site, "POST /v1/agents/other/pause").await, json!({"kind": "proactive", "paused": true}));
    assert_eq!(walk(&site, OWNER, "/v1/agents", 9, "paused").await, json!([false, true]));
    assert_eq!(ok(&site, "POST /v1/agents/other/unpause").await["paused"], false);

    other.start("late").await.unwrap();
    assert_eq!(ok(&site, "GET /v1/agents/other/overdue?grace=0").await["count"], 1);
    assert_eq!(ok(&site, "GET /v1/agents/other/overdue?grace=3600").await["count"], 0);

    needs_a_person(&site, "e").await;
    for path in [AGENT, E] {
        assert_eq!(ok(&site, &format!("GET {path}/budget")).await["day"]["wakes"], 1);
    }
}

#[tokio::test]
async fn an_outage_of_the_store_is_a_503() {
    let site = site_with(&["e"]).await;
    site.process.set_link(Link::Down);
    refused(site.get(OWNER, E).await, 503, "unavailable", "the link is down");
}
