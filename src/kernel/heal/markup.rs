//! The tags and special tokens that model families put around calls.

use super::syntax::Reader;

const MAX_TAG: usize = 256;
#[rustfmt::skip]
const OPENERS: [&str; 19] = [
    "tool_call", "tool_calls", "toolcall", "tool_use", "tool_code", "tool_request", "function_call",
    "function_calls", "functioncall", "python_tag", "python_start", "tool_call_begin", "tool_calls_begin",
    "tool_calls_section_begin", "tool_call_start", "action_start", "start_action", "tools_prefix",
    "use_tool",
];
#[rustfmt::skip]
const RESPONSES: [&str; 14] = [
    "tool_response", "tool_responses", "tool_result", "tool_results", "tool_output", "tool_outputs",
    "tool_outputs_begin", "tool_output_begin", "function_results", "function_result", "function_response",
    "observation", "im_start", "start_header_id",
];

/// `<name=label>`, `<name name="label">`, `<|name|>` or `[NAME]`, with its vendor's prefix taken off.
pub(super) struct Tag<'a> {
    pub(super) name: String,
    pub(super) label: Option<&'a str>,
    pub(super) closes: bool,
    /// A special token, which is never one of the reply's words.
    pub(super) token: bool,
    /// All that follows the name.
    pub(super) attributes: &'a str,
}

impl<'a> Tag<'a> {
    /// Reads the tag that starts here, if one does.
    pub(super) fn read(reader: &mut Reader<'a>) -> Option<Self> {
        let square = reader.rest.starts_with('[');
        let text = reader.rest.strip_prefix(['<', '['])?;
        let end = text.bytes().take(MAX_TAG).position(|byte| b"<>[]\n".contains(&byte))?;
        let inside = &text[..end];
        let shouted = || inside.bytes().all(|byte| byte.is_ascii_uppercase() || b"_/".contains(&byte));
        if !text[end..].starts_with(if square { ']' } else { '>' }) || (square && !shouted()) {
            return None;
        }
        let bare = inside.trim_start_matches('/').trim_matches(['|', '｜']);
        let bare = bare.strip_prefix("DSML").map_or(bare, |bare| bare.trim_start_matches(['|', '｜']));
        let (name, attributes) = bare.split_at(bare.find([' ', '=']).unwrap_or(bare.len()));
        let name = name.rsplit(':').next()?.trim_start_matches("longcat_").replace('▁', "_").to_lowercase();
        let label = match attributes.split_once("name=") {
            _ if attributes.starts_with('=') => Some(attributes[1..].trim_matches(['"', '\'', ' '])),
            Some((_, label)) => label.trim_start_matches(['"', '\'']).split(['"', '\'', ' ']).next(),
            None => None,
        };
        let closes = inside.starts_with('/')
            || (inside.ends_with('|') && !inside.starts_with('|'))
            || name.ends_with("_end")
            || name.starts_with("end_");
        let known = OPENERS.contains(&&*name) || ["args", "call_id", "end_tool_request"].contains(&&*name);
        let token = if square { known } else { inside.contains(['|', '｜']) };
        if name.is_empty() || (square && !known && !RESPONSES.contains(&&*name) && name != "think") {
            return None;
        }
        reader.advance(end + 2);
        Some(Self { name, label, closes, token, attributes })
    }

    pub(super) fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    pub(super) fn wraps_calls(&self) -> bool {
        self.is(&OPENERS)
    }

    /// Whether its label is a tool's name.
    pub(super) fn names_call(&self) -> bool {
        self.is(&["function", "invoke", "tool"]) || self.wraps_calls()
    }

    pub(super) fn is_response(&self) -> bool {
        self.is(&RESPONSES)
    }

    pub(super) fn is_thought(&self) -> bool {
        self.is(&["think", "thinking", "reasoning", "scratch_pad", "start_thinking", "end_thinking"])
    }

    /// Whether it only frames a call.
    pub(super) fn is_frame(&self) -> bool {
        self.token || self.names_call() || self.is(&["tools", "s"])
    }
}

/// Reads a code fence and returns its language.
pub(super) fn fence<'a>(reader: &mut Reader<'a>) -> Option<&'a str> {
    if !reader.eat("```") {
        return None;
    }
    reader.take(|c| c == '`');
    let mut ahead = *reader;
    let language = ahead.take(|c| c.is_ascii_alphanumeric() || c == '_');
    if language != "json" && !ahead.rest.starts_with(char::is_whitespace) {
        return Some("");
    }
    *reader = ahead;
    Some(language)
}

pub(super) fn is_call_fence(language: &str) -> bool {
    language == "tool" || OPENERS.contains(&language)
}
