//! Goals and follow-ups.

use serde_json::json;

use crate::stocked::{API, Stocked, column};

#[test]
fn a_goal_is_added_edited_and_completed() {
    let store = Stocked::new();
    let add = ["goals", "add", API, "Ship 2.0", "Chase what blocks it.", "--priority", "high", "--pinned"];
    assert_eq!(store.json(&add), store.json(&add));
    assert!(store.fails(4, &["goals", "add", API, "Ship 2.0", "Something else."]).contains("goals edit"));
    store.fails(3, &["goals", "add", "acme/typo", "Ship 2.0", "Chase."]);

    store.fails(2, &["goals", "edit", API, "Ship 2.0"]);
    store.ok(&["goals", "edit", API, "Ship 2.0", "--scratchpad", "- one\n- two", "--pinned", "false"]);
    let shown = store.ok(&["goals", API]);
    assert!(
        shown.contains("active, high priority\n") && shown.contains("scratchpad - one\n             - two"),
        "{shown}"
    );

    assert_eq!(
        store.json(&["goals", "--agent", "watcher", "complete", API, "Ship 2.0"])["status"],
        "completed"
    );
    store.fails(3, &["goals", "complete", API, "Ship 3.0"]);
}

#[test]
fn with_no_entity_the_goals_of_all_are_listed() {
    let store = Stocked::new();
    store.ok(&["start", "add"]);
    store.ok(&["goals", "add", "add", "Count", "Up."]);
    store.ok(&["goals", "add", API, "Watch", "Closely.", "--key", "w", "--wake"]);
    let goals = store.json(&["goals"]);
    assert_eq!(
        (column(&goals, "entity"), column(&goals, "key")),
        (json!([API, "add"]), json!(["w", "Count"]))
    );
    assert!(store.ok(&["goals", "--", "add"]).starts_with("Count\n"));
    let wake = store.runtime.block_on(store.handle.finished(API, 1)).unwrap();
    assert_eq!(wake.trigger, wakeloop::Trigger::Call);
}

#[test]
fn a_follow_up_takes_a_wait_or_a_time_with_its_offset() {
    let store = Stocked::new();
    let add = |due| ["follow-ups", "add", API, "Ask about the release.", "--due", due];
    assert_eq!(store.json(&add("2090-01-31T09:00:00+01:00"))["due"], "2090-01-31T08:00:00Z");
    store.ok(&add("3d 12h 30m"));
    assert!(store.fails(2, &add("2090-01-31 09:00")).contains("offset"));
    assert!(store.ok(&["follow-ups", API]).contains("in 3d 12h"));
    assert_eq!(column(&store.json(&["follow-ups"]), "number"), json!([2, 1]));

    store.ok(&["follow-ups", "close", API, "2"]);
    store.fails(3, &["follow-ups", "close", API, "2"]);
    assert_eq!(column(&store.json(&["follow-ups", API]), "number"), json!([1]));
}
