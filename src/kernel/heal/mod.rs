//! Repairs the tool calls in a model's reply, and rejects those that have no single safe reading.
//!
//! Nothing here does I/O. `docs/healing.md` lists the notations, the repairs and the limits.

mod advice;
mod answer;
mod envelope;
mod fit;
mod intent;
mod keys;
mod lex;
mod literal;
mod markup;
mod names;
mod outcome;
mod scalar;
mod scan;
mod shapes;
mod syntax;

pub(super) use advice::signature;
pub use answer::object;
pub use outcome::{Call, Healed, Rejection, Repair};
use serde_json::Value;

use self::envelope::Attempt;
use self::fit::Fit;
use self::markup::Tag;
use self::syntax::{Broken, Node, Reader, UNNAMED};
use crate::domain::ToolSpec;
use crate::domain::text::one_line;
use crate::model::{Finish, Reply};

/// Of a reply's text and arguments together.
const MAX_BYTES: usize = 4 << 20;
const MAX_CALLS: usize = 128;
const MAX_DEPTH: usize = 64;
const MAX_PROBLEM: usize = 1_000;
const NO_SUCH_TOOL: &str = "no single tool has that name";
/// A governed tool's argument that passes holds. Only a model that names it exactly has set it.
pub(super) const OVERRIDE: &str = "override_reason";

/// Finds the calls in `reply`, and repairs them to fit `tools`.
///
/// Nothing runs from a reply that was cut off or refused, or that holds a call which is cut off.
pub fn heal(reply: &Reply, tools: &[ToolSpec]) -> Healed {
    let refuse =
        |text, why: &str| Healed { text, calls: Vec::new(), rejected: vec![advice::reject("", tools, why)] };
    if reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>() > MAX_BYTES {
        return refuse(String::new(), &advice::too_large());
    }
    let found = if reply.text.is_empty() { scan::Scan::default() } else { scan::scan(&reply.text, tools) };
    if reply.calls.len().max(found.attempts.len()) > MAX_CALLS {
        return refuse(found.words, &format!("a reply may make at most {MAX_CALLS} calls"));
    }

    let mut healed = Healed { text: found.words, ..Healed::default() };
    let mut cut = false;
    for call in &reply.calls {
        let mut reader = Reader::new(&call.arguments);
        let attempt = Attempt::new(&call.name, native(&mut reader));
        let repairs = Vec::from_iter(reader.repaired.then_some(Repair::Syntax));
        match mend(&attempt, tools, call.arguments.len(), repairs, &mut cut) {
            Ok(mended) => healed.calls.push(Call { id: call.id.clone(), ..mended }),
            Err(why) => healed.rejected.push(advice::reject(&call.name, tools, &why)),
        }
    }
    for (attempt, bytes, clear) in &found.attempts {
        let why = match mend(attempt, tools, *bytes, vec![Repair::FoundInText], &mut cut) {
            Ok(call) if *clear && reply.calls.is_empty() => {
                healed.calls.push(call);
                continue;
            }
            // Some servers leave a call in the text as well as parsing it.
            Ok(call) if healed.calls.iter().any(|c| c.name == call.name && c.arguments == call.arguments) => {
                continue;
            }
            Ok(_) => {
                "it was unclear whether you meant to make it. If you did, reply with the call alone".into()
            }
            Err(why) if attempt.arguments.is_err() => why + ", and nothing after it was read",
            Err(why) => why,
        };
        healed.rejected.push(advice::reject(&attempt.name, tools, &why));
    }

    let why = match reply.finish {
        Finish::Length => "the reply was cut off at its token limit, so keep it shorter",
        Finish::Refused => "the reply was refused",
        Finish::Complete if cut => "another call in the reply was cut off",
        Finish::Complete => return healed,
    };
    healed.rejected.extend(healed.calls.drain(..).map(|call| advice::reject(&call.name, tools, why)));
    healed
}

/// Holds a call that a strategy has put together to its tool's schema, with the same repairs as a model's. Text that
/// `is_blank` stands for a value to come, and fits anywhere. The error is in words for the model.
pub(super) fn fitted(
    name: &str,
    arguments: &Value,
    tools: &[ToolSpec],
    is_blank: fn(&str) -> bool,
) -> Result<Call, String> {
    let explain = |why: &str| advice::explain(name, tools, why);
    let tool = names::tool(name, tools).ok_or_else(|| explain(NO_SUCH_TOOL))?;
    let mut fit = Fit::new(&tool.parameters, arguments.to_string().len());
    fit.is_blank = is_blank;
    let arguments = fit.value(&arguments.into(), &tool.parameters).map_err(|why| explain(&why))?;
    Ok(Call { id: String::new(), name: tool.name.clone(), arguments, repairs: fit.repairs })
}

/// A native call's arguments: one value, perhaps repeated or among stray marks.
fn native<'a>(reader: &mut Reader<'a>) -> Result<Node<'a>, Broken> {
    let mut found = None;
    loop {
        reader.space();
        let mut ahead = *reader;
        if reader.rest.is_empty() {
            return found.or((!reader.repaired).then(|| Node::Map(Vec::new()))).ok_or(Broken::Cut);
        } else if Tag::read(&mut ahead).is_some_and(|tag| tag.is_frame() && tag.label.is_none()) {
            *reader = Reader { repaired: true, ..ahead };
        } else if markup::fence(reader).is_some() || (found.is_some() && (reader.eat("}") || reader.eat(";")))
        {
            reader.repaired = true;
        } else {
            let node = reader.value()?;
            reader.repaired |= found.is_some();
            // Streams sometimes send `{}` first, or the whole arguments twice.
            let empty = |first: &Node<'_>| *first == Node::Map(Vec::new()) && matches!(node, Node::Map(_));
            if found.as_ref().is_some_and(|first| *first != node && !empty(first)) {
                return Err(Broken::Malformed);
            }
            found = Some(node);
        }
    }
}

/// Sets `cut` if the arguments end too soon.
fn mend(
    attempt: &Attempt<'_>,
    tools: &[ToolSpec],
    bytes: usize,
    repairs: Vec<Repair>,
    cut: &mut bool,
) -> Result<Call, String> {
    let mut explain = |broken| {
        *cut |= broken == Broken::Cut;
        advice::broken(broken)
    };
    let node = attempt.arguments.as_ref().map_err(|broken| explain(*broken))?;
    let tool = names::tool(&attempt.name, tools).ok_or(NO_SUCH_TOOL)?;
    let mut fit = Fit::new(&tool.parameters, bytes);
    fit.repairs = repairs;
    if tool.name != attempt.name {
        fit.note(Repair::Name { from: one_line(&attempt.name, names::MAX_NAME) })?;
    }

    let rewritten = match node {
        Node::Map(fields) => {
            // The whole call again, where only its arguments belong.
            let foreign = fields.iter().any(|(key, _)| key == "arguments" || key == "parameters")
                && !fields.iter().any(|(key, _)| envelope::is_wrapper(key) && envelope::declares(tool, key));
            let inner = if foreign { envelope::calls(node, std::slice::from_ref(tool), true) } else { None };
            let inner = inner.and_then(|inner| names::only(inner.into_iter()));
            inner.filter(|inner| inner.name == tool.name).and_then(|inner| inner.arguments.ok())
        }
        Node::Null => Some(Node::Map(Vec::new())),
        Node::List(items) if items.is_empty() => Some(Node::Map(Vec::new())),
        Node::List(items) if matches!(items[..], [Node::Map(_)]) => Some(items[0].clone()),
        _ => Some(match node.text().map(str::trim) {
            Some("") => Node::Map(Vec::new()),
            Some(text) if text.trim_start_matches('"').starts_with('{') => {
                syntax::whole(text).map_err(explain)?
            }
            _ => Node::Map(vec![(UNNAMED.into(), node.clone())]),
        }),
    };
    if rewritten.is_some() {
        fit.note(Repair::Unwrapped)?;
    }
    let arguments = fit.value(rewritten.as_ref().unwrap_or(node), &tool.parameters)?;
    // A schema that declares nothing never looks at the keys.
    if arguments.as_object().is_none_or(|object| object.contains_key(UNNAMED)) {
        return Err("the arguments must be a JSON object".into());
    }
    Ok(Call { id: String::new(), name: tool.name.clone(), arguments, repairs: fit.repairs })
}
