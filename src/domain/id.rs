use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Invalid;
use super::text::check_key;

/// An agent's name or an entity's id: 1 to 512 bytes of printable text, compared exactly.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(Arc<str>);

impl Id {
    /// Checks an entity's id.
    pub fn new(id: &str) -> Result<Self, Invalid> {
        Self::of("the entity's id", id)
    }

    /// The id under which a store keeps what an agent's entities share. No user's entity can have it.
    pub fn shared() -> Self {
        Self("".into())
    }

    pub(crate) fn ours(id: &'static str) -> Self {
        Self(id.into())
    }

    pub(crate) fn of(what: &'static str, id: &str) -> Result<Self, Invalid> {
        check_key(what, id).map(|()| Self(id.into()))
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Id {
    fn eq(&self, other: &&str) -> bool {
        *self.0 == **other
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
