//! `[server]` and its tokens.

use std::num::NonZeroU32;

use serde::Deserialize;
use toml::Spanned;
use wakeloop::server::{self, DEFAULT_ADDRESS, Role};

use super::mistake::Mistake;
use super::place::Place;
use super::value::{Key, Variable, Word, value};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Server {
    pub(super) listen: Key<String>,
    pub(super) token_env: Key<Variable>,
    #[serde(default)]
    pub(super) tokens: Vec<Token>,
    pub(super) runs: Key<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Token {
    pub(super) name: Spanned<String>,
    token_env: Spanned<Variable>,
    #[serde(default)]
    roles: Vec<Word<Role>>,
    entities: Option<Vec<String>>,
    rate: Option<NonZeroU32>,
}

/// A token before it is limited to agents. Files that make the same grant share it.
#[derive(PartialEq)]
pub(super) struct Grant {
    name: String,
    secret: String,
    roles: Vec<Role>,
    entities: Option<Vec<String>>,
    rate: Option<NonZeroU32>,
}

impl Server {
    pub(super) fn address(&self) -> &str {
        value(&self.listen).map_or(DEFAULT_ADDRESS, |address| address.trim())
    }

    /// A file that lists only tokens of its own means to have no other.
    pub(super) fn has_owner(&self) -> bool {
        self.token_env.is_some() || self.tokens.is_empty()
    }
}

impl Token {
    pub(super) fn grant(&self, place: &Place) -> Result<Grant, Mistake> {
        let has = |role: &Role| self.roles.contains(&Word(*role));
        Ok(Grant {
            name: self.name.get_ref().clone(),
            secret: place.secret(&self.token_env)?,
            roles: Grant::ALL_ROLES.into_iter().filter(has).collect(),
            entities: self.entities.clone(),
            rate: self.rate,
        })
    }
}

impl Grant {
    pub(super) const OWNER: &str = "owner";
    const ALL_ROLES: [Role; 3] = [Role::Operator, Role::Approver, Role::Worker];

    pub(super) fn owner(secret: String) -> Self {
        Self { name: Self::OWNER.into(), secret, roles: Self::ALL_ROLES.into(), entities: None, rate: None }
    }

    pub(super) fn application(secret: String) -> Self {
        Self { name: "application".into(), ..Self::owner(secret) }
    }

    pub(super) fn token(self, agents: Vec<String>) -> server::Token {
        let token = server::Token::new(self.name, self.secret).agents(agents);
        let token = self.roles.into_iter().fold(token, server::Token::role);
        let token = self.entities.into_iter().fold(token, server::Token::entities);
        self.rate.into_iter().map(NonZeroU32::get).fold(token, server::Token::rate)
    }
}
