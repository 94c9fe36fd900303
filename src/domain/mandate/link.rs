use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::domain::Invalid;
use crate::domain::clock::Timestamp;

/// Names one link of a delegation, as in `001830000000-9f2c…`. It is no secret.
///
/// It begins with the second at which the link expires, so a revocation knows how long it is needed, and those that
/// are no longer needed sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LinkId {
    pub(crate) expires: Timestamp,
    pub(crate) hash: [u8; 16],
}

impl LinkId {
    /// When the link expires, unless one above it does first.
    pub fn expires(&self) -> Timestamp {
        self.expires
    }
}

impl fmt::Display for LinkId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:012}-{}", self.expires.as_second(), const_hex::encode(self.hash))
    }
}

impl FromStr for LinkId {
    type Err = Invalid;

    /// The error leaves the text out, since a key or a token may have been pasted in its place.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parsed = || {
            let (second, hash) = text.trim().split_once('-')?;
            let expires = Timestamp::from_second(second.parse().ok()?).ok()?;
            Some(Self { expires, hash: const_hex::FromHex::from_hex(hash).ok()? })
        };
        parsed()
            .ok_or(Invalid::OutOfRange { what: "a link's id", allowed: "a number, `-` and 32 hex digits" })
    }
}

impl TryFrom<String> for LinkId {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<LinkId> for String {
    fn from(id: LinkId) -> Self {
        id.to_string()
    }
}
