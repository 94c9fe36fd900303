//! What a model is told about a call that did not run. Small models copy what they see, so the broken
//! call is never shown again.

use serde_json::Value;

use super::names::{self, MAX_NAME};
use super::syntax::Broken;
use super::{MAX_BYTES, MAX_DEPTH, MAX_PROBLEM, Rejection, keys};
use crate::domain::ToolSpec;
use crate::domain::text::{cut, one_line};

pub(super) fn broken(broken: Broken) -> String {
    match broken {
        Broken::Cut => "the JSON was cut off, or its brackets do not match".into(),
        Broken::Malformed => "it is not valid JSON with one reading".into(),
        Broken::TooDeep => format!("the JSON is nested more than {MAX_DEPTH} deep"),
    }
}

pub(super) fn too_large() -> String {
    format!("it is longer than {MAX_BYTES} bytes")
}

pub(super) fn reject(written: &str, tools: &[ToolSpec], why: &str) -> Rejection {
    let problem = format!("The call did not run: {}", explain(written, tools, why));
    let tool = names::tool(written, tools).map(|tool| tool.name.clone());
    Rejection {
        tool: tool.or(Some(one_line(written, MAX_NAME)).filter(|name| !name.is_empty())),
        problem: cut(&problem, MAX_PROBLEM).into(),
    }
}

/// What is wrong with a call, and how to make it.
pub(super) fn explain(written: &str, tools: &[ToolSpec], why: &str) -> String {
    let tool = names::tool(written, tools);
    let written = one_line(written, MAX_NAME);
    let how = match tool {
        Some(tool) => format!("Call `{}` with {}.", tool.name, signature(tool)),
        None if tools.is_empty() => "No tools are on offer, so answer in words.".into(),
        None => {
            let mut offered: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
            // The list may be cut, so the likeliest come first.
            offered.sort_by_cached_key(|name| strsim::levenshtein(name, &written));
            format!(
                "A call needs a `name` and a JSON object of `arguments`. The tools are: {}.",
                offered.join(", ")
            )
        }
    };
    format!("{}. {how}", cut(why, MAX_PROBLEM / 2))
}

pub(in crate::kernel) fn signature(tool: &ToolSpec) -> String {
    let (mut needed, mut optional) = (Vec::new(), Vec::new());
    if let Some(schema) = tool.parameters.as_object() {
        for (name, property) in keys::declared(schema) {
            let kind = property["type"].as_str().or(property["type"].get(0).and_then(Value::as_str));
            let kind = kind.map(|kind| format!("{kind}, ")).unwrap_or_default();
            if keys::required(schema).any(|key| key == name) {
                needed.push(format!("\"{name}\" ({kind}required)"));
            } else {
                optional.push(format!("\"{name}\" ({kind}optional)"));
            }
        }
    }
    needed.append(&mut optional);
    if needed.is_empty() {
        "a JSON object that follows its schema".into()
    } else {
        format!("a JSON object of {}", needed.join(", "))
    }
}
