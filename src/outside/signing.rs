//! The signatures of webhooks, in both directions.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hmac::{Hmac, KeyInit as _, Mac as _};
use sha2::Sha256;

/// The headers of Standard Webhooks.
pub(crate) const ID: &str = "webhook-id";
pub(crate) const TIMESTAMP: &str = "webhook-timestamp";
pub(crate) const SIGNATURE: &str = "webhook-signature";

/// A key for HMAC-SHA256.
#[derive(Clone)]
pub(crate) struct Key(Hmac<Sha256>);

impl Key {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self, &'static str> {
        let mac = Hmac::new_from_slice(bytes).ok().filter(|_| !bytes.is_empty());
        mac.map(Self).ok_or("the secret is empty")
    }

    /// A secret as Standard Webhooks writes it. The official libraries also take it without prefix or padding.
    pub(crate) fn standard(secret: &str) -> Result<Self, &'static str> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(secret.trim().trim_start_matches("whsec_"));
        Self::new(&bytes.map_err(|_| "the secret must be `whsec_` and then base64")?)
    }

    pub(crate) fn tag(&self, parts: &[&[u8]]) -> [u8; 32] {
        parts.iter().fold(self.0.clone(), |mac, part| mac.chain_update(part)).finalize().into_bytes().into()
    }

    /// One entry of the [`SIGNATURE`] header.
    pub(crate) fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        format!("v1,{}", STANDARD.encode(self.tag(&[format!("{id}.{timestamp}.").as_bytes(), body])))
    }
}
