//! What holds for every operation of the generated document.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use wakeloop::kernel::memory::{Kind, Memory};
use wakeloop::store::Database;
use wakeloop::testing::ScriptedModel;
use wakeloop::{Goal, Transcript, Wake};

use super::*;
use crate::site::{ACME, APPROVER, OPERATOR, READER, client};

struct Operation {
    id: String,
    method: String,
    template: String,
    /// A request for it that names the entity `e`, or this action.
    line: String,
    described: Value,
}

async fn operations(site: &Site, action: &str) -> Vec<Operation> {
    let (document, mut all) = (ok(site, "GET /openapi.json").await, Vec::new());
    for (template, methods) in document["paths"].as_object().unwrap() {
        let filled = template.split('/').map(|segment| match segment {
            "{agent}" => "agent",
            "{entity}" => "e",
            "{action}" => action.rsplit('/').next().unwrap(),
            _ if segment.starts_with('{') => "1",
            _ => segment,
        });
        let path = Vec::from_iter(filled).join("/");
        for (method, described) in methods.as_object().unwrap() {
            let (id, method) = (described["operationId"].as_str().unwrap().into(), method.to_uppercase());
            let (line, described) = (format!("{method} {path}"), described.clone());
            all.push(Operation { id, method, template: template.clone(), line, described });
        }
    }
    assert!(all.len() > 40, "{document}");
    all
}

#[tokio::test]
async fn every_operation_needs_a_token_and_every_change_its_role() {
    let site = Site::new().await;
    let [approval, ..] = needs_a_person(&site, "e").await;
    let before = site.process.export("e").await.unwrap();
    for Operation { id, method, template, line, described } in operations(&site, &approval).await {
        let bare = site.request(method.parse().unwrap(), line.split_once(' ').unwrap().1);
        refused(answer(bare).await, 401, "unauthorized", "Bearer");
        refused(send_as(&site, "wrong", &line, Value::Null).await, 401, "unauthorized", "Bearer");

        let (role, outsiders) = match method.as_str() {
            "POST" if template.contains("/actions/") => ("approver", [READER, OPERATOR]),
            "GET" if !["get_data", "export_entity"].contains(&id.as_str()) && !id.contains("artifact") => {
                assert_eq!(described["security"], json!([{"bearer": []}]), "{id}");
                continue;
            }
            _ => ("operator", [READER, APPROVER]),
        };
        assert_eq!(described["security"], json!([{"bearer": [role]}]), "{id}");
        for token in outsiders {
            refused(send_as(&site, token, &line, Value::Null).await, 403, "forbidden", role);
        }
    }
    assert_eq!(site.process.export("e").await.unwrap(), before);
    refused(answer(site.request(Method::GET, "/openapi.json")).await, 401, "unauthorized", "");
}

#[tokio::test]
async fn no_operation_lets_a_limited_token_reach_another_entity_or_the_whole_agent() {
    let site = Site::new().await;
    let [approval, ..] = needs_a_person(&site, "e").await;
    let before = site.process.export("e").await.unwrap();
    for Operation { id, template, mut line, .. } in operations(&site, &approval).await {
        let body = match id.as_str() {
            "send_signal" => json!({"kind": "k", "when": "not_stopped"}),
            "add_goal" => json!({"title": "t", "objective": ""}),
            "add_follow_up" => json!({"promise": "p", "due": "2030-01-01T00:00:00Z"}),
            "add_memory" => json!({"text": "t"}),
            "answer_question" => json!({"answer": "a"}),
            "resolve_action" => json!({"happened": true}),
            "start_entities" => json!({"entities": [{"id": "e"}]}),
            "start_run" => json!({"task": "t"}),
            _ => Value::Null,
        };
        line += match id.as_str() {
            "await_outcome" => "?wake=1",
            "search_memories" => "?query=q",
            "stream_events" => "?entity=e",
            _ => "",
        };
        let answer = send_as(&site, ACME, &line, body).await;
        match id.as_str() {
            "list_agents" | "get_agent" => _ = fine(answer),
            "list_entities" | "list_approvals" | "list_questions" | "list_unknown_actions" => {
                assert_eq!(fine(answer)["items"], json!([]), "{id}");
            }
            "start_entity" => refused(answer, 403, "forbidden", "limited"),
            "stream_events" => refused(answer, 404, "not_found", "no entity"),
            _ if template.contains("{entity}") => refused(answer, 404, "not_found", "no entity"),
            _ if template.contains("{action}") => refused(answer, 404, "not_found", "no action"),
            _ => refused(answer, 403, "forbidden", "limited"),
        }
    }
    assert_eq!(site.process.export("e").await.unwrap(), before);
}

#[tokio::test]
async fn the_document_is_whole_and_the_manual_has_every_operation() {
    let site = Site::new().await;
    let document = ok(&site, "GET /openapi.json").await;
    assert_eq!(document["openapi"], "3.1.0");
    for rest in document.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    let mut ids = BTreeSet::new();
    for Operation { id, described, .. } in operations(&site, "").await {
        assert!(described["summary"].is_string() && described["responses"]["401"].is_object(), "{id}");
        assert!(include_str!("../../../docs/api.md").contains(&format!("`{id}`")), "{id}");
        let optional = ["start_entity", "edit_entity", "edit_goal", "deny_action"].contains(&id.as_str());
        assert_eq!(described["requestBody"]["required"] == false, optional, "{id}");
        assert!(ids.insert(id));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run scripts/test-clients"]
async fn schemathesis_finds_no_5xx_and_no_reply_off_its_schema() {
    let (model, store) = (ScriptedModel::default(), Database::memory().await.unwrap());
    model.say(runs::PAY).say(runs::PAY).say("Fine.");
    let kernel = runs::helper(model).store(store.clone()).build().unwrap();
    kernel.run("Go.").await.unwrap();

    let thinker = kernel.clone();
    let agent = move |wake: Wake| {
        let thinker = thinker.clone();
        async move {
            if wake.number() == 1 {
                _ = thinker.run_in(&wake, "Go.").await;
                _ = wake.perform(Action::new("refund", 5).needs_approval(), async |_| Ok(())).await;
                _ = wake
                    .perform(Action::new("post", "Hello."), async |_| Err::<(), _>("it broke".into()))
                    .await;
                _ = wake.ask("Which one?").await;
            }
            Ok(Transcript::new("All is well."))
        }
    };
    let builder = wakeloop::proactive("watcher", agent).goal(Goal::new("Watch", "Keep an eye on it."));
    let watcher = builder.store(store).quiet().build().await.unwrap();
    watcher.start("acme/api").await.unwrap();
    watcher.add_follow_up("acme/api", wakeloop::FollowUp::new("Ask.", watcher.now())).await.unwrap();
    Memory::new().of(&watcher, "acme/api").unwrap().add(Kind::Semantic, "It is calm.").await.unwrap();
    watcher.finished("acme/api", 1).await.unwrap();

    let auditor = crate::audit::auditor(0);
    let mut patch = wakeloop::artifact::Patch::default();
    patch.put_json(&"expense/taxi".parse().unwrap(), json!({"what": "taxi", "euros": 40})).unwrap();
    let context = wakeloop::artifact::Context::open(&watcher.shelf("acme/api").unwrap());
    context.commit(&patch, "").await.unwrap();
    auditor.settle(&context).await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("SKILL.md"), "---\nname: deploy\ndescription: Ships.\n---\nGo.")
        .unwrap();
    let skills = wakeloop::kernel::skill::Skills::in_folders([folder.path()]).library(&watcher);
    let site = Site::with(
        |it| it,
        |it| it.agent(watcher).kernel(kernel).skills(skills).reactor("watcher", None, auditor),
    )
    .await;
    println!("{}", client("openapi.py", &[&site.url, OWNER]).await);
}
