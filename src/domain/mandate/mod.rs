//! Who acts for whom, and with what rights.

mod link;
mod rights;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use link::LinkId;
#[cfg(feature = "server")]
pub(crate) use rights::Pattern;
pub use rights::{Rights, Role};

use super::Policy;
use super::clock::Timestamp;
use super::receipt::PublicKey;
use super::text::quote;

/// What a delegation comes to once its signatures are checked: who acts for whom, and the rights that are left.
///
/// It holds no signature and opens nothing, so the audit trail keeps it whole. It prints as `scout for bot for ops`.
/// Cloning is cheap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mandate {
    pub(crate) parties: Arc<[Party]>,
    pub(crate) rights: Arc<Rights>,
}

/// One identity in a [`Mandate`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Party {
    /// The name that it is trusted under, or that the one before it gave it.
    pub name: String,
    /// Its key.
    pub key: PublicKey,
    /// The link that delegates to it. The first party has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<LinkId>,
}

/// Why a delegation does not hold. No message quotes a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Refused {
    #[error("the delegation is not valid: {0}")]
    Invalid(&'static str),
    #[error("the delegation does not come from a trusted key")]
    Untrusted,
    #[error("the delegation expired at {0}")]
    Expired(Timestamp),
    #[error("the delegation's link {0} was revoked")]
    Revoked(LinkId),
    #[error("the delegation does not cover the {0} {name}", name = quote(.1, 100))]
    Outside(&'static str, String),
    #[error("it was not begun under this delegation")]
    Unrelated,
}

impl Mandate {
    /// That of a key which you trust with these rights. Every delegation starts from one.
    pub fn trusting(name: impl Into<String>, key: PublicKey, rights: Rights) -> Self {
        Self { parties: [Party { name: name.into(), key, link: None }].into(), rights: rights.into() }
    }

    /// The trusted key first, and whoever acts last.
    pub fn parties(&self) -> &[Party] {
        &self.parties
    }

    /// What all of its links allow.
    pub fn rights(&self) -> &Rights {
        &self.rights
    }

    /// When the first of its links expires, if it has any.
    pub fn expires(&self) -> Option<Timestamp> {
        self.links().map(|link| link.expires).min()
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = LinkId> {
        self.parties.iter().filter_map(|party| party.link)
    }

    /// Whether it is `other`, or was delegated on from it.
    pub(crate) fn extends(&self, other: &Self) -> bool {
        self.parties.starts_with(&other.parties) && self.rights.within(&other.rights) == *self.rights
    }

    /// Whether the same keys act for one another, as they do in a delegation and in its renewal.
    pub(crate) fn has_parties_of(&self, other: &Self) -> bool {
        self.parties.iter().map(|party| party.key).eq(other.parties.iter().map(|party| party.key))
    }

    /// Refuses one that has expired, has a link among the `revoked`, or starts from a key that is no longer trusted.
    pub(crate) fn stands(&self, policy: &Policy, now: Timestamp, revoked: &[LinkId]) -> Result<(), Refused> {
        let starts_from = |keys: &[PublicKey]| self.parties.first().is_some_and(|it| keys.contains(&it.key));
        if !policy.trusted.as_deref().is_none_or(starts_from) {
            return Err(Refused::Untrusted);
        }
        let revoked = self.links().find(|link| revoked.contains(link)).map(Refused::Revoked);
        revoked.or(self.expires().filter(|at| *at <= now).map(Refused::Expired)).map_or(Ok(()), Err)
    }

    /// Refuses work for this entity, with this tool if it takes one, that the rights do not cover.
    pub(crate) fn covers(&self, agent: &str, entity: &str, tool: Option<&str>) -> Result<(), Refused> {
        let (what, name) = match tool {
            _ if !self.rights.has(Role::Operator) && !self.rights.has(Role::Client) => ("role", "operator"),
            _ if !self.rights.cover_agent(agent) => ("agent", agent),
            _ if !self.rights.cover_entity(entity) => ("entity", entity),
            Some(tool) if !self.rights.cover_tool(tool) => ("tool", tool),
            _ => return Ok(()),
        };
        Err(Refused::Outside(what, name.into()))
    }
}

impl fmt::Display for Mandate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&Vec::from_iter(self.parties.iter().rev().map(|party| &*party.name)).join(" for "))
    }
}
