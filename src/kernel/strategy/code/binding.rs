//! A tool as a script's function: `tools.name(required, arguments, #{optional: "ones"})`.

use rhai::Engine;
use serde_json::{Map, Value};

use crate::domain::ToolSpec;
use crate::kernel::heal::{self, Call, OVERRIDE};

/// Rhai looks no further for a function that takes any type.
const MOST_ARGUMENTS: usize = 12;

/// The function's name. Marks that can't be in one become `_`, and a word that Rhai reserves gets `tool_` before it.
pub(super) fn name(tool: &ToolSpec) -> String {
    let name = tool.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_free = Engine::new_raw().compile(format!("let {name};")).is_ok();
    if is_free { name } else { format!("tool_{name}") }
}

/// The arguments that can be given by their place.
fn required(tool: &ToolSpec) -> Vec<&str> {
    let names = tool.parameters["required"].as_array().into_iter().flatten();
    names.filter_map(Value::as_str).take(MOST_ARGUMENTS).collect()
}

fn optional(tool: &ToolSpec) -> Vec<&str> {
    let (all, required) = (tool.parameters["properties"].as_object().into_iter().flatten(), required(tool));
    all.map(|(name, _)| name.as_str()).filter(|name| *name != OVERRIDE && !required.contains(name)).collect()
}

/// How many arguments a call is read with. Some more than fit, so that the error can say how to make it.
pub(super) fn arities(tool: &ToolSpec) -> std::ops::RangeInclusive<usize> {
    0..=required(tool).len() + 2
}

/// How to call it.
pub(super) fn signature(tool: &ToolSpec) -> String {
    let optional = Vec::from_iter(optional(tool).iter().map(|name| format!("{name}: ..")));
    let named = (!optional.is_empty()).then(|| format!("#{{{}}}", optional.join(", ")));
    let arguments = Vec::from_iter(required(tool).into_iter().chain(named.as_deref()));
    format!("tools.{}({})", name(tool), arguments.join(", "))
}

/// The call that these arguments make, if they fit the tool's schema. Otherwise, words for the model.
pub(super) fn call(tool: &ToolSpec, mut given: Vec<Value>) -> Result<Call, String> {
    let (mut places, optional, count) = (required(tool), optional(tool), given.len());
    // A last map holds arguments by name, unless it is itself the value of one.
    let has_the_rest =
        |named: &Map<_, _>| places.iter().skip(count - 1).all(|name| named.contains_key(*name));
    let takes_a_map = |name: &&str| {
        let kind = tool.parameters["properties"][name]["type"].as_str();
        kind.is_none_or(|kind| kind == "object")
    };
    let by_name = |last: &mut Value| {
        last.as_object().is_some_and(|it| has_the_rest(it) || !places.get(count - 1).is_some_and(takes_a_map))
    };
    let mut arguments = match given.pop_if(by_name) {
        Some(Value::Object(named)) => named,
        _ => Map::new(),
    };
    // Among several optional ones, a place says nothing.
    places.extend(optional.first().filter(|_| optional.len() == 1));
    if given.len() > places.len() {
        return Err(format!("Too many arguments. Call it as {}", signature(tool)));
    }
    arguments.extend(places.into_iter().map(String::from).zip(given));
    heal::fitted(&tool.name, &arguments.into(), std::slice::from_ref(tool), |_| false)
        .map_err(|why| format!("{} was not called: {why}", signature(tool)))
}
