//! Makes any agent loop proactive.

pub mod domain;
pub mod model;
