//! The checks that need no walk: simple types, choices and bounds.

use serde_json::{Number, Value};

use super::fit::Schema;
use super::names::only;
use super::syntax::{Fields, Node};
use crate::domain::text::one_line;

/// Each keyword, what it demands, and the test of a size against it.
type Bound = (&'static str, &'static str, fn(&f64, &f64) -> bool);

const NUMBER: [Bound; 4] = [
    ("minimum", "be at least", f64::ge),
    ("maximum", "be at most", f64::le),
    ("exclusiveMinimum", "be above", f64::gt),
    ("exclusiveMaximum", "be below", f64::lt),
];
const STRING: [Bound; 2] =
    [("minLength", "have a length of at least", f64::ge), ("maxLength", "have a length of at most", f64::le)];
const ARRAY: [Bound; 2] =
    [("minItems", "have a length of at least", f64::ge), ("maxItems", "have a length of at most", f64::le)];

pub(super) fn constrains(keyword: &str) -> bool {
    matches!(keyword, "type" | "enum" | "const" | "required" | "items")
        || NUMBER.iter().chain(&STRING).chain(&ARRAY).any(|(bound, ..)| *bound == keyword)
}

/// The value of a scalar whose type is allowed as it stands.
pub(super) fn exact(node: &Node<'_>, allows: impl Fn(&str) -> bool) -> Option<Value> {
    match node {
        Node::Null if allows("null") => Some(Value::Null),
        Node::Bool(truth) if allows("boolean") => Some((*truth).into()),
        Node::Number(digits) if allows("number") => {
            // A whole number beyond 64 bits would be rounded.
            let whole = !digits.contains(['.', 'e', 'E']) && digits != "-0";
            digits.parse::<Number>().ok().filter(|number| !(whole && number.is_f64())).map(Value::Number)
        }
        Node::Number(digits) if allows("integer") => integer(digits).map(Value::Number),
        _ if allows("string") => node.text().map(Value::from),
        _ => None,
    }
}

fn integer(digits: &str) -> Option<Number> {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let zeros = exponent.parse::<u32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let significant: i128 =
        if fraction.is_empty() { whole.parse() } else { [whole, fraction].concat().parse() }.ok()?;
    Number::from_i128(significant.checked_mul(10_i128.checked_pow(zeros)?)?)
}

/// The value in `{"type": "string", "value": …}`, which models copy from the shape of the schema.
pub(super) fn described<'n, 'a>(fields: &'n Fields<'a>) -> Option<&'n Node<'a>> {
    let is_type = |node: &Node<'_>| matches!(node.text(), Some("string" | "integer" | "number" | "boolean"));
    let (key, value) = only(fields.iter().filter(|(key, node)| !(key == "type" && is_type(node))))?;
    (key == "value").then_some(value)
}

/// Checks `enum` and `const`. True if the value had to be respelled as one of the choices.
pub(super) fn choose(value: &mut Value, schema: &Schema) -> Result<bool, String> {
    let choices = match (schema.get("const"), schema.get("enum")) {
        (Some(one), _) => std::slice::from_ref(one),
        (None, Some(Value::Array(choices))) => choices,
        _ => return Ok(false),
    };
    let float = |choice: &Value| (choice.is_f64() || value.is_f64()) && choice.as_f64() == value.as_f64();
    if choices.iter().any(|choice| choice == value || float(choice)) {
        return Ok(false);
    }
    let spelling = |value: &Value| {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
        // Case tells `mW` from `MW` and `MBps` from `Mbps`, and a leading hyphen reverses a sort.
        let mixed =
            |word: &str| word.contains(char::is_lowercase) && word.chars().skip(1).any(char::is_uppercase);
        if text.len() > 2 && !text.split([' ', '-', '_']).any(mixed) && text.starts_with(char::is_alphabetic)
        {
            text.to_lowercase().replace([' ', '-'], "_")
        } else {
            text
        }
    };
    let written = spelling(value);
    let choice = only(choices.iter().filter(|choice| spelling(choice) == written));
    *value = choice.ok_or_else(|| format!("must be {}", list(choices)))?.clone();
    Ok(true)
}

pub(super) fn bounds(value: &Value, schema: &Schema) -> Result<(), String> {
    let (size, bounds): (_, &[Bound]) = match value {
        Value::Number(number) => (number.as_f64().unwrap_or_default(), &NUMBER),
        Value::String(text) => (text.chars().count() as f64, &STRING),
        Value::Array(items) => (items.len() as f64, &ARRAY),
        _ => return Ok(()),
    };
    for (keyword, demand, holds) in bounds {
        if let Some(limit) = schema.get(*keyword).and_then(Value::as_f64)
            && !holds(&size, &limit)
        {
            return Err(format!("must {demand} {limit}"));
        }
    }
    Ok(())
}

pub(super) fn list(choices: &[Value]) -> String {
    one_line(&choices.iter().take(40).map(Value::to_string).collect::<Vec<_>>().join(" or "), 250)
}
