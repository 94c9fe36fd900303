use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

/// A SHA-256 hash, written as 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 32]);

impl Digest {
    /// Each part is hashed with its length, so `["a", "bc"]` and `["ab", "c"]` differ.
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// Ignores the order of keys. Unlike RFC 8785, it keeps integers above 2^53 apart.
    pub(crate) fn of_json(mut value: Value) -> Self {
        value.sort_all_objects();
        Self::of(&[value.to_string().as_bytes()])
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The first 64 bits, for a small index whose rare false hits the rules sort out.
    pub fn short(&self) -> i64 {
        let [a, b, c, d, e, f, g, h, ..] = self.0;
        i64::from_be_bytes([a, b, c, d, e, f, g, h])
    }

    /// A number in `0.0..1.0` that is even across digests, for jitter that replays.
    pub(crate) fn fraction(&self) -> f64 {
        f64::from(self.short() as u32) / (f64::from(u32::MAX) + 1.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
