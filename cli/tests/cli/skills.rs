//! `[agent.skills]`, and `skills`.

use serde_json::{Value, json};

use crate::folder::Folder;
use crate::service::{ANY_PORT, EAGER, send};
use crate::stand_in::StandIn;

const FILE: &str = "skills/deploy/SKILL.md";
const DEPLOY: &str =
    "---\nname: deploy\ndescription: Ships a release.\n---\nDrain the node.\nWait 45 seconds.\n";

fn refining_model() -> StandIn {
    let proposal = json!({"skill": "deploy", "old": "45", "new": "90", "reason": "It was too short."});
    StandIn::model(&[("use_skill", json!({"name": "deploy"})), ("refine_skill", proposal)])
}

fn folder(model: &StandIn, rest: &str) -> Folder {
    let folder =
        Folder::of(format!("{EAGER}{}[agent.skills]\nfolders = ['skills']\n{rest}", model.section()));
    folder.write(FILE, DEPLOY);
    folder
}

fn in_effect(folder: &Folder) -> Value {
    folder.json(&["skills"])[0]["version"].clone()
}

#[test]
fn a_refinement_is_approved_compared_and_rolled_back() {
    let model = refining_model();
    let folder = folder(&model, "");
    assert!(in_effect(&folder) == 1 && !folder.path("wakeloop.db").exists());
    folder.ok(&["run", "--once"]);
    assert!(model.requests()[1].body["messages"][0]["content"].as_str().unwrap().contains("Wait 45"));
    assert_eq!(in_effect(&folder), 1);

    folder.ok(&["approve", folder.json(&["approvals"])[0]["id"].as_str().unwrap()]);
    folder.ok(&["run", "--once"]);
    assert!(folder.ok(&["skills"]).contains("deploy  version 2, refined by the model"));
    assert_eq!(folder.json(&["skills", "versions", "deploy"])[1]["reason"], "It was too short.");
    assert!(folder.ok(&["skills", "diff", "deploy"]).ends_with("-Wait 45 seconds.\n+Wait 90 seconds.\n"));
    folder.ok(&["replay", "e"]);

    assert_eq!(folder.json(&["skills", "roll-back", "deploy", "1"])["version"], 1);
    assert_eq!(folder.ok(&["skills", "show", "deploy"]), "Drain the node.\nWait 45 seconds.\n");
    assert!(folder.fails(3, &["skills", "show", "absent"]).contains("no skill"));
    assert!(folder.fails(2, &["skills", "forget", "deploy"]).contains("--yes"));
    folder.ok(&["skills", "forget", "deploy", "--yes"]);
    assert!(folder.fails(3, &["skills", "roll-back", "deploy", "2"]).contains("no version 2"));
    assert_eq!(folder.read(FILE), DEPLOY);
}

#[test]
fn the_api_lists_compares_and_rolls_back() {
    let model = refining_model();
    let folder = folder(&model, &format!("refine = 'at_once'\n{ANY_PORT}token_env = 'TOKEN'\n"));
    let mut service = folder.serve(&[], &[("TOKEN", "secret")]);
    folder.wake_of("e", 1);
    let mut get = |path: &str| send(service.get(&format!("/v1/agents/a/skills{path}")).bearer_auth("secret"));
    assert_eq!(get("").1["items"][0]["version"], 2);
    assert_eq!(get("/deploy/versions").1["items"][1]["entity"], "e");
    assert!(get("/deploy/diff?from=2&to=1").1["diff"].as_str().unwrap().contains("+Wait 45"));
    assert_eq!([get("/absent/versions").0, get("/deploy/diff?to=9").0], [404; 2]);

    let back = service.post("/v1/agents/a/skills/deploy/versions/1/roll-back");
    assert_eq!((send(back.bearer_auth("secret")).0, in_effect(&folder)), (200, json!(1)));
}

#[test]
fn check_reports_each_skill_and_run_refuses_a_bad_one() {
    let model = StandIn::model(&[]);
    let folder = folder(&model, "");
    folder
        .write("skills/bad/SKILL.md", "No front matter.")
        .write("skills/worse/SKILL.md", "---\nname: worse\n---");
    folder.write(FILE, DEPLOY.replace("name:", "version: 2\nname:") + "\u{1b}[2J");
    let checked = folder.run(&["check"]);
    assert_eq!(checked.code, Some(2));
    for part in
        ["bad/SKILL.md: it must begin", "worse/SKILL.md: its front matter needs", "\"version\" is ignored"]
    {
        assert_eq!(checked.stdout.matches(part).count(), 1, "{part}: {}", checked.stdout);
    }
    let said = folder.fails(2, &["run"]);
    assert!(said.contains("bad/SKILL.md") && said.contains("| folders = "), "{said}");
    assert!(folder.run(&["skills"]).stderr.contains("Left out: "));
    assert!(folder.ok(&["skills", "show", "deploy"]).ends_with("\\u001b[2J\n"));
}
