//! `[agent.memory]` and `memories`.

use serde_json::{Value, json};

use crate::folder::Folder;
use crate::stand_in::StandIn;
use crate::stocked::{API, Stocked, column};

fn file(model: &StandIn, keys: &str) -> String {
    format!("name = 'a'\n{}[reflection]\nby = 'rules'\n[agent.memory]\n{keys}\n", model.section())
}

#[test]
fn memories_are_added_listed_found_and_deleted() {
    let store = Stocked::new();
    let add = ["memories", "add", API, "Releases go out on Tuesdays."];
    assert_eq!(store.json(&add)["number"], store.json(&add)["number"]);
    let said = store.ok(&["memories", "add", API, "To release, \u{1b}[2Jtag first.", "--kind", "Procedural"]);
    assert!(said.starts_with("Added memory 2"), "{said}");
    assert_eq!(column(&store.json(&["memories", API]), "kind"), json!(["procedural", "semantic"]));
    assert_eq!(column(&store.json(&["memories", API, "--kind", "semantic"]), "number"), json!([1]));
    assert!(store.ok(&["memories", API]).contains("\\u001b[2Jtag first."));

    let search = ["memories", "search", API, "tuesday release"];
    assert_eq!(column(&store.json(&search), "number"), json!([1, 2]));
    store.ok(&["memories", "delete", API, "1"]);
    assert_eq!(column(&store.json(&search), "number"), json!([2]));
    assert!(store.fails(3, &["memories", "delete", API, "1"]).contains("no memory 1"));
    store.fails(3, &["memories", "add", "acme/typo", "Lost."]);
    assert!(store.fails(2, &["memories", "embed", API]).contains("[embedder]"));
}

#[test]
fn a_wake_remembers_and_a_later_process_recalls_it_by_meaning() {
    let model = StandIn::model(&[("remember", json!({"text": "The doctor is Swiss."}))]);
    let embedder = StandIn::new(|request| {
        let vector = |text: &Value| {
            let is_medical = ["doctor", "physician"].iter().any(|word| text.as_str().unwrap().contains(word));
            if is_medical { [1, 0] } else { [0, 1] }
        };
        let inputs = request.body["input"].as_array().unwrap().iter().enumerate();
        Some(
            json!({"data": Vec::from_iter(inputs.map(|(at, text)| json!({"index": at, "embedding": vector(text)})))}),
        )
    });
    let folder = Folder::of(file(&model, "capacity = 50"));
    folder.ok(&["start", API]);
    folder.ok(&["wake", API]);
    folder.ok(&["run", "--once"]);
    assert_eq!(folder.json(&["memories", "search", API, "physician"]), json!([]));

    folder.write("wakeloop.toml", file(&model, &embedder.section().replace("[model]", "[embedder]")));
    assert_eq!(folder.json(&["memories", "embed", API])["embedded"], 1);
    assert_eq!(column(&folder.json(&["memories", "search", API, "physician"]), "by"), json!(["model"]));
    folder.ok(&["goals", "add", API, "Health", "Find a physician."]);
    folder.ok(&["wake", API]);
    let asked = model.requests().len();
    folder.ok(&["run", "--once"]);
    assert!(model.requests()[asked].body["messages"].to_string().contains("Memory 1, fact of"));
    assert_eq!(column(&folder.json(&["replay", API]), "same"), json!([true, true]));
}

#[test]
fn a_mistake_in_the_section_names_its_line() {
    let model = StandIn::model(&[]);
    for (key, why) in
        [("capacity = 3", "from 20 to 200,000"), ("min_similarity = 0.5", "needs an [embedder]")]
    {
        let said = Folder::of(file(&model, key)).fails(2, &["run", "--once"]);
        assert!(said.contains(why) && said.contains(&format!("9 | {key}")), "{said}");
    }
}
