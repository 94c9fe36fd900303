//! Makes JSON smaller and keeps its shape, so that one long field does not hide those after it.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::text::size_within;

/// Holds any number, and any mark with the punctuation around it.
const MARK: usize = 48;
/// A field gets this much before later ones get any.
const FOR_A_FIELD: usize = 128;
/// More, since a few whole items say more than scraps of many.
const FOR_AN_ITEM: usize = 1_024;

/// The value in `room` bytes at most. Its longest strings and lists give way first, and each cut is marked.
pub(crate) fn shrink(value: &Value, room: usize) -> Cow<'_, Value> {
    within(value, room.max(MARK)).0
}

/// Also returns its size. `room` is at least [`MARK`].
fn within(value: &Value, room: usize) -> (Cow<'_, Value>, usize) {
    if let Some(size) = size_within(value, room) {
        return (Cow::Borrowed(value), size);
    }
    let smaller = match value {
        Value::String(text) => beginning(text, room - MARK).into(),
        Value::Array(items) => first_items(items, room - MARK).into(),
        Value::Object(fields) => fair_shares(fields, room - MARK).into(),
        scalar => scalar.clone(),
    };
    let size = size_within(&smaller, room).unwrap_or(room);
    (Cow::Owned(smaller), size)
}

fn beginning(text: &str, mut left: usize) -> String {
    let overflows = |c: char| size_within(&c, left + 2).map(|quoted| left -= quoted - 2).is_none();
    let kept = text.find(overflows).unwrap_or(text.len());
    format!("{} [cut: {} more bytes]", &text[..kept], text.len() - kept)
}

fn first_items(items: &[Value], mut left: usize) -> Vec<Value> {
    let mut kept = Vec::new();
    for item in items {
        let share = (left / (items.len() - kept.len())).max(FOR_AN_ITEM).min(left);
        if share <= 2 * MARK {
            kept.push(format!("[cut: {} more items]", items.len() - kept.len()).into());
            break;
        }
        let (item, size) = within(item, share - 1);
        left -= size + 1;
        kept.push(item.into_owned());
    }
    kept
}

/// The smallest fields go first, and leave what they don't use to the larger.
fn fair_shares(fields: &Map<String, Value>, mut left: usize) -> Map<String, Value> {
    let size = |field: (&String, &Value)| size_within(&field, left).unwrap_or(usize::MAX);
    let mut by_size = Vec::from_iter(fields.iter().map(|field| (size(field), field)));
    by_size.sort_by_key(|(size, _)| *size);

    let mut kept = Map::new();
    for (at, (size, (key, value))) in by_size.into_iter().enumerate() {
        let share = (left / (fields.len() - at)).max(FOR_A_FIELD).min(left);
        let Some(around) = size_within(key, share).map(|key| key + 2) else { continue };
        if size <= share || around + MARK <= share {
            let (value, size) = within(value, (share - around).max(MARK));
            left -= around + size;
            kept.insert(key.clone(), value.into_owned());
        }
    }
    if kept.len() < fields.len() {
        kept.insert("[cut]".into(), format!("{} more fields", fields.len() - kept.len()).into());
    }
    kept
}
