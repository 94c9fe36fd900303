//! What an agent says of itself.

use std::collections::HashMap;

use a2a::{
    AgentCapabilities, AgentCard, AgentInterface, AgentSkill, HttpAuthSecurityScheme, SecurityScheme,
    TRANSPORT_PROTOCOL_JSONRPC,
};

use crate::domain::text::check_key;
use crate::server::Error;

/// What an agent says of itself. Anyone who can reach the server can read it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Card {
    pub(super) name: String,
    description: String,
    skills: Vec<(String, String)>,
    url: Option<String>,
}

impl Card {
    /// The agent is served at `/a2a/{name}`. Other agents choose it by its description.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), skills: Vec::new(), url: None }
    }

    /// Names something that it can do. With none, its description stands for one.
    pub fn skill(mut self, name: impl Into<String>, description: impl Into<String>) -> Self {
        self.skills.push((name.into(), description.into()));
        self
    }

    /// Sets the URL that calls go to, for a proxy that changes the host or the path. Default: from the request.
    pub fn url(self, url: impl Into<String>) -> Self {
        Self { url: Some(url.into().trim().into()), ..self }
    }

    /// The first mistake in it, without serving it.
    pub fn check(&self) -> Result<(), Error> {
        check_key("the card's name", &self.name).map_err(crate::Error::from)?;
        let is_http =
            |url: &String| reqwest::Url::parse(url).is_ok_and(|it| matches!(it.scheme(), "http" | "https"));
        let wrong = match &self.url {
            _ if self.description.trim().is_empty() => "has no description",
            Some(url) if !is_http(url) => "needs a full http:// or https:// URL",
            _ => return Ok(()),
        };
        Err(Error::Setting(format!("the card {:?} {wrong}", self.name)))
    }

    /// As it is served to someone who has reached the agent at `url`.
    pub(super) fn at(&self, url: String) -> AgentCard {
        let whole = [(self.name.clone(), self.description.clone())];
        let skills = if self.skills.is_empty() { &whole[..] } else { &self.skills[..] };
        let skill = |(name, description): &(String, String)| AgentSkill {
            id: name.clone(),
            name: name.clone(),
            description: description.clone(),
            tags: vec![name.clone()],
            examples: None,
            input_modes: None,
            output_modes: None,
            security_requirements: None,
        };
        let bearer =
            HttpAuthSecurityScheme { scheme: "Bearer".into(), description: None, bearer_format: None };
        AgentCard {
            name: self.name.clone(),
            description: self.description.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            supported_interfaces: vec![AgentInterface::new(
                self.url.clone().unwrap_or(url),
                TRANSPORT_PROTOCOL_JSONRPC,
            )],
            capabilities: AgentCapabilities {
                streaming: Some(true),
                push_notifications: Some(false),
                ..AgentCapabilities::default()
            },
            default_input_modes: vec!["text/plain".into(), "application/json".into()],
            default_output_modes: vec!["text/plain".into()],
            skills: skills.iter().map(skill).collect(),
            provider: None,
            documentation_url: None,
            icon_url: None,
            security_schemes: Some(HashMap::from([("bearer".into(), SecurityScheme::HttpAuth(bearer))])),
            security_requirements: Some(vec![HashMap::from([("bearer".into(), Vec::new())])]),
            signatures: None,
        }
    }
}
