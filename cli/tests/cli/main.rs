//! The binary, as a user runs it.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod backtest;
mod decisions;
mod entities;
mod folder;
mod goals;
mod ledger;
mod listings;
mod stocked;
mod usage;
