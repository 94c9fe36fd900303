//! The addresses of an agent's and an entity's pages, and of their parts of the API.

use std::fmt::Display;

use crate::server::app::Hosted;

#[derive(Clone, Copy)]
pub(super) struct Agent<'a>(pub(super) &'a Hosted);

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) agent: Agent<'a>,
    pub(super) entity: &'a str,
}

impl<'a> Agent<'a> {
    pub(super) fn name(self) -> &'a str {
        self.0.name()
    }

    /// A kernel's standalone runs have none, and so nothing to wake, pause or stop.
    pub(super) fn has_loop(self) -> bool {
        self.0.handle().is_ok()
    }

    pub(super) fn page(self) -> String {
        format!("overview?agent={}", encoded(self.name()))
    }

    pub(super) fn runs(self) -> String {
        format!("runs?agent={}", encoded(self.name()))
    }

    pub(super) fn api(self) -> String {
        format!("v1/agents/{}", encoded(self.name()))
    }

    pub(super) fn events(self) -> String {
        format!("v1/events?agent={}", encoded(self.name()))
    }

    pub(super) fn entity(self, entity: &'a str) -> Place<'a> {
        Place { agent: self, entity }
    }
}

impl Place<'_> {
    pub(super) fn page(self) -> String {
        format!("entity?agent={}&id={}", encoded(self.agent.name()), encoded(self.entity))
    }

    /// The page of the standalone run that this entity is.
    pub(super) fn run(self) -> String {
        format!("run?agent={}&id={}", encoded(self.agent.name()), encoded(self.entity))
    }

    pub(super) fn wake(self, number: impl Display) -> String {
        format!("wake?agent={}&entity={}&number={number}", encoded(self.agent.name()), encoded(self.entity))
    }

    pub(super) fn api(self) -> String {
        format!("{}/entities/{}", self.agent.api(), encoded(self.entity))
    }

    pub(super) fn events(self) -> String {
        format!("{}&entity={}", self.agent.events(), encoded(self.entity))
    }
}

/// As one segment of a path, or one value of a query.
pub(super) fn encoded(text: impl Display) -> impl Display {
    let Ok(encoded) = askama::filters::urlencode_strict(text);
    encoded
}
