use std::sync::Arc;

use serde_json::{Value, json};
use wakeloop::tool::{Context, from_schema};
use wakeloop::{Tool, governed};

use crate::{agent, assert_fails, call};

fn echo(schema: Value) -> impl Tool {
    from_schema("echo", "Says it back.", schema, async |arguments: Value, _: Context| Ok(arguments))
}

#[tokio::test]
async fn a_run_time_schema_is_offered_and_its_required_arguments_are_enforced() {
    let tool = echo(json!({"required": ["a", "b"]}));
    assert_eq!(tool.spec().parameters, json!({"type": "object", "required": ["a", "b"]}));
    assert_eq!(call(&tool, json!({"a": 1, "b": null})).await.unwrap(), r#"{"a":1,"b":null}"#);
    assert_fails(call(&tool, json!({"a": 1})).await, "not done", "missing: b");
    assert_fails(call(&tool, json!([1, 2])).await, "not done", "must be a JSON object");
    assert_eq!(call(&echo(json!({})), Value::Null).await.unwrap(), "{}");
}

#[tokio::test]
async fn a_schema_of_anything_but_an_object_fails_every_call() {
    for schema in [json!({"type": "string"}), json!("object"), Value::Null] {
        assert_fails(call(&echo(schema), json!({})).await, "not done", "the tool's schema");
    }
}

#[tokio::test]
async fn a_governed_tool_is_found_behind_pointers_and_audited_by_its_name() {
    let plain: Box<dyn Tool> = Box::new(echo(json!({})));
    assert!(plain.as_governed().is_none());
    let tool: Box<Arc<dyn Tool>> = Box::new(Arc::new(governed(plain)));
    assert_eq!((&*tool.name(), tool.as_governed().unwrap().name()), ("echo", "echo"));

    let agent = agent().await;
    let turn = agent.next_turn().await;
    assert_eq!(turn.call(&tool, json!({"a": 1, "override_reason": "why"})).await.unwrap(), r#"{"a":1}"#);
    assert_eq!(turn.actions()[0].kind, "echo");
}
