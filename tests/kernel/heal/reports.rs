use serde_json::json;
use wakeloop::kernel::heal::{Call, Healed, heal};
use wakeloop::model::Reply;

use super::{native, tools};

#[test]
fn a_valid_native_call_keeps_its_id_and_has_no_repairs() {
    let arguments = json!({"city": "Oslo", "days": 3});
    let healed = heal(&native("get_weather", &arguments.to_string()), &tools());
    assert_eq!(
        healed.calls,
        [Call { id: "c1".into(), name: "get_weather".into(), arguments, repairs: vec![] }]
    );
}

#[test]
fn each_repair_is_recorded_and_survives_storage() {
    let healed = heal(&native("getWeather", "{'City': 'Oslo', 'days': '3', 'unit': None}"), &tools());
    let repairs: Vec<_> = healed.calls[0].repairs.iter().map(ToString::to_string).collect();
    assert_eq!(
        repairs.join("; "),
        "repaired the JSON; corrected the name `getWeather`; renamed `City` to `city`; converted `days`; \
         left out null `unit`"
    );
    assert_eq!(serde_json::from_value::<Healed>(json!(healed)).unwrap(), healed);
}

#[test]
fn the_words_lose_the_reasoning_the_call_and_a_made_up_result() {
    let text = "<think>Hm.</think>Looking.\n<tool_call>{\"name\": \"list_alerts\"}</tool_call>\n\
                <tool_response>none</tool_response>All clear.";
    let healed = heal(&Reply::from_text(text), &tools());
    assert_eq!((healed.text.as_str(), healed.calls[0].id.as_str()), ("Looking.", ""));
}

#[test]
fn a_rejection_gives_the_signature_without_the_values_or_the_override() {
    let healed = heal(&native("refund", r#"{"amount_cents": "hunter2"}"#), &tools());
    assert_eq!(healed.rejected[0].tool.as_deref(), Some("refund"));
    let problem = &healed.rejected[0].problem;
    assert!(problem.contains(r#""amount_cents" (integer, required)"#), "{problem}");
    assert!(!problem.contains("hunter2") && !problem.contains("override"), "{problem}");
}

#[test]
fn a_good_call_runs_beside_one_that_does_not_fit() {
    let calls = [native("reboot", "{}").calls, native("list_alerts", "{}").calls].concat();
    let healed = heal(&Reply { calls, ..Reply::default() }, &tools());
    assert_eq!((healed.calls.len(), healed.rejected[0].tool.as_deref()), (1, Some("reboot")));
}
