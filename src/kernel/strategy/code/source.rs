//! Finding the script in a reply.

use serde::de::IgnoredAny;

use super::binding;
use crate::domain::ToolSpec;

const FENCE: &str = "```";
/// How a line of a script that has no fence may begin.
const OPENINGS: [&str; 6] = ["let ", "const ", "for ", "print(", "tools.", "//"];

/// The first block of code that is meant to run. An answer may have others, such as a command for its reader.
pub(super) fn script(reply: &str, tools: &[ToolSpec]) -> Option<String> {
    let reply = reply.rsplit("</think>").next()?.trim_start_matches('\u{feff}').trim();
    let runs = |code: &str| {
        let names = tools.iter().map(binding::name).chain(["print".into(), "console.log".into()]);
        let is_json = serde_json::from_str::<IgnoredAny>(code).is_ok();
        !is_json
            && (code.contains("tools.") || names.into_iter().any(|name| code.contains(&format!("{name}("))))
    };
    if OPENINGS.iter().any(|opening| reply.starts_with(opening)) && runs(reply) {
        return Some(reply.lines().take_while(|line| line.trim() != FENCE).collect::<Vec<_>>().join("\n"));
    }
    let mut lines = reply.lines();
    while let Some(language) = lines.find_map(|line| Some(line.split_once(FENCE)?.1.trim())) {
        let code = Vec::from_iter(lines.by_ref().take_while(|line| !line.trim_start().starts_with(FENCE)));
        let code = code.join("\n");
        if language.eq_ignore_ascii_case("rhai") || runs(&code) {
            return Some(code);
        }
    }
    None
}
