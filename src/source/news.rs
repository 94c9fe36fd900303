//! What the built-in sources share: fingerprints, and fitting news into its room.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Look, Seen};
use crate::domain::Digest;
use crate::domain::text::{check_json, cut, quote_json};

/// Kept free for the keys and notes around a list.
const FRAME: usize = 200;

/// The first hex digits of a hash of the parts.
pub(super) fn fingerprint(parts: &[&[u8]], digits: usize) -> String {
    format!("{:.digits$}", Digest::of(parts))
}

/// A cursor that another kind of source left under the same name counts as none.
pub(super) fn cursor<T: DeserializeOwned>(look: &Look) -> Option<T> {
    T::deserialize(look.cursor.as_ref()?).ok()
}

/// The bytes that a report needs for the value.
pub(super) fn size(value: &Value) -> usize {
    quote_json(value, usize::MAX).len()
}

/// The value if it fits, and otherwise its beginning, as a string with a mark.
pub(super) fn fit(value: Value, room: usize) -> Value {
    if check_json("", &value, room).is_ok() && size(&value) <= room {
        return value;
    }
    let text = if let Value::String(text) = value { text } else { value.to_string() };
    let mut limit = room.min(text.len());
    loop {
        let start = Value::from(cut(&text, limit));
        let over = size(&start).saturating_sub(room);
        if over == 0 || limit == 0 {
            return start;
        }
        // An escape makes up to six bytes of one.
        limit = limit.saturating_sub(over.div_ceil(6));
    }
}

/// The room that is left for separate items.
pub(super) struct Room {
    left: usize,
    is_empty: bool,
    is_full: bool,
}

impl Room {
    pub(super) fn new(room: usize) -> Self {
        Self { left: room.saturating_sub(FRAME), is_empty: true, is_full: false }
    }

    /// The item as it is to be shown, or nothing once one has not fitted. The first is cut if need be, or
    /// it would hold up the rest for ever.
    pub(super) fn admit(&mut self, item: Value) -> Option<Value> {
        let item = if self.is_empty { fit(item, self.left) } else { item };
        let needed = size(&item) + 1;
        self.is_full |= !self.is_empty && needed > self.left;
        (self.left, self.is_empty) = (self.left.saturating_sub(needed), false);
        (!self.is_full).then_some(item)
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_full
    }

    /// The news is `shown` if anything was admitted.
    pub(super) fn seen(&self, shown: Value, cursor: Value) -> Seen {
        Seen { news: (!self.is_empty).then_some(shown), cursor, more: self.is_full }
    }
}
