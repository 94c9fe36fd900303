//! Makes a [rig](rig_agent) agent proactive, with its prompt and tools unchanged.
//!
//! [`RigAgent`] is a rig agent as a [`wakeloop::Agent`], and [`RigModel`] is a rig model as a
//! [`wakeloop::Model`], for reflection.

mod agent;
mod failure;
mod gate;
mod model;
mod recorder;
mod tool;

pub use agent::{Error, RigAgent};
pub use model::RigModel;

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/rig.md")]
struct Manual;
