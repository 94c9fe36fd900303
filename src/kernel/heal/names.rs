//! Decides when two names are the same name. Similarity is not enough: `unsubscribe` is close to
//! `subscribe`, and `delete_contact` to `delete_contract`.

use crate::domain::ToolSpec;

pub(super) const MAX_NAME: usize = 128;

/// Prefixes that chat templates put before every tool.
const NAMESPACES: [&str; 7] = ["functions", "function", "tools", "tool", "default_api", "api", "call"];
/// Words that add nothing to an argument's name.
const FILLERS: [&str; 8] = ["name", "text", "string", "str", "value", "file", "search", "the"];
/// Names that say nothing of which argument they hold.
const GENERIC: [&str; 8] = ["input", "value", "arg", "arg0", "arg1", "argument", "param", "parameter"];
const SYNONYMS: [&[&str]; 6] = [
    &["text", "message", "msg", "content", "contents", "body"],
    &["query", "q", "search", "term", "keyword", "keywords", "question"],
    &["path", "file", "filename", "filepath"],
    &["url", "uri", "link"],
    &["command", "cmd"],
    &["city", "location", "place"],
];

/// The one offered tool that `written` names.
pub(super) fn tool<'t>(written: &str, tools: &'t [ToolSpec]) -> Option<&'t ToolSpec> {
    let exact = |name: &str| tools.iter().find(|tool| tool.name == name);
    if let Some(tool) = exact(written) {
        return Some(tool);
    }
    let name = Some(written).filter(|name| name.len() <= MAX_NAME).map(undecorated)?;
    if let Some(tool) = exact(name) {
        return Some(tool);
    }
    // An offered `github__create_issue` is still `create_issue` to its own server.
    let own =
        |tool: &'t ToolSpec| tool.name.rsplit_once("__").or(tool.name.rsplit_once('.')).map(|(_, own)| own);
    only(tools.iter().filter(|tool| {
        same(name, &tool.name) || own(tool).is_some_and(|own| same(name, own)) || slip(name, &tool.name)
    }))
}

fn undecorated(written: &str) -> &str {
    let name = written.split_once("<|").filter(|(_, rest)| !rest.contains(['{', '(', '"']));
    let name = name.map_or(written, |(name, _)| name);
    let name = name.trim_matches(|c: char| c.is_whitespace() || "\"'`*".contains(c));
    let name = name.strip_suffix("()").or(name.strip_suffix(".call")).unwrap_or(name);
    let name =
        name.rsplit_once(':').filter(|(_, index)| index.parse::<u32>().is_ok()).map_or(name, |(n, _)| n);
    name.split_once(['.', ':', '/']).filter(|(space, _)| NAMESPACES.contains(space)).map_or(name, |(_, n)| n)
}

pub(super) fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

/// Equal but for case and the separators between words.
pub(super) fn same(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|c| !"_- .".contains(*c)).map(|c| c.to_ascii_lowercase())
    }
    a.len() <= MAX_NAME && !a.is_empty() && letters(a).eq(letters(b))
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(['_', '-', ' ', '.']).filter(|word| !word.is_empty()).map(String::from).collect()
}

/// One slip inside one long word, of a kind that seldom makes another word: two letters swapped, a letter
/// doubled or not, or a vowel wrong or missing.
pub(super) fn slip(a: &str, b: &str) -> bool {
    if a.len().abs_diff(b.len()) > 1 || a.bytes().next() != b.bytes().next() {
        return false;
    }
    let (a, b) = (words(a), words(b));
    let Some((x, y)) = only(a.iter().zip(&b).filter(|(x, y)| x != y)) else { return false };
    let (short, long) = if x.len() < y.len() { (x, y) } else { (y, x) };
    let plain = x.bytes().chain(y.bytes()).all(|byte| byte.is_ascii_lowercase());
    if a.len() != b.len() || short.len() < 6 || !plain || strsim::osa_distance(x, y) != 1 {
        return false;
    }
    let (short, long) = (short.as_bytes(), long.as_bytes());
    let at = short.iter().zip(long).take_while(|(x, y)| x == y).count();
    let vowel = |byte: u8| b"aeiou".contains(&byte);
    // The start of a word holds its negation, and the end its number and tense.
    if at == 0 || at + 1 >= long.len() {
        false
    } else if short.len() < long.len() {
        vowel(long[at]) || long[at] == long[at - 1]
    } else {
        short[at + 1] != long[at + 1] || (at > 1 && vowel(short[at]) && vowel(long[at]))
    }
}

pub(super) fn is_generic(key: &str) -> bool {
    GENERIC.contains(&key)
}

/// Whether `written` is another name for the argument `wanted`. A word that could be a unit or a
/// qualifier, as in `timeout_ms` or `old_path`, is never added to or taken from what was written.
pub(super) fn means(written: &str, wanted: &str) -> bool {
    if written.len() > MAX_NAME {
        return false;
    }
    let (written, wanted) = (words(written), words(wanted));
    let core = |words: &[String]| -> Vec<String> {
        words.iter().filter(|word| !FILLERS.contains(&word.as_str())).cloned().collect()
    };
    let akin =
        |a: &str, b: &str| a == b || SYNONYMS.iter().any(|group| group.contains(&a) && group.contains(&b));
    let (written_core, wanted_core) = (core(&written), core(&wanted));
    match (&written[..], &wanted[..]) {
        _ if !written_core.is_empty() && written_core == wanted_core => true,
        ([word], [last]) => akin(word, last),
        ([word], [first, last]) => akin(word, last) && !["old", "new", "exclude", "skip"].contains(&&**first),
        _ => false,
    }
}
