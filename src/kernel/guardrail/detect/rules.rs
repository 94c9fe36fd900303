//! Detecting by regular expressions, with a closer look at each match.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use regex::bytes::{Regex, RegexBuilder};

use super::plain::Plain;
use super::{Detector, Finding, Models, personal, phrases, secrets};
use crate::domain::BoxError;

/// A longer text is read on a thread that may block.
const READ_IN_PLACE: usize = 8_000;
/// After a false match up to this long, the search goes on inside it. Doing so for any would take quadratic time.
const SHORT: usize = 80;

/// Says how many bytes of a match are the real thing, if any are.
pub(super) type Confirm = fn(&str) -> Option<usize>;

/// A kind, an ASCII expression whose first group, if it has one, is the finding, and a closer look at that.
pub(super) type Entry<P = &'static str> = (&'static str, P, Confirm);

pub(super) fn always(found: &str) -> Option<usize> {
    Some(found.len())
}

/// A detector that goes by the form of a text, and knows nothing of its meaning.
///
/// It reads through invisible characters, lookalike letters, and the escapes of JSON, URLs and HTML.
#[derive(Clone, Debug)]
pub struct Rules {
    name: String,
    rules: Result<Arc<[Rule]>, regex::Error>,
    /// Whether it is the user's expression, which may be about the very things that plain text has lost.
    verbatim_too: bool,
}

#[derive(Clone, Debug)]
struct Rule {
    kind: String,
    regex: Regex,
    group: usize,
    confirm: Confirm,
}

impl Rules {
    /// Email addresses, and phone, card, account and identity numbers. It knows no names or street addresses.
    pub fn personal_data() -> Self {
        Self::built_in("personal_data", personal::RULES.iter().copied())
    }

    /// Keys and tokens of known forms, private keys, and passwords in URLs, headers and settings.
    pub fn secrets() -> Self {
        Self::built_in("secrets", secrets::RULES.iter().copied())
    }

    /// The stock phrases of prompt injection, in English. Other wordings pass.
    pub fn injection_phrases() -> Self {
        Self::built_in("injection_phrases", phrases::injection())
    }

    /// Common insults, threats and swear words, in English. Other abuse passes.
    pub fn abusive_phrases() -> Self {
        Self::built_in("abusive_phrases", phrases::abuse())
    }

    /// The matches of an expression in the syntax of the `regex` crate.
    pub fn pattern(name: &str, expression: &str) -> Result<Self, BoxError> {
        let regex = Regex::new(expression)?;
        if regex.is_match(b"") {
            return Err("the pattern matches an empty text, and must need at least one character".into());
        }
        let rule = Rule { kind: name.into(), regex, group: 0, confirm: always };
        Ok(Self { name: name.into(), rules: Ok([rule].into()), verbatim_too: true })
    }

    /// Keeps only the rules for these kinds of finding, such as `["card", "iban"]`.
    pub fn only(self, kinds: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, BoxError> {
        let (all, mut kept) = (self.rules?, Vec::new());
        let mut known = Vec::from_iter(all.iter().map(|rule| rule.kind.as_str()));
        known.dedup();
        let unknown = || format!("the kinds of {} are {}", self.name, known.join(", "));
        for kind in kinds {
            if !known.contains(&kind.as_ref()) {
                return Err(format!("there is no kind `{}`: {}", kind.as_ref(), unknown()).into());
            }
            kept.extend(all.iter().filter(|rule| rule.kind == kind.as_ref()).cloned());
        }
        if kept.is_empty() {
            return Err(format!("name at least one kind: {}", unknown()).into());
        }
        Ok(Self { rules: Ok(kept.into()), ..self })
    }

    fn built_in(name: &str, entries: impl Iterator<Item = Entry<impl AsRef<str>>>) -> Self {
        let rules = entries.map(|(kind, expression, confirm)| {
            let regex = RegexBuilder::new(expression.as_ref()).unicode(false).build()?;
            Ok(Rule { kind: kind.into(), group: usize::from(regex.captures_len() > 1), regex, confirm })
        });
        Self { name: name.into(), rules: rules.collect(), verbatim_too: false }
    }

    fn find(&self, text: &str) -> Result<Vec<Finding>, BoxError> {
        let (plain, mut findings) = (Plain::of(text), Vec::new());
        for rule in self.rules.clone()?.iter() {
            let mut spans = Vec::from_iter(rule.find(&plain.text).into_iter().map(|span| plain.origin(span)));
            if self.verbatim_too && plain.text != text {
                spans.extend(rule.find(text));
            }
            findings.extend(spans.into_iter().map(|span| Finding::new(&rule.kind, span)));
        }
        Ok(findings)
    }
}

impl Rule {
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let (mut spans, mut from, mut groups) = (Vec::new(), 0, self.regex.capture_locations());
        while from < text.len()
            && let Some(whole) = self.regex.captures_read_at(&mut groups, text.as_bytes(), from)
        {
            let (start, end) = groups.get(self.group).unwrap_or((whole.start(), whole.end()));
            let (start, end) = (text.floor_char_boundary(start), text.ceil_char_boundary(end));
            from = match (self.confirm)(&text[start..end]).filter(|bytes| *bytes > 0) {
                Some(bytes) => {
                    spans.push(start..start + bytes);
                    start + bytes
                }
                None if whole.len() <= SHORT => whole.start() + 1,
                None => whole.end(),
            };
        }
        spans
    }
}

#[async_trait]
impl Detector for Rules {
    fn name(&self) -> &str {
        &self.name
    }

    async fn detect(&self, text: &str, _: &Models) -> Result<Vec<Finding>, BoxError> {
        if text.len() <= READ_IN_PLACE {
            return self.find(text);
        }
        let (rules, text) = (self.clone(), text.to_owned());
        // A panic's message may quote the text.
        tokio::task::spawn_blocking(move || rules.find(&text)).await.map_err(|_| "it panicked")?
    }
}
