//! The JSON that the API, the event stream and the binary give out. It is kept apart from the stored records,
//! so that either can change without the other.

mod action;
mod agent;
mod entity;
mod event;
mod run;
mod wake;

pub(super) use action::state as action_state;
pub use action::{Action, ActionState};
pub use agent::{Agent, AgentKind};
pub use entity::{Cadence, Entity, EntityState, FollowUp, Goal, Signal, SignalState, Spend, Spending};
pub use event::{Event, Happening};
pub use run::{Call, Ending, EndingStatus, Journal, Run, RunState, RunSummary, Step, StepKind};
pub use wake::{Detail, Ticket, Verified, Wake};
