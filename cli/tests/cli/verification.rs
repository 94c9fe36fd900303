//! `[agent.verification]`, and `debrief`.

use serde_json::json;

use crate::configuration::complaint;
use crate::folder::Folder;
use crate::service::{ANY_PORT, EAGER, send};
use crate::stand_in::StandIn;

const MODEL: &str =
    "name = 'a'\nmodel = { provider = 'ollama', name = 'm', base_url = 'http://127.0.0.1:0' }\n";

#[test]
fn a_wakes_answer_is_checked_by_its_own_judge_and_replays_without_the_judges_key() {
    let message = json!({"content": json!({"passage": 1, "verdict": "false"}).to_string()});
    let judge =
        StandIn::new(move |_| Some(json!({"choices": [{"message": message, "finish_reason": "stop"}]})));
    let model = StandIn::model(&[]);
    let folder = Folder::of(format!(
        "{EAGER}{}{ANY_PORT}token_env = 'TOKEN'\n[agent]\ndebrief = true\n[agent.verification]\nentropy.samples = 2\n\
         model = {{ provider = 'openai', name = 'judge', base_url = '{}', api_key_env = 'KEY' }}",
        model.section(),
        judge.url
    ));
    let mut service = folder.serve(&[], &[("TOKEN", "secret"), ("KEY", "k")]);
    folder.wake_of("e", 1);
    let (_, runs) = send(service.get("/v1/agents/a/entities/e/wakes/1/runs").bearer_auth("secret"));
    let run = &runs["items"][0];
    assert_eq!(run["claims"][0]["support"], "contradicted", "{run}");
    assert_eq!(run["spread"], json!({"entropy": 0.0, "meanings": [vec!["That is all."; 3]]}));
    assert_eq!(run["debrief"]["text"], "That is all.");
    folder.ok(&["replay", "e"]);
    assert_eq!(judge.requests().len(), 2);
}

#[test]
fn a_mistake_in_verification_is_reported_with_its_line() {
    for (keys, cause) in [
        ("!refuse = 'all'", "`contradicted`"),
        ("!max_claims = 0", "from 1 to 200"),
        ("claims = false\n!refuse = 'Unsupported'", "no effect"),
        ("!classifier = { folder = 'absent' }", "there is no folder"),
        ("!model = { provider = 'openai', name = 'j', api_key_env = 'UNSET' }", "UNSET is not set"),
        ("[agent.verification.entropy]\nsamples = 2\n!refuse_above = 40", "from 0 to 1"),
    ] {
        let said = complaint(&format!("{MODEL}[agent.verification]\n{keys}"));
        assert!(said.contains(cause), "{said}");
    }
    assert!(complaint("name = 'a'\n[agent]\ncommand = ['true']\n!debrief = true").contains("built-in agent"));
}
