//! A chain of signed links.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::jwt::{self, Claims};
use crate::domain::Digest;
use crate::domain::clock::Timestamp;
use crate::domain::mandate::{LinkId, Mandate, Party, Refused, Rights};
use crate::domain::receipt::PublicKey;
use crate::domain::text::check_name;

/// Joins the links, and a token's proof to them. No JWT holds one.
pub(super) const JOINT: char = '~';
const MAX_LINKS: usize = 8;
/// With its proof it must fit a header, of which proxies commonly take 8 KiB.
const MAX_BYTES: usize = 7_000;
const MAX_NAME: usize = 50;

/// Rights that one key hands to another, and that one perhaps to a third. It prints as, and parses from, one line.
///
/// Each link is signed by the delegate of the one before. It is of no use without the last delegate's private key.
/// The default has no link, and stands for a key that acts for itself.
#[derive(Clone, Default)]
pub struct Delegation(Vec<Link>);

#[derive(Clone)]
struct Link {
    jwt: String,
    id: LinkId,
    terms: Terms,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Terms {
    pub(super) iss: PublicKey,
    pub(super) sub: PublicKey,
    pub(super) name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) parent: Option<LinkId>,
    pub(super) rights: Rights,
    pub(super) exp: i64,
    /// Random, so that a link which is made again is not the one that was revoked.
    pub(super) jti: String,
}

impl Claims for Terms {
    const TYPE: &str = "wakeloop-link+jwt";

    fn issuer(&self) -> PublicKey {
        self.iss
    }
}

impl Delegation {
    /// The id of its last link, to [revoke](crate::store::Scope::revoke) it by.
    pub fn id(&self) -> Option<LinkId> {
        self.0.last().map(|link| link.id)
    }

    /// The key that it starts from.
    pub fn issuer(&self) -> Option<PublicKey> {
        self.0.first().map(|link| link.terms.iss)
    }

    /// The key that it ends at.
    pub fn holder(&self) -> Option<PublicKey> {
        self.0.last().map(|link| link.terms.sub)
    }

    /// What it comes to, if it goes on from `base`: a [trusted key](Mandate::trusting), or the mandate of its first
    /// links. A link that asks for more than its parent has gets no more.
    ///
    /// Expiry and revocation are checked when the mandate is used. This does not show that whoever sent the
    /// delegation holds it: a server asks for a [token](super::Identity::token).
    pub fn verify(&self, base: &Mandate) -> Result<Mandate, Refused> {
        let known = base.links().count();
        let starts_there =
            self.issuer().is_none_or(|key| base.parties.first().is_some_and(|it| it.key == key));
        if !starts_there || !base.links().eq(self.0.iter().take(known).map(|link| link.id)) {
            return Err(Refused::Untrusted);
        }
        let added = self.0.iter().skip(known);
        let party = |Link { id, terms, .. }: &Link| Party {
            name: terms.name.clone(),
            key: terms.sub,
            link: Some(*id),
        };
        Ok(Mandate {
            parties: base.parties.iter().cloned().chain(added.clone().map(party)).collect(),
            rights: added
                .fold(base.rights().clone(), |rights, link| rights.within(&link.terms.rights))
                .into(),
        })
    }

    /// The same with one more link, which must follow from its last.
    pub(super) fn and(mut self, jwt: &str) -> Result<Self, Refused> {
        if self.0.len() >= MAX_LINKS {
            return Err(Refused::Invalid("it has more than 8 links"));
        }
        if self.0.iter().map(|link| link.jwt.len() + 1).sum::<usize>() + jwt.len() > MAX_BYTES {
            return Err(Refused::Invalid("it has more than 7,000 bytes"));
        }
        let terms = jwt::open::<Terms>(jwt)?;
        if terms.parent != self.id() || self.holder().is_some_and(|holder| holder != terms.iss) {
            return Err(Refused::Invalid("a link does not follow from the one before"));
        }
        if terms.name.len() > MAX_NAME || check_name("a name", &terms.name).is_err() {
            return Err(Refused::Invalid("a delegate's name must be 1 to 50 bytes of printable text"));
        }
        let expires = Timestamp::from_second(terms.exp).ok().filter(|_| terms.exp >= 0);
        let expires = expires.ok_or(Refused::Invalid("a link's expiry is not a time"))?;
        // The signature is left out, so that no other spelling of it gets past a revocation.
        let signed = Digest::of_text(jwt.rsplit_once('.').map_or(jwt, |(signed, _)| signed));
        let id = LinkId { expires, hash: std::array::from_fn(|at| signed.bytes()[at]) };
        self.0.push(Link { jwt: jwt.into(), id, terms });
        Ok(self)
    }
}

/// Checks every signature, and that each link follows from the one before.
impl FromStr for Delegation {
    type Err = Refused;

    fn from_str(text: &str) -> Result<Self, Refused> {
        text.trim_start_matches('\u{feff}').trim().split(JOINT).try_fold(Self::default(), Self::and)
    }
}

impl fmt::Display for Delegation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|link| &*link.jwt)).join(&JOINT.to_string()))
    }
}

impl fmt::Debug for Delegation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|link| (&link.terms.name, link.id.to_string()))).finish()
    }
}
