//! How a worker would have its tool governed.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::domain::Invalid;
use crate::domain::action::{self, WrittenCap};
use crate::domain::clock::IntoDuration as _;
use crate::tool::{Governed, Tool, governed};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rules {
    subject: Vec<String>,
    bind: BTreeMap<String, String>,
    approval: bool,
    approval_lasts: Option<Span>,
    hold: Option<String>,
    idempotent: bool,
    timeout: Option<Span>,
    once: bool,
    once_per: Option<Span>,
    hold_repeats_for: Option<Span>,
    caps: Vec<WrittenCap>,
}

/// A duration such as `"15m"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Span(pub(super) Duration);

impl TryFrom<String> for Span {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.into_duration().map(Self)
    }
}

impl Rules {
    pub(super) fn timeout(&self) -> Duration {
        self.timeout.map_or_else(|| action::Rules::default().timeout, |timeout| timeout.0)
    }

    /// Of several rules on repeats, the strictest holds.
    pub(super) fn govern(&self, tool: impl Tool) -> Governed {
        let tool = governed(tool).subject(&self.subject).timeout(self.timeout());
        let tool = self.bind.iter().fold(tool, |tool, (argument, pointer)| tool.bind(argument, pointer));
        let tool = self.caps.iter().fold(tool, |tool, cap| tool.cap(cap.0.clone()));
        let tool = self.approval_lasts.iter().fold(tool, |tool, lasts| tool.approval_lasts(lasts.0));
        let tool = match (self.once, self.once_per, self.hold_repeats_for) {
            (true, _, _) => tool.once(),
            (_, Some(window), _) => tool.once_per(window.0),
            (_, _, Some(window)) => tool.hold_repeats_for(window.0),
            _ => tool,
        };
        let (approval, hold) = (self.approval, self.hold.clone());
        let tool = tool.needs_approval_if(move |_, _| approval).hold_if(move |_, _| hold.clone());
        if self.idempotent { tool.idempotent() } else { tool }
    }
}
