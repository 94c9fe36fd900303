//! Reads one call, in any of the notations that models use. Each notation has an end mark, without which
//! the call counts as cut off.

use super::envelope::{self, Attempt};
use super::markup::{self, Tag};
use super::names;
use super::syntax::{Broken, Fields, Node, Reader};
use crate::domain::ToolSpec;

type Arguments<'a> = Result<Node<'a>, Broken>;

pub(super) fn name<'a>(reader: &mut Reader<'a>) -> &'a str {
    reader.take(|c| c.is_alphanumeric() || "_-.:/".contains(c))
}

/// What follows a tool's name: JSON, Python arguments, or tags. `None` if it is none of them.
pub(super) fn arguments<'a>(reader: &mut Reader<'a>) -> Option<Arguments<'a>> {
    let mut ahead = *reader;
    // Bounded, because a failed attempt is read again as prose.
    for _ in 0..8 {
        ahead.space();
        let before = ahead;
        let found = if ahead.rest.starts_with('{') {
            ahead.value()
        } else if ahead.eat("(") {
            ahead.fields(")", 0).map(Node::Map)
        } else if let Some(tag) = Tag::read(&mut ahead) {
            if tag.is(&["call_id", "channel"]) {
                name(&mut ahead);
            }
            let wrapper = envelope::is_wrapper(&tag.name) && !tag.closes;
            let holds_json = wrapper && ahead.rest.trim_start().starts_with('{');
            if holds_json || (tag.token && !tag.closes && tag.label.is_none()) {
                continue;
            }
            ahead = before;
            tagged(&mut ahead)
        } else if markup::fence(&mut ahead).is_some() || ahead.eat("json") || ahead.eat("code") {
            continue;
        } else if ahead.rest.is_empty() {
            Err(Broken::Cut)
        } else {
            return None;
        };
        *reader = ahead;
        return Some(found);
    }
    None
}

/// Arguments as `<parameter=key>`, `<arg_key>` and `<arg_value>`, or `<key>`, up to the call's closing tag.
fn tagged<'a>(reader: &mut Reader<'a>) -> Arguments<'a> {
    let mut fields = Fields::new();
    loop {
        reader.space();
        let start = reader.rest;
        let tag = Tag::read(reader).ok_or_else(|| reader.stuck())?;
        if tag.closes {
            return Ok(Node::Map(fields));
        }
        let key = if tag.is(&["arguments", "parameters"]) && fields.is_empty() {
            continue;
        } else if tag.is(&["arg_key"]) {
            let key = element(reader, &tag.name)?.trim();
            reader.space();
            Tag::read(reader).filter(|tag| tag.is(&["arg_value"])).ok_or_else(|| reader.stuck())?;
            fields.push((key.into(), Node::Raw(element(reader, "arg_value")?)));
            continue;
        } else {
            tag.label.unwrap_or(&start[1..start.len() - reader.rest.len() - 1])
        };
        let text = element(reader, &tag.name)?;
        let quoted = tag.attributes.contains("string=\"true\"");
        fields.push((key.into(), if quoted { Node::Text(text.into()) } else { Node::Raw(text) }));
    }
}

/// Arguments as the attributes of a tag that closes itself.
pub(super) fn attributes<'a>(text: &'a str, tag: &Tag<'_>) -> Arguments<'a> {
    // An ampersand could be itself or the start of an entity.
    if !tag.attributes.ends_with('/') || text.contains('&') {
        return Err(Broken::Malformed);
    }
    let (mut reader, mut fields) = (Reader::new(text.trim()), Fields::new());
    while !reader.rest.is_empty() {
        let key = reader.until("=\"").map_err(|_| Broken::Malformed)?.trim();
        fields.push((key.into(), Node::Raw(reader.until("\"").map_err(|_| Broken::Malformed)?)));
    }
    Ok(Node::Map(fields))
}

/// The text up to the tag that closes `name`, less the one line break that templates put at each end.
fn element<'a>(reader: &mut Reader<'a>, name: &str) -> Result<&'a str, Broken> {
    let start = reader.rest;
    loop {
        reader.take(|c| c != '<');
        let text = &start[..start.len() - reader.rest.len()];
        match Tag::read(reader) {
            Some(tag) if tag.name == name && tag.closes => {
                let text = text.strip_prefix("\r\n").or(text.strip_prefix('\n')).unwrap_or(text);
                return Ok(text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text));
            }
            // The closing tag was forgotten, and this value would swallow the next.
            Some(tag) if tag.name == name => return Err(Broken::Malformed),
            None if !reader.eat("<") => return Err(Broken::Cut),
            _ => {}
        }
    }
}

/// `<name>tool</name>` and then the arguments, after the first tag.
pub(super) fn name_element<'a>(reader: &mut Reader<'a>, tag: &Tag<'_>) -> Attempt<'a> {
    match element(reader, &tag.name) {
        Ok(name) => Attempt::new(name.trim(), arguments(reader).unwrap_or(Err(Broken::Malformed))),
        Err(broken) => Attempt::new("", Err(broken)),
    }
}

/// `[first(a=1), second()]`.
pub(super) fn python_list<'a>(
    reader: &mut Reader<'a>,
    tools: &[ToolSpec],
    marked: bool,
) -> Option<Vec<Attempt<'a>>> {
    let mut ahead = *reader;
    ahead.eat("[").then(|| ahead.space())?;
    let mut first = ahead;
    let written = name(&mut first);
    let called = first.eat("(");
    let keyword = !name(&mut first).is_empty() && first.eat("=");
    if written.is_empty() || !called || !(marked || keyword || names::tool(written, tools).is_some()) {
        return None;
    }
    *reader = ahead;
    let mut attempts = Vec::new();
    loop {
        let written = name(reader);
        let arguments =
            if reader.eat("(") { reader.fields(")", 0).map(Node::Map) } else { Err(reader.stuck()) };
        if arguments.is_err() {
            return Some(vec![Attempt::new(written, arguments)]);
        }
        attempts.push(Attempt::new(written, arguments));
        reader.take(|c| c.is_whitespace() || c == ',');
        if reader.eat("]") {
            return Some(attempts);
        }
    }
}

/// Reads one of `labels` and its colon, in bold or not.
pub(super) fn label(reader: &mut Reader<'_>, labels: &[&str]) -> bool {
    labels.iter().any(|label| {
        let mut ahead = *reader;
        let bold = ahead.eat("**");
        let found =
            ahead.eat_any_case(label) && ((bold && (ahead.eat(":**") || ahead.eat("**:"))) || ahead.eat(":"));
        if found {
            *reader = ahead;
        }
        found
    })
}

/// Whether a result that the model made up starts here.
pub(super) fn starts_response(mut reader: Reader<'_>) -> bool {
    let labels =
        ["observation", "result", "output", "response", "tool response", "tool result", "tool output"];
    label(&mut reader, &labels) || label(&mut reader, &["final answer", "user", "human"])
}

/// `Action: tool` on one line and `Action Input: …` on the next.
pub(super) fn react<'a>(reader: &mut Reader<'a>, tools: &[ToolSpec]) -> Option<Attempt<'a>> {
    let mut ahead = *reader;
    label(&mut ahead, &["action", "tool", "tool name", "function"]).then_some(())?;
    let decoration = |c: char| c.is_whitespace() || "`*\"'[]".contains(c);
    ahead.take(decoration);
    let written = name(&mut ahead);
    let known = names::tool(written, tools).is_some();
    ahead.eat("()");
    ahead.take(|c| c != '*' && decoration(c));
    if label(&mut ahead, &["action input", "action_input"]) {
        (!written.is_empty() && !names::same(written, "none")).then_some(())?;
    } else if !(known && label(&mut ahead, &["tool input", "input", "arguments", "args", "parameters"])) {
        let cut = "action input".get(..ahead.rest.len()).is_some_and(|s| s.eq_ignore_ascii_case(ahead.rest));
        let bracketed = reader.rest[..reader.rest.len() - ahead.rest.len()].contains('[');
        (known && (cut || bracketed || starts_response(ahead))).then(|| *reader = ahead)?;
        return Some(Attempt::new(written, Err(if cut { Broken::Cut } else { Broken::Malformed })));
    }
    *reader = ahead;
    reader.space();
    let fenced = markup::fence(reader).is_some() || reader.eat("`");
    reader.space();
    let arguments = if fenced || reader.rest.starts_with(['{', '[', '"', '\'']) {
        let value = reader.value();
        reader.take(|c| c == ' ');
        let ended = reader.rest.is_empty() || reader.rest.starts_with(['\r', '\n', '`', '<', '}']);
        value.and_then(|value| if ended { Ok(value) } else { Err(Broken::Malformed) })
    } else if starts_response(*reader) {
        Ok(Node::Null)
    } else {
        let line = reader.take(|c| c != '\n').trim_end();
        let next = Reader::new(reader.rest.trim_start());
        match line {
            "" => Err(Broken::Cut),
            "None" | "none" | "N/A" | "null" => Ok(Node::Null),
            _ if line.contains(['=', '{']) || line.contains(": ") => Err(Broken::Malformed),
            _ if next.rest.is_empty() || starts_response(next) => Ok(Node::Raw(line)),
            _ => Err(Broken::Malformed),
        }
    };
    if fenced {
        reader.space();
        reader.take(|c| c == '`');
    }
    Some(Attempt::new(written, arguments))
}
