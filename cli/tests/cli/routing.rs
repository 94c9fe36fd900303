//! `[agent.router]` and `[agent.cache]`.

use serde_json::{Value, json};

use crate::configuration::complaint;
use crate::folder::{Folder, eventually};
use crate::service::{ANY_PORT, EAGER, Service, send};
use crate::stand_in::StandIn;

const RUNS: &str = "/v1/agents/a/runs";

fn choice(name: &str, server: &StandIn) -> String {
    let model = format!("provider = 'openai', name = '{name}', base_url = '{}/v1'", server.url);
    format!("[[agent.router.models]]\nmodel = {{ {model} }}\n")
}

fn price(name: &str, of: u32) -> String {
    format!("[[prices]]\nmodel = '{name}'\ninput = {of}\noutput = {of}\n")
}

#[test]
fn a_wake_goes_to_the_cheapest_model_that_is_up() {
    let down = StandIn::new(|_| Some(json!({"error": {"code": 429, "message": "later"}})));
    let (own, spare, small) = (StandIn::model(&[]), StandIn::model(&[]), StandIn::model(&[]));
    let models =
        [choice("spare", &spare), choice("down", &down), choice("small", &small), "window = 512\n".into()];
    let prices = [price("scripted", 9), price("spare", 3), price("down", 2), price("small", 1)];
    let agent =
        format!("[reflection]\nby = 'rules'\n[agent]\ninstructions = '{}'\n", "Keep watch. ".repeat(200));
    let folder = Folder::of(format!("{EAGER}{}{agent}{}{}", own.section(), models.concat(), prices.concat()));
    folder.ok(&["run", "--once"]);
    assert_eq!([&small, &down, &spare, &own].map(|it| it.requests().len()), [0, 1, 1, 0]);
    folder.ok(&["replay", "e"]);

    let findings: Value = serde_json::from_str(&folder.run(&["check", "--json"]).stdout).unwrap();
    let failed = findings.as_array().unwrap().iter().filter(|it| it["ok"] == false);
    assert_eq!(Vec::from_iter(failed.map(|it| &it["part"])), ["router's model down"]);
}

fn ask(service: &mut Service, task: &str, about: &str) {
    let (_, run) = send(service.post(RUNS).bearer_auth("token").json(&json!({"task": task, "about": about})));
    let path = format!("{RUNS}/{}", run["id"].as_str().unwrap());
    let ended =
        || Some(send(service.get(&path).bearer_auth("token")).1).filter(|run| run["state"] == "ended");
    assert_eq!(eventually("the run's end", ended)["answer"], "That is all.");
}

#[test]
fn a_cached_answer_outlives_a_restart_but_not_a_change_of_the_models_settings() {
    let (model, folder) = (StandIn::model(&[]), Folder::new());
    let rest = format!("[agent.cache]\nttl = '1h'\n{ANY_PORT}token_env = 'T'\nruns = true");
    for (setting, about, calls) in
        [("", "e", 1), ("", "e", 1), ("", "f", 2), ("extra_body.seed = 1\n", "e", 3)]
    {
        folder.write("wakeloop.toml", format!("name = 'a'\n{}{setting}{rest}", model.section()));
        let mut service = folder.serve(&[], &[("T", "token")]);
        ask(&mut service, "Name a colour.", about);
        service.stop();
        assert_eq!(model.requests().len(), calls);
    }
}

#[test]
fn a_semantic_cache_uses_the_files_embedder() {
    let vectors = StandIn::new(|_| Some(json!({"data": [{"index": 0, "embedding": [1.0, 0.0]}]})));
    let embedder = format!("[embedder]\nprovider = 'openai'\nname = 'e'\nbase_url = '{}/v1'\n", vectors.url);
    let rest = format!("{embedder}[agent.cache]\nsemantic = true\n{ANY_PORT}token_env = 'T'\nruns = true");
    let model = StandIn::model(&[]);
    let folder = Folder::of(format!("name = 'a'\n{}{rest}", model.section()));
    let mut service = folder.serve(&[], &[("T", "token")]);
    for task in ["Name a colour.", "Please name a colour."] {
        ask(&mut service, task, "e");
    }
    assert_eq!((model.requests().len(), vectors.requests().len()), (1, 2));
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    let other = "[[agent.router.models]]\nmodel = { provider = 'ollama', name = 'other' }\n";
    let served = format!("{ANY_PORT}runs = true\n[agent.cache]\n");
    let budget = format!("{}[[budgets]]\nper = 'day'\n!money = 5", price("m", 1));
    let cases = [
        (format!("{other}!window = 9"), "512 tokens or more"),
        (format!("{other}!up_to = 'eazy'"), "did you mean `easy`?"),
        (format!("![agent.router]\n{other}up_to = 'easy'"), "judge"),
        ("![agent.router]\nmodels = []".into(), "from 1 to 7"),
        (format!("{other}{budget}"), "[[prices]] for the model \"other\""),
        ("![agent.cache]".into(), "`runs = true`"),
        (format!("{served}!capacity = 0"), "from 1 to 2,000"),
        (format!("{served}!threshold = 0.8"), "`semantic = true`"),
        (format!("{served}!semantic = true"), "[embedder]"),
        ("[agent]\ncommand = ['true']\n!cache = {}".into(), "for the built-in agent"),
    ];
    for (rest, why) in cases {
        let said = complaint(&format!("name = 'a'\n[model]\nprovider = 'ollama'\nname = 'm'\n{rest}"));
        assert!(said.contains(why), "{said}");
    }
}
