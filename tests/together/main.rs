//! Teams, composition and artifacts.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod artifacts;
mod compose;
mod identity;
mod retrieval;
mod stage;
mod team;
