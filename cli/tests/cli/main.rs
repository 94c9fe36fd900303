//! The binary, as a user runs it.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod folder;
mod usage;
