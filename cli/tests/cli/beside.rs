//! Commands beside a real `wakeloop run`, and on what it left.

use serde_json::json;

use crate::folder::{Folder, Running, eventually};
use crate::service::POST;
use crate::stand_in::StandIn;
use crate::stocked::{API, column, file};

/// The file of a kernel that posts at each wake, and wakes only when asked.
fn poster(model: &StandIn, instructions: &str) -> String {
    let agent = format!("[agent]\ninstructions = '{instructions}'\n[reflection]\nby = 'rules'\n");
    format!("name = 'poster'\nentities = ['{API}']\n{}{agent}{POST}", model.section())
}

#[test]
fn a_running_worker_notices_a_wake_and_an_approval() {
    let model = StandIn::model(&[("post", json!({"text": "Hello."}))]);
    let folder = Folder::of(poster(&model, "Greet.") + "approval = true");
    let worker = folder.serve(&[], &[]);
    assert_eq!(folder.json(&["wake", API, "--wait"])["trigger"], "call");
    assert_eq!(folder.read("posts"), "");

    folder.ok(&["approve", folder.json(&["approvals"])[0]["id"].as_str().unwrap()]);
    assert_eq!(folder.wake_of(API, 2)["trigger"], "decision");
    worker.stop();
    assert_eq!(folder.read("posts"), "{\"text\":\"Hello.\"}\n");
    assert_eq!(column(&folder.json(&["replay", API]), "same"), json!([true, true]));
}

#[test]
fn waiting_with_no_worker_says_why_and_can_give_up() {
    let folder = Folder::of(file("watcher"));
    folder.ok(&["start", API]);
    assert!(
        folder.fails(1, &["wake", API, "--wait", "--timeout", "200ms"]).contains("did not finish in 200ms")
    );
    let waiting = Running::spawn(&mut folder.command(&["wake", API, "--wait"]));
    eventually("a hint", || waiting.stderr().contains("Is `wakeloop run` running?").then_some(()));
    folder.ok(&["run", "--once"]);
    assert!(waiting.wait().stdout.starts_with("Wake 1 succeeded"));
}

#[test]
fn a_replay_calls_nothing_and_names_the_first_difference() {
    let model = StandIn::model(&[("post", json!({"text": "Hello."}))]);
    let folder = Folder::of(poster(&model, "Greet."));
    folder.ok(&["start", API]);
    assert!(folder.fails(3, &["replay", API]).contains("no run to replay"));
    folder.ok(&["wake", API]);
    folder.ok(&["run", "--once"]);
    let calls = || (model.requests().len(), folder.read("posts").lines().count());
    assert_eq!(calls(), (2, 1));
    assert!(folder.ok(&["replay", API, "1"]).starts_with("Wake 1, run 1: the same"));
    folder.fails(3, &["replay", API, "2"]);

    let ran = folder.write("wakeloop.toml", poster(&model, "Insult.")).run(&["replay", API]);
    assert_eq!(ran.code, Some(5));
    assert!(["differs at entry", "Greet.", "Insult."].iter().all(|it| ran.stdout.contains(it)), "{ran:?}");
    assert_eq!(calls(), (2, 1));

    assert!(
        folder.write("wakeloop.toml", file("poster")).fails(2, &["replay", API]).contains("is a command")
    );
}
