//! A credential, and what it allows.

use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::Error;
use crate::domain::Digest;
use crate::domain::text::check_name;

/// Too many to guess over a network.
const SHORTEST_SECRET: usize = 16;
const REQUESTS_A_SECOND: u32 = 20_000;

/// What a token may do besides read. No role includes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Starts, stops, pauses and wakes entities, edits them and their goals, and reads their data.
    Operator,
    /// Approves, denies, answers and resolves.
    Approver,
    /// Runs the wakes of a [remote](super::remote) agent, and so reads its entities' data.
    Worker,
}

/// A bearer token. With no role it is read-only.
///
/// ```
/// use wakeloop::server::{Role, Token};
///
/// # let secret = "a long and random secret";
/// let token = Token::new("acme-on-call", secret).role(Role::Approver).entities(["acme/*"]);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Token {
    pub(super) name: String,
    /// The secret itself is not kept.
    pub(super) digest: Digest,
    length: usize,
    pub(super) roles: Vec<Role>,
    agents: Option<Vec<String>>,
    pub(super) entities: Option<Vec<Pattern>>,
    rate: u32,
}

/// An entity's id, or the beginning of many.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pattern {
    pub(super) start: String,
    pub(super) is_prefix: bool,
}

impl Pattern {
    pub(super) fn matches(&self, entity: &str) -> bool {
        if self.is_prefix { entity.starts_with(&self.start) } else { entity == self.start }
    }
}

impl Token {
    /// The audit trail gives `name` as who decided. The secret needs 16 characters, unless the server
    /// [binds](super::Server::bind) to loopback.
    pub fn new(name: impl Into<String>, secret: impl AsRef<str>) -> Self {
        let secret = secret.as_ref().trim();
        Self {
            name: name.into(),
            digest: Digest::of_text(secret),
            length: secret.len(),
            roles: Vec::new(),
            agents: None,
            entities: None,
            rate: REQUESTS_A_SECOND,
        }
    }

    /// Adds a role.
    pub fn role(mut self, role: Role) -> Self {
        self.roles.push(role);
        self
    }

    /// Limits it to the agents with these names.
    pub fn agents(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { agents: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Limits it to these entities, as if there were no others. A `*` at the end stands for any rest.
    pub fn entities(self, patterns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let pattern = |text: &str| match text.strip_suffix('*') {
            Some(start) => Pattern { start: start.into(), is_prefix: true },
            None => Pattern { start: text.into(), is_prefix: false },
        };
        let mut patterns = Vec::from_iter(patterns.into_iter().map(|text| pattern(text.as_ref())));
        // Listings walk them in order, so none may lie inside another.
        patterns.sort_by(|a, b| a.start.cmp(&b.start).then(b.is_prefix.cmp(&a.is_prefix)));
        patterns.dedup_by(|later, earlier| earlier.matches(&later.start));
        Self { entities: Some(patterns), ..self }
    }

    /// Sets how many requests a second it may make. Default: 20,000.
    pub fn rate(self, requests: u32) -> Self {
        Self { rate: requests, ..self }
    }

    /// A secret that can't be guessed.
    pub fn random_secret() -> Result<String, Error> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::Setting(format!("cannot make a token: {error}")))?;
        Ok(const_hex::encode(bytes))
    }

    /// Returns its rate.
    pub(super) fn check(&self, on_loopback: bool) -> Result<NonZeroU32, Error> {
        check_name("the token's name", &self.name).map_err(crate::Error::from)?;
        let wrong = |what: &str| Error::Setting(format!("the token {:?} {what}", self.name));
        match self.length {
            0 => Err(wrong("is empty")),
            ..SHORTEST_SECRET if !on_loopback => {
                Err(wrong("could be guessed: give it 16 characters or more"))
            }
            _ => NonZeroU32::new(self.rate).ok_or_else(|| wrong("has a rate of zero")),
        }
    }

    pub(super) fn sees_agent(&self, agent: &str) -> bool {
        self.agents.as_ref().is_none_or(|names| names.iter().any(|name| name == agent))
    }

    pub(super) fn sees_entity(&self, entity: &str) -> bool {
        self.entities.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(entity)))
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("name", &self.name).field("roles", &self.roles).finish_non_exhaustive()
    }
}
