//! An action, whole, with the forms that decide it.

use askama::Template;
use askama::filters::HtmlSafe;
use serde_json::Value;

use super::page::Visitor;
use super::place::{Agent, Place, encoded};
use super::show;
use crate::domain::action::ActionRecord;
use crate::server::view::{self, ActionState};

#[derive(Template)]
#[template(path = "action.html")]
pub(super) struct Card<'a> {
    visitor: &'a Visitor,
    agent: Agent<'a>,
    it: view::Action,
}

impl HtmlSafe for Card<'_> {}

struct Argument<'a> {
    name: Option<&'a str>,
    value: &'a Value,
    is_bound: bool,
}

impl<'a> Card<'a> {
    pub(super) fn new(visitor: &'a Visitor, agent: Agent<'a>, record: &ActionRecord) -> Self {
        let mut it = view::Action::from(record);
        // The record says so only after the entity's next wake.
        if record.has_lapsed(visitor.now) {
            (it.state, it.outcome) = (ActionState::Expired, "expired".into());
        }
        Self { visitor, agent, it }
    }

    /// What it asks of a person, if anything.
    pub(super) fn need(&self) -> Option<&'static str> {
        match self.it.state {
            ActionState::Pending => Some("Approval"),
            ActionState::Asked => Some("Question"),
            ActionState::Unknown => Some("Outcome unknown"),
            _ => None,
        }
    }

    fn tone(&self) -> &'static str {
        match self.it.state {
            ActionState::Running => "live",
            ActionState::Done | ActionState::CarriedOut | ActionState::Answered | ActionState::Approved => {
                "good"
            }
            ActionState::NotDone | ActionState::Denied | ActionState::Rejected => "bad",
            _ => "calm",
        }
    }

    /// Whether its outcome says more than its state.
    fn has_reason(&self) -> bool {
        !matches!(self.it.state, ActionState::Pending | ActionState::Asked)
            && self.it.outcome != show::word(&self.it.state)
    }

    fn place(&self) -> Place<'_> {
        self.agent.entity(&self.it.entity)
    }

    fn api(&self) -> String {
        format!("{}/actions/{}", self.agent.api(), encoded(&self.it.id))
    }

    fn arguments(&self) -> Vec<Argument<'_>> {
        let given = match &self.it.arguments {
            Value::Object(fields) => {
                Vec::from_iter(fields.iter().map(|(name, value)| (Some(&**name), value)))
            }
            whole => vec![(None, whole)],
        };
        let given = given.into_iter().map(|(name, value)| Argument { name, value, is_bound: false });
        let bound =
            self.it.bound.iter().map(|(name, value)| Argument { name: Some(name), value, is_bound: true });
        given.chain(bound).collect()
    }
}
