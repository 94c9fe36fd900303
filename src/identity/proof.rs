//! A bearer token: a delegation, and proof that its sender has the last delegate's key. Without that, whoever holds
//! a chain could drop its last link and have the rights of the one before.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Delegation;
use super::delegation::JOINT;
use super::jwt::{self, Claims};
use crate::domain::clock::{Moment, Timestamp};
use crate::domain::mandate::{LinkId, Mandate, Refused};
use crate::domain::receipt::{PublicKey, SigningKey};

const LASTS: Duration = Duration::from_mins(5);
/// How far a sender's clock may be ahead of the store's.
const SKEW: Duration = Duration::from_mins(5);
const MAX_TOKEN: usize = 8_000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Proof {
    iss: PublicKey,
    aud: String,
    exp: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    link: Option<LinkId>,
}

impl Claims for Proof {
    const TYPE: &str = "wakeloop-proof+jwt";

    fn issuer(&self) -> PublicKey {
        self.iss
    }
}

pub(super) fn token(
    key: &SigningKey,
    delegation: &Delegation,
    audience: &str,
    now: Timestamp,
) -> Result<String, Refused> {
    let (iss, exp) = (key.public_key(), now.plus(LASTS).as_second());
    let proof = jwt::sign(&Proof { iss, aud: audience.into(), exp, link: delegation.id() }, key)?;
    Ok(if delegation.id().is_some() { format!("{delegation}{JOINT}{proof}") } else { proof })
}

/// Checks a [token](super::Identity::token) that was sent to `audience`, as a server does, and returns what it comes
/// to. `trusted` gives the [mandate](Mandate::trusting) of the key that it starts from, if there is one.
pub fn authenticate(
    token: &str,
    audience: &str,
    now: Timestamp,
    trusted: impl FnOnce(PublicKey) -> Option<Mandate>,
) -> Result<Mandate, Refused> {
    if token.len() > MAX_TOKEN {
        return Err(Refused::Invalid("its token has more than 8,000 bytes"));
    }
    let (links, proof) =
        token.rsplit_once(JOINT).map_or((None, token), |(links, proof)| (Some(links), proof));
    let proof = jwt::open::<Proof>(proof).map_err(|refused| match token.parse::<Delegation>() {
        Ok(_) => Refused::Invalid("it came with no proof of its holder's key: send a token made from it"),
        Err(_) => refused,
    })?;
    let delegation = links.map(str::parse::<Delegation>).transpose()?.unwrap_or_default();
    let base = trusted(delegation.issuer().unwrap_or(proof.iss)).ok_or(Refused::Untrusted)?;
    let mandate = delegation.verify(&base)?;
    let holder = mandate.parties.last().map(|party| party.key);
    Err(Refused::Invalid(if holder != Some(proof.iss) || proof.link != delegation.id() {
        "its proof is not by its last delegate, or is for another delegation"
    } else if !is_same(&proof.aud, audience) {
        "its proof is for another audience"
    } else if proof.exp <= now.as_second() {
        "its proof has expired: make a new token"
    } else if proof.exp > now.plus(LASTS + SKEW).as_second() {
        "its proof lasts too long, or its sender's clock is ahead"
    } else {
        return Ok(mandate);
    }))
}

/// An audience is often a URL, which people write with and without a slash at its end.
fn is_same(one: &str, other: &str) -> bool {
    one.trim().trim_end_matches('/') == other.trim().trim_end_matches('/')
}
