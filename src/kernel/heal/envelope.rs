//! Recognizes calls that are written as JSON.

use super::names::{self, only};
use super::syntax::{Broken, Fields, Node};
use crate::domain::ToolSpec;

const NAMES: [&str; 8] =
    ["name", "tool", "tool_name", "function", "function_name", "action", "recipient_name", "tool_call"];
#[rustfmt::skip]
const ARGUMENTS: [&str; 11] = [
    "arguments", "parameters", "args", "params", "input", "tool_input", "action_input", "tool_args",
    "kwargs", "tool_arguments", "function_args",
];
#[rustfmt::skip]
const CONTAINERS: [&str; 9] = [
    "function", "function_call", "function_calls", "tool_call", "tool_calls", "tool_use", "tool_uses",
    "tool", "action",
];
/// What may stand beside a call without being part of it.
const ASIDES: [&str; 10] =
    ["id", "index", "call_id", "tool_call_id", "thought", "thoughts", "reasoning", "role", "content", "type"];

/// A call as it was written.
pub(super) struct Attempt<'a> {
    pub(super) name: String,
    pub(super) arguments: Result<Node<'a>, Broken>,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(name: &str, arguments: Result<Node<'a>, Broken>) -> Self {
        Self { name: name.into(), arguments }
    }
}

fn among(keys: &[&str], key: &str) -> bool {
    keys.iter().any(|known| names::same(key, known))
}

pub(super) fn is_name(key: &str) -> bool {
    among(&NAMES, key)
}

pub(super) fn is_wrapper(key: &str) -> bool {
    among(&ARGUMENTS, key) || key == "properties"
}

pub(super) fn declares(tool: &ToolSpec, key: &str) -> bool {
    let properties = tool.parameters.get("properties").and_then(|properties| properties.as_object());
    properties.is_some_and(|properties| properties.keys().any(|name| names::same(key, name)))
}

/// The calls in `node`, or `None` if it is data. `marked` says that markup announced a call.
pub(super) fn calls<'a>(node: &Node<'a>, tools: &[ToolSpec], marked: bool) -> Option<Vec<Attempt<'a>>> {
    match node {
        Node::List(items) if !items.is_empty() => {
            let found: Option<Vec<_>> = items.iter().map(|item| calls(item, tools, marked)).collect();
            Some(found?.into_iter().flatten().collect())
        }
        Node::Map(fields) => {
            let held = only(fields.iter().filter(|(key, _)| !among(&ASIDES, key)));
            match held {
                Some((key, inner @ Node::Map(_)))
                    if fields.len() == 1 && names::tool(key, tools).is_some() =>
                {
                    Some(vec![Attempt::new(key, Ok(inner.clone()))])
                }
                Some((key, inner @ (Node::Map(_) | Node::List(_)))) if among(&CONTAINERS, key) => {
                    calls(inner, tools, marked)
                }
                _ => call(fields, tools, marked).map(|attempt| vec![attempt]),
            }
        }
        _ => None,
    }
}

fn call<'a>(fields: &Fields<'a>, tools: &[ToolSpec], marked: bool) -> Option<Attempt<'a>> {
    let named =
        || fields.iter().filter(|(key, _)| is_name(key)).filter_map(|(key, n)| Some((key, n.text()?)));
    let known = || named().filter(|(_, name)| names::tool(name, tools).is_some());
    let (name_key, name) = known().next().or_else(|| named().next())?;
    let tool = names::tool(name, tools);
    let own = |key: &str| tool.is_some_and(|tool| declares(tool, key));
    let unclear = Some(Attempt::new(name, Err(Broken::Malformed)));
    if known().any(|(_, other)| other != name) || named().any(|(key, other)| key == name_key && other != name)
    {
        return unclear;
    }

    let (mut given, mut beside) = (Vec::new(), Fields::new());
    for (key, node) in fields.iter().filter(|(key, _)| key != name_key) {
        if among(&ARGUMENTS, key) && (!own(key) || (key == "arguments" && matches!(node, Node::Map(_)))) {
            given.push(node);
        } else if !(key == "type" && matches!(node.text(), Some("function" | "tool_use" | "tool_call"))) {
            beside.push((key.clone(), node.clone()));
        }
    }
    if !marked && is_data(name, tool, &given, &beside) {
        return None;
    }
    let arguments = match given[..] {
        [] => Node::Map(beside),
        [given] => {
            let inside =
                |key: &str| matches!(given, Node::Map(fields) if fields.iter().any(|(k, _)| k == key));
            // An `id` beside the arguments could be the call's, or one of them.
            if ASIDES.iter().any(|key| own(key) && !inside(key) && beside.iter().any(|(k, _)| k == key)) {
                return unclear;
            }
            beside.retain(|(key, _)| !among(&ASIDES, key));
            match given {
                _ if beside.is_empty() => given.clone(),
                Node::Map(fields) => Node::Map(fields.iter().cloned().chain(beside).collect()),
                _ => return unclear,
            }
        }
        _ => return unclear,
    };
    Some(Attempt::new(name, Ok(arguments)))
}

/// Whether an object that has a name is a record, or the description of a tool, and not a call.
fn is_data(name: &str, tool: Option<&ToolSpec>, given: &[&Node<'_>], beside: &Fields<'_>) -> bool {
    let mut others = beside.iter().map(|(key, _)| key).filter(|key| !among(&ASIDES, key));
    let Some(tool) = tool else {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        return !(plain && matches!(given, [Node::Map(_)]) && others.next().is_none());
    };
    if given.is_empty() {
        return !beside.is_empty() && !beside.iter().any(|(key, _)| declares(tool, key));
    }
    others.any(|key| {
        among(&["description", "result", "output", "status", "response"], key) && !declares(tool, key)
    })
}
