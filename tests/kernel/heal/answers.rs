use serde_json::{Value, json};
use wakeloop::kernel::heal::{Repair, object};

fn schema() -> Value {
    json!({"type": "object", "properties": {"minutes": {"type": "integer"}}, "required": ["minutes"]})
}

#[test]
fn a_structured_answer_is_found_and_repaired() {
    assert_eq!(object(r#"{"minutes": 5}"#, &schema()), Ok((json!({"minutes": 5}), vec![])));
    for text in [
        "As [1] says, in {short}:\n```json\n{'Minutes': '5',}\n```",
        r#"<think>{"minutes": 9}</think>{"minutes": 5}"#,
        r#"Or {"minutes": 9}?</think>{"minutes": 5}"#,
    ] {
        let (value, repairs) = object(text, &schema()).unwrap();
        assert_eq!((value, &repairs[0]), (json!({"minutes": 5}), &Repair::FoundInText), "{text}");
    }
}

#[test]
fn an_answer_that_is_cut_missing_or_ambiguous_is_an_error_that_says_so() {
    for (text, cause) in [
        (r#"{"plan": {"minutes": 5}, "note": "a"#, "cut off"),
        ("Five minutes.", "no JSON"),
        (r#"{"minutes": 5} or {"minutes": 9}"#, "more than one"),
        (r#"{"hours": 5}"#, "lacks `minutes`"),
    ] {
        let error = object(text, &schema()).unwrap_err();
        assert!(error.contains(cause), "{text}: {error}");
    }
}
