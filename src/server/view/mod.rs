//! The JSON that the API, the event stream and the binary give out. It is kept apart from the stored records,
//! so that either can change without the other.

mod action;
mod entity;
mod event;
mod wake;

pub(super) use action::state as action_state;
pub use action::{Action, ActionState};
pub use entity::{Cadence, Entity, EntityState, FollowUp, Goal, Signal, SignalState, Spend, Spending};
pub use event::{Event, Happening};
pub use wake::{Detail, Wake};
