//! Signing and checking one JWT with a receipt's kind of key.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::domain::mandate::Refused;
use crate::domain::receipt::{PublicKey, SigningKey};

/// What comes before the 32 bytes of an Ed25519 secret in PKCS #8 (RFC 8410).
const PKCS8: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(super) trait Claims: Serialize + DeserializeOwned {
    /// The header's `typ`, so that one kind can't pass for another.
    const TYPE: &str;

    fn issuer(&self) -> PublicKey;
}

pub(super) fn sign<C: Claims>(claims: &C, key: &SigningKey) -> Result<String, Refused> {
    let mut header = Header::new(Algorithm::EdDSA);
    header.typ = Some(C::TYPE.into());
    jsonwebtoken::encode(
        &header,
        claims,
        &EncodingKey::from_ed_der(&[PKCS8, key.secret().as_slice()].concat()),
    )
    .map_err(|_| Refused::Invalid("it could not be signed"))
}

/// The claims, if their own issuer signed them. Who that is, and when they expire, is for the caller to judge.
pub(super) fn open<C: Claims>(jwt: &str) -> Result<C, Refused> {
    let unreadable = Refused::Invalid("a part of it is cut off, or is not a JWT of the right kind");
    let claimed = jsonwebtoken::dangerous::insecure_decode::<C>(jwt).ok();
    let claimed = claimed.filter(|it| it.header.typ.as_deref() == Some(C::TYPE)).ok_or(unreadable)?;
    let mut validation = Validation::new(Algorithm::EdDSA);
    // The library would go by this machine's clock, and not by the store's.
    (validation.validate_exp, validation.validate_aud) = (false, false);
    let key = DecodingKey::from_ed_der(claimed.claims.issuer().bytes());
    let opened = jsonwebtoken::decode(jwt, &key, &validation);
    opened.map(|it| it.claims).map_err(|_| Refused::Invalid("a signature does not hold"))
}
