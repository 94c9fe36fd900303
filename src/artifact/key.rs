use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Artifact;
use crate::domain::text::{check_name, check_size};
use crate::domain::{Digest, Invalid};

/// With a kind, a producer and a branch beside it, an id still fits in a document's key.
const MAX_ID: usize = 200;

/// Names an artifact by its kind and its id, as in `invoice/2031-07`. The id may hold slashes.
///
/// Among a commit's reads, and as a job's subject, a key with no id stands for the listing of its kind.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(Arc<str>);

impl Key {
    /// Checks a kind, and an id of up to 200 printable bytes.
    pub fn new(kind: &str, id: &str) -> Result<Self, Invalid> {
        check_word("an artifact's kind", kind)?;
        check_size("an artifact's id", id, MAX_ID)?;
        check_name("an artifact's id", id)?;
        Ok(Self::ours(kind, id))
    }

    /// The key of the `T` with this id.
    pub fn of<T: Artifact>(id: &str) -> Result<Self, Invalid> {
        Self::new(T::KIND, id)
    }

    pub(super) fn ours(kind: &str, id: &str) -> Self {
        Self([kind, "/", id].concat().into())
    }

    pub(super) fn listing(kind: &str) -> Self {
        Self::ours(kind, "")
    }

    /// The artifact's kind.
    pub fn kind(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().0
    }

    /// Its id within that kind.
    pub fn id(&self) -> &str {
        self.0.split_once('/').unwrap_or_default().1
    }

    /// Whether it stands for all the artifacts of its kind.
    pub fn is_listing(&self) -> bool {
        self.id().is_empty()
    }

    /// The key as it prints.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Stands for the key in a path that has no room for it.
    pub(super) fn tag(&self) -> String {
        tag(&self.0)
    }
}

pub(super) fn tag(text: &str) -> String {
    const_hex::encode(&Digest::of_text(text).bytes()[..16])
}

/// The name of a kind, a producer or a branch.
pub(super) fn check_word(what: &'static str, word: &str) -> Result<(), Invalid> {
    let plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    let holds = plain && word.len() <= 64 && word.starts_with(|c| c != '.');
    Invalid::unless(holds, what, "1 to 64 of a-z, A-Z, 0-9, `_`, `-` and `.`, with no dot first")
}

impl FromStr for Key {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let malformed =
            Invalid::OutOfRange { what: "an artifact's key", allowed: "a kind, a slash and an id" };
        text.split_once('/').map_or(Err(malformed), |(kind, id)| Self::new(kind, id))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
