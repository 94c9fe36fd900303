//! Showing a value to a detector as text, and taking what it found out of the value.

use serde_json::Value;

use super::{Finding, prompts};

const AFTER_KEY: &str = ": ";
const AFTER_VALUE: &str = "\n";

/// Lines of `key: value`, so that a rule sees a password next to its name and a judge reads all at once.
pub(super) fn flattened(value: &Value) -> String {
    let mut text = String::new();
    rewrite(&mut value.clone(), &mut |piece, after| {
        text.extend([piece, after]);
        None
    });
    text.truncate(text.len() - if text.ends_with(AFTER_VALUE) { AFTER_VALUE.len() } else { 0 });
    text
}

/// Sorts findings, and makes one of those that overlap.
pub(super) fn merged(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.span.start);
    findings.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        overlaps
    });
    findings
}

/// Puts a mark in the place of each of the [`merged`] findings in the [`flattened`] value.
pub(super) fn mask(value: &mut Value, mut findings: &[Finding]) {
    let mut next = 0;
    rewrite(value, &mut |piece, after| {
        let (start, end) = (next, next + piece.len());
        next = end + after.len();
        findings = &findings[findings.partition_point(|finding| finding.span.end <= start)..];
        let (mut masked, mut done) = (String::new(), 0);
        for Finding { kind, span } in findings.iter().take_while(|finding| finding.span.start < end) {
            let from = piece.floor_char_boundary(span.start.saturating_sub(start)).max(done);
            masked.extend([&piece[done..from], &prompts::redacted(kind)]);
            done = piece.ceil_char_boundary(span.end - start);
        }
        (!masked.is_empty()).then(|| masked + &piece[done..])
    });
}

/// Offers each key and scalar in turn, with what follows it in the text, and takes any replacement.
fn rewrite(value: &mut Value, offer: &mut impl FnMut(&str, &str) -> Option<String>) {
    let replacement = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| rewrite(item, offer)),
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                let key = offer(&key, AFTER_KEY).unwrap_or(key);
                rewrite(&mut field, offer);
                // Two keys may have become the same mark.
                let key = if fields.contains_key(&key) { format!("{key}{}", fields.len()) } else { key };
                fields.insert(key, field);
            }
            return;
        }
        Value::String(text) => offer(text, AFTER_VALUE),
        _ => offer(&value.to_string(), AFTER_VALUE),
    };
    if let Some(text) = replacement {
        *value = text.into();
    }
}
