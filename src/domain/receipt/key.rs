use std::fmt;
use std::str::FromStr;

use ed25519_dalek::Signer as _;
use serde::{Deserialize, Serialize};

use crate::domain::Invalid;

/// The secret Ed25519 key that signs receipts or delegations. It parses from 64 hex digits, such as
/// `openssl rand -hex 32` prints, and is never stored or printed.
#[derive(Clone)]
pub struct SigningKey(ed25519_dalek::SigningKey);

/// The key that checks them. It prints as, and parses from, 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(ed25519_dalek::VerifyingKey);

/// An Ed25519 signature, written as 128 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature(#[serde(with = "const_hex::serde::no_prefix")] [u8; 64]);

impl SigningKey {
    /// The key with this secret, which must be random.
    pub fn from_bytes(secret: [u8; 32]) -> Self {
        Self(secret.into())
    }

    /// The key to hand to verifiers.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    #[cfg(feature = "identity")]
    pub(crate) fn secret(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub(crate) fn sign(&self, body: &str) -> Signature {
        Signature(self.0.sign(body.as_bytes()).to_bytes())
    }
}

impl PublicKey {
    #[cfg(feature = "identity")]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub(crate) fn signed(&self, body: &str, signature: &Signature) -> bool {
        self.0.verify_strict(body.as_bytes(), &ed25519_dalek::Signature::from_bytes(&signature.0)).is_ok()
    }
}

/// The error leaves the text out, since it may be a secret.
fn parse(what: &'static str, text: &str) -> Result<[u8; 32], Invalid> {
    let digits = text.trim_start_matches('\u{feff}').trim();
    const_hex::FromHex::from_hex(digits).map_err(|_| Invalid::OutOfRange { what, allowed: "64 hex digits" })
}

impl FromStr for SigningKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        parse("a signing key", text).map(Self::from_bytes)
    }
}

impl FromStr for PublicKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let key = ed25519_dalek::VerifyingKey::from_bytes(&parse("a public key", text)?);
        let key = key.ok().filter(|key| !key.is_weak());
        key.map(Self).ok_or(Invalid::OutOfRange { what: "a public key", allowed: "an Ed25519 key" })
    }
}

impl TryFrom<String> for PublicKey {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&const_hex::encode(self.0.as_bytes()))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey for {}", self.public_key())
    }
}
