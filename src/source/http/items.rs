//! Finds the items of a list that have not been shown as they now are.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::domain::digest::canonical;
use crate::outside::output::pick;
use crate::source::news::{Room, fingerprint};

/// The hex digits that the cursor keeps of each item's id and of its content.
const ID: usize = 12;
const CONTENT: usize = 8;
const MAX_ITEMS: usize = 3_000;
const GAP: &str = "every item on the pages read is new, so later pages may hold more";

/// The item's fields, or the whole item if none is named.
pub(super) fn narrow(item: Value, fields: &[String]) -> Result<Value, String> {
    if fields.is_empty() {
        return Ok(item);
    }
    let kept = pick(&item, fields);
    if kept.is_empty() { Err(format!("an item has none of the fields {fields:?}")) } else { Ok(kept.into()) }
}

/// The news, the fingerprints to keep, and whether all of it fitted. An item that has left the list is
/// forgotten, so that it is news if it comes back.
pub(super) fn sift(
    list: Value,
    pointer: &str,
    fields: &[String],
    last: &str,
    is_partial: bool,
    room: usize,
) -> Result<(Value, String, Room), String> {
    let Value::Array(items) = list else {
        return Err("the response is not a list: point to the list with `part`".into());
    };
    if items.len() > MAX_ITEMS {
        return Err(format!(
            "the list is over the limit of {MAX_ITEMS} items: narrow it, or use `first_pages`"
        ));
    }
    let last = BTreeMap::from_iter(last.as_bytes().chunks_exact(ID + CONTENT).map(|both| both.split_at(ID)));
    let (mut room, mut met, mut kept) = (Room::new(room), BTreeSet::new(), String::new());
    let (mut new, mut changed, mut overlaps) = (Vec::new(), Vec::new(), false);
    for item in items {
        let id = item.pointer(pointer).filter(|id| !id.is_null());
        let id = id.ok_or_else(|| format!("an item has no id at {pointer:?}"))?;
        let id = fingerprint(&[canonical(id).as_bytes()], ID);
        // A list that grows while it is read repeats an item on the next page.
        if !met.insert(id.clone()) {
            continue;
        }
        let item = narrow(item, fields)?;
        let content = fingerprint(&[canonical(&item).as_bytes()], CONTENT);
        let before = last.get(id.as_bytes()).map(|before| String::from_utf8_lossy(before));
        overlaps |= before.is_some();
        if before.as_deref() != Some(&content)
            && let Some(item) = room.admit(item)
        {
            if before.is_some() { &mut changed } else { &mut new }.push(item);
            kept.extend([id, content]);
        } else if let Some(before) = before {
            kept.extend([id, before.into_owned()]);
        }
    }
    let mut shown = json!({"new": new, "changed": changed});
    if is_partial && !overlaps && !last.is_empty() {
        shown["gap"] = GAP.into();
    }
    Ok((shown, kept, room))
}
