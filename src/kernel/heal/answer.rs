//! Finds and repairs a structured answer.

use serde_json::Value;

use super::fit::Fit;
use super::syntax::{self, Broken, Reader};
use super::{MAX_BYTES, MAX_CALLS, MAX_PROBLEM, Repair, advice, literal};
use crate::domain::text::cut;

/// The JSON in `text`, repaired like a call's arguments until it fits `schema`.
///
/// # Errors
///
/// Words for the model, if the JSON is missing, cut off or does not fit, or if two different values fit.
pub fn object(text: &str, schema: &Value) -> Result<(Value, Vec<Repair>), String> {
    find(text, schema).map_err(|problem| {
        let problem = cut(&problem, MAX_PROBLEM / 2);
        format!(
            "The answer could not be used: {problem}. Answer with one JSON value that follows the schema."
        )
    })
}

fn find(text: &str, schema: &Value) -> Result<(Value, Vec<Repair>), String> {
    if text.len() > MAX_BYTES {
        return Err(advice::too_large());
    }
    let all = text.trim_start_matches('\u{feff}').trim();
    let mut reader = Reader::new(all);
    if let Ok(node) = reader.value()
        && reader.rest.is_empty()
    {
        let mut fit = Fit::new(schema, all.len());
        fit.repairs.extend(reader.repaired.then_some(Repair::Syntax));
        return fit.value(&node, schema).map(|value| (value, fit.repairs));
    }

    let mut reader = Reader::new(all);
    if reader.eat("<think>") {
        reader.until("</think>").map_err(advice::broken)?;
    }
    let mut found: Result<(Value, Vec<Repair>), String> = Err("it holds no JSON".into());
    let mut ambiguous = false;
    for _ in 0..=MAX_CALLS {
        if reader.take(|c| c != '{' && c != '[').contains("</think>") {
            (found, ambiguous) = (Err("it holds no JSON".into()), false);
        }
        let start = reader.rest;
        if start.is_empty() {
            return if ambiguous { Err("it holds more than one answer".into()) } else { found };
        }
        reader.repaired = false;
        let node = match reader.value() {
            Ok(node) => node,
            // A part of broken JSON must not pass for the whole.
            Err(broken)
                if broken != Broken::Malformed
                    || start[..start.len() - reader.rest.len()].contains([':', '"']) =>
            {
                return Err(advice::broken(broken));
            }
            Err(_) => continue,
        };
        if literal::starts_key(reader.rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace())) {
            return Err(advice::broken(Broken::Malformed));
        }
        let mut fit = Fit::new(schema, start.len() - reader.rest.len());
        fit.repairs.push(Repair::FoundInText);
        fit.repairs.extend(reader.repaired.then_some(Repair::Syntax));
        let citation =
            matches!(node, syntax::Node::List(_)) && schema["type"].as_str().is_some_and(|t| t != "array");
        match (fit.value(&node, schema), &found) {
            _ if citation => {}
            (Ok(value), Ok((other, _))) => ambiguous |= value != *other,
            (Err(_), Ok(_)) => {}
            (fitted, Err(_)) => found = fitted.map(|value| (value, fit.repairs)),
        }
    }
    Err("it holds too many brackets outside the JSON".into())
}
