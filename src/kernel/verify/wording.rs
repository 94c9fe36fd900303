//! JSON as sentences, since an entailment model was trained on nothing else.

use serde_json::{Map, Value};

use crate::kernel::fabrication::{is_opinion, words};

/// The keys that may name their object, the likeliest first.
const NAMES: [&str; 9] = ["name", "host", "hostname", "service", "number", "key", "id", "sku", "path"];
/// The most bytes of a name, which every sentence about its object repeats.
const NAME: usize = 80;
/// A string with more words than this says something by itself.
const PHRASE: usize = 4;

/// One value, and what it is the value of.
struct Field<'a> {
    subject: &'a str,
    key: &'a str,
    value: &'a Value,
}

/// The sentences of each object, apart from those of the objects within it.
pub(super) fn records(json: &Value) -> Vec<Vec<String>> {
    let mut records = Vec::new();
    walk("", "result", json, &|_| true, &mut |fields| {
        records.push(fields.iter().map(Field::sentence).collect())
    });
    records
}

/// What a typed answer asserts: each value, and what `of_prose` finds in its longer strings.
pub(super) fn claims(json: &Value, of_prose: fn(&str) -> Vec<String>) -> Vec<String> {
    let mut claims = Vec::new();
    let of_field = |field: &Field<'_>| match field.value {
        Value::Null => Vec::new(),
        Value::String(text) if text.trim().is_empty() => Vec::new(),
        Value::String(text) if text.split_whitespace().count() > PHRASE => of_prose(text),
        _ => vec![field.sentence()],
    };
    walk("", "answer", json, &|key| !is_opinion(key), &mut |fields| {
        claims.extend(fields.iter().flat_map(of_field))
    });
    claims
}

/// Gives `found` the plain fields of each object. `owner` is the subject of the object that has `key`.
fn walk(
    owner: &str,
    key: &str,
    value: &Value,
    wanted: &dyn Fn(&str) -> bool,
    found: &mut dyn FnMut(&[Field<'_>]),
) {
    match value {
        Value::Array(items) if !is_plain(value) => {
            items.iter().for_each(|item| walk(owner, key, item, wanted, found));
        }
        Value::Object(fields) => {
            let (named_by, subject) = subject(owner, key, fields);
            let rest = fields.iter().filter(|(key, _)| wanted(key) && Some(key.as_str()) != named_by);
            let (plain, nested): (Vec<_>, Vec<_>) = rest.partition(|(_, value)| is_plain(value));
            found(&Vec::from_iter(plain.iter().map(|(key, value)| Field { subject: &subject, key, value })));
            nested.iter().for_each(|(key, value)| walk(&subject, key, value, wanted, found));
        }
        _ => found(&[Field { subject: owner, key, value }]),
    }
}

fn is_plain(value: &Value) -> bool {
    let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
    value.as_array().map_or(is_scalar(value), |items| items.iter().all(is_scalar))
}

/// What to call an object, and the key of the field that says so.
fn subject(owner: &str, key: &str, fields: &Map<String, Value>) -> (Option<&'static str>, String) {
    let kind = if matches!(key, "result" | "answer" | "data") { String::new() } else { spoken(key) };
    let name = NAMES.into_iter().find_map(|name| {
        let value = fields.get(name).filter(|it| (it.is_string() || it.is_number()) && fields.len() > 1)?;
        Some((name, value, plain(value))).filter(|(.., text)| text.len() <= NAME)
    });
    match name {
        Some((name, value, text)) if value.is_number() => {
            let kind = if kind.is_empty() { name } else { kind.strip_suffix('s').unwrap_or(&kind) };
            (Some(name), format!("{kind} {text}"))
        }
        Some((name, _, text)) => (Some(name), text),
        None if kind.is_empty() => (None, owner.into()),
        None if owner.is_empty() || owner.len() > NAME => (None, format!("the {kind}")),
        None => (None, format!("the {kind} of {owner}")),
    }
}

impl Field<'_> {
    fn sentence(&self) -> String {
        let (key, subject) = (spoken(self.key), self.subject);
        let of = if subject.is_empty() { String::new() } else { format!(" of {subject}") };
        let it = if subject.is_empty() { "It" } else { subject };
        match (self.value, key.strip_prefix("has ")) {
            (Value::Bool(has), Some(what)) => format!("{it} has {}{what}.", if *has { "" } else { "no " }),
            (Value::Bool(is), None) => {
                format!(
                    "{it} is {}{}.",
                    if *is { "" } else { "not " },
                    key.strip_prefix("is ").unwrap_or(&key)
                )
            }
            (Value::Null, _) => format!("There is no {key}{of}."),
            (Value::Array(items), _) if items.is_empty() => format!("There are no {key}{of}."),
            (Value::Array(items), _) => {
                format!("The {key}{of} are {}.", Vec::from_iter(items.iter().map(plain)).join(", "))
            }
            (value, _) => format!("The {key}{of} is {}.", plain(value).trim_end_matches('.')),
        }
    }
}

/// A key in words, unless it is itself a name such as `db-1`.
pub(super) fn spoken(key: &str) -> String {
    let key = &key[..key.floor_char_boundary(NAME)];
    if key.contains(char::is_numeric) && !key.contains('_') {
        key.into()
    } else {
        words::of_name(key).join(" ")
    }
}

pub(super) fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
