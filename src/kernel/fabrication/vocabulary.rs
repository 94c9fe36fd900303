//! The evidence as sets of words and names. Each set is built when a claim first needs it.

use std::cell::OnceCell;
use std::collections::HashSet;

use serde_json::Value;

use super::answer::Sentence;
use super::units::Unit;
use super::words::{self, COMMON, INCOMPLETE, PRESENT, stem};
use super::{Evidence, Standing};

/// The distinct words and names in some text, in lower case and sorted.
pub(super) struct Vocabulary(Vec<String>);

impl Vocabulary {
    pub(super) fn of(text: &str) -> Self {
        let text = text.to_lowercase();
        let names: HashSet<_> = text
            .split(|c: char| !(is_letter(c) || ".-_@+".contains(c)))
            .map(|name| name.trim_matches(['.', '-']))
            .collect();
        let mut all = names.clone();
        for part in names.into_iter().flat_map(parts) {
            all.insert(part);
            all.insert(part.trim_start_matches(char::is_alphabetic).trim_start_matches('0'));
        }
        let mut sorted: Vec<_> = all.into_iter().map(str::to_owned).collect();
        sorted.sort_unstable();
        Self(sorted)
    }

    fn first_from(&self, name: &str) -> &str {
        self.0.get(self.0.partition_point(|other| other.as_str() < name)).map_or("", String::as_str)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.first_from(name) == name
    }

    pub(super) fn has_prefix(&self, prefix: &str) -> bool {
        self.first_from(prefix).starts_with(prefix)
    }

    /// Whether some form of `word` is here.
    pub(super) fn has_form(&self, word: &str) -> bool {
        let stem = stem(word);
        self.has(word)
            || self.has(stem)
            || stem.len() > 3 && self.has_prefix(stem)
            || self.has(&format!("{stem}s"))
    }
}

/// Scripts without spaces are left out, so that a name within them stands alone.
pub(super) fn is_letter(c: char) -> bool {
    c.is_alphanumeric() && c < '\u{2e80}'
}

/// The runs of letters and digits in a name. Dots between digits stay, so that a version is one part.
pub(super) fn parts(name: &str) -> impl Iterator<Item = &str> {
    let digit = |at: usize| name.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let mut start = 0;
    name.char_indices()
        .filter(move |&(at, c)| !(is_letter(c) || c == '.' && at > 0 && digit(at - 1) && digit(at + 1)))
        .chain([(name.len(), ' ')])
        .map(move |(at, c)| &name[std::mem::replace(&mut start, at + c.len_utf8())..at])
        .filter(|part| !part.is_empty())
}

/// Appends a document's keys and values without JSON's escapes, which would run into the next word.
pub(super) fn flatten(value: &Value, out: &mut String) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            out.extend([key, " "]);
            if key.contains(char::is_uppercase) {
                out.extend([&words::of_name(key).join(" "), " "]);
            }
            flatten(value, out);
        }),
        Value::Array(items) => items.iter().for_each(|item| flatten(item, out)),
        Value::String(text) => out.extend([text, "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

pub(super) struct Known<'a> {
    pub(super) evidence: &'a Evidence<'a>,
    pub(super) code: &'a str,
    results: OnceCell<Vec<Value>>,
    given: OnceCell<Vocabulary>,
    observed: OnceCell<Vocabulary>,
    offered: OnceCell<Vocabulary>,
    attempted: OnceCell<Vocabulary>,
}

impl<'a> Known<'a> {
    pub(super) fn new(evidence: &'a Evidence<'a>, code: &'a str) -> Self {
        let [given, observed, offered, attempted] = Default::default();
        Self { evidence, code, results: OnceCell::new(), given, observed, offered, attempted }
    }

    /// Each call's result: its JSON, an array for JSON lines, or else a string.
    pub(super) fn results(&self) -> &[Value] {
        let parse = |text: &str| {
            let lines = || text.lines().map(serde_json::from_str::<Value>).collect::<Result<Value, _>>();
            serde_json::from_str(text).or_else(|_| lines()).unwrap_or_else(|_| text.into())
        };
        self.results.get_or_init(|| self.evidence.calls.iter().map(|call| parse(call.result)).collect())
    }

    /// The arguments of the calls that were done, or of those that were not.
    pub(super) fn arguments(&self, done: bool) -> impl Iterator<Item = &'a Value> {
        let calls = self.evidence.calls.iter();
        calls.filter(move |call| (call.standing == Standing::Done) == done).map(|call| call.arguments)
    }

    pub(super) fn given(&self) -> &Vocabulary {
        self.given.get_or_init(|| Vocabulary::of(&self.evidence.given.join("\n").replace("\\n", "\n")))
    }

    pub(super) fn observed(&self) -> &Vocabulary {
        self.observed.get_or_init(|| {
            let mut text = String::new();
            self.results().iter().chain(self.arguments(true)).for_each(|value| flatten(value, &mut text));
            Vocabulary::of(&text)
        })
    }

    fn offered(&self) -> &Vocabulary {
        self.offered.get_or_init(|| {
            let mut text = String::new();
            for tool in self.evidence.tools {
                text.extend([
                    &tool.name,
                    " ",
                    &words::of_name(&tool.name).join(" "),
                    " ",
                    &tool.description,
                    " ",
                ]);
            }
            Vocabulary::of(&text)
        })
    }

    /// The vocabularies that may support a name in `sentence`. Reporting a failed call repeats its arguments.
    pub(super) fn sources(&self, sentence: &Sentence) -> Vec<&Vocabulary> {
        let mut sources = vec![self.given(), self.observed(), self.offered()];
        if sentence.any(&INCOMPLETE) {
            sources.push(self.attempted.get_or_init(|| {
                let mut text = String::new();
                self.arguments(false).for_each(|value| flatten(value, &mut text));
                Vocabulary::of(&text)
            }));
        }
        sources
    }

    /// Whether a sentence speaks of what the tools cover. If not, it is taken for general knowledge.
    pub(super) fn covers(&self, sentence: &Sentence) -> bool {
        let topical =
            |word: &str| word.len() > 2 && word.starts_with(char::is_alphabetic) && !COMMON.has(word);
        let topics: Vec<_> = sentence.words.iter().filter(|(_, word)| topical(word)).collect();
        let shared =
            topics.iter().filter(|(_, word)| self.offered().has_form(word) || self.observed().has_form(word));
        // General knowledge is often about the very place or product that was looked up.
        let proper = |at: usize| topics.len() > 4 && sentence.text[at..].starts_with(char::is_uppercase);
        let shared = shared.filter(|(at, word)| !proper(*at) && Unit::named(word).is_none()).count();
        let narrates = sentence.words.windows(2).any(|pair| match (pair[0].1.as_str(), pair[1].1.as_str()) {
            ("is" | "are" | "be", _) => false,
            (_, word) => {
                matches!(word, "was" | "were" | "had")
                    || word.len() > 4 && word.ends_with("ed") && !word.ends_with("eed")
            }
        });
        let historical = sentence
            .words
            .iter()
            .any(|(_, word)| word.parse().is_ok_and(|year: u16| (1000..2025).contains(&year)));
        let generic = sentence.words.first().is_some_and(|(_, word)| word == "a" || word == "an");
        let situated = sentence.any(&PRESENT) || topics.len() <= 2 && !generic || narrates && !historical;
        match self.evidence.calls.is_empty() {
            true => shared > 1 || shared == 1 && (situated || topics.len() <= 4),
            false => shared > 0 || situated,
        }
    }
}
