use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::key::{check_word, tag};
use super::record::misfit;
use super::{Artifact, Error, Key};
use crate::domain::text::check_json;

/// A change is one document, and holds the value twice.
const MAX_DATA: usize = 1 << 20;

/// Changes to artifacts, which are [committed](super::Context::commit) all together or not at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    pub(super) writes: BTreeMap<Key, Option<Arc<Value>>>,
}

/// A named edge between two artifacts. It is an artifact itself, so it is hashed, merged and withdrawn like one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// The artifact that rests on the other.
    pub from: Key,
    /// How it does, such as `cites`.
    pub relation: String,
    /// The other.
    pub to: Key,
}

impl Artifact for Link {
    const KIND: &'static str = "sys.link";
}

impl Patch {
    /// Creates or replaces the `T` with this id.
    pub fn put<T: Artifact>(&mut self, id: &str, value: &T) -> Result<Key, Error> {
        let key = Key::of::<T>(id)?;
        let data = serde_json::to_value(value).map_err(|error| misfit(&key, &error))?;
        self.put_json(&key, data).map(|()| key)
    }

    /// The same, with no type.
    pub fn put_json(&mut self, key: &Key, data: Value) -> Result<(), Error> {
        // A key that was deserialized has not been checked.
        let key = Key::new(key.kind(), key.id())?;
        check_json("an artifact", &data, MAX_DATA)?;
        self.writes.insert(key, Some(data.into()));
        Ok(())
    }

    /// Removes an artifact, if it is there.
    pub fn remove(&mut self, key: &Key) {
        self.writes.insert(key.clone(), None);
    }

    /// Says that `from` rests on `to`, and returns the key of the [`Link`].
    pub fn link(&mut self, from: &Key, relation: &str, to: &Key) -> Result<Key, Error> {
        check_word("a link's relation", relation)?;
        // The links from one artifact are thus found by the start of their ids.
        let id = format!("{}/{}", from.tag(), tag(&format!("{relation}/{to}")));
        self.put(&id, &Link { from: from.clone(), relation: relation.into(), to: to.clone() })
    }
}
