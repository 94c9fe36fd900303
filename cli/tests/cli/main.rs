//! The binary, as a user runs it.

#![cfg(unix)]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod a2a;
mod artifacts;
#[path = "../../../tests/server/audit.rs"]
mod audit;
mod backtest;
mod beside;
mod checking;
mod configuration;
mod decisions;
mod embed;
mod encoders;
mod entities;
mod folder;
mod goals;
mod guardrails;
mod identity;
mod ledger;
mod listings;
mod logging;
mod manual;
mod memory;
mod mutants;
#[path = "../../../tests/fuzz/mutate.rs"]
mod mutate;
mod routing;
mod running;
mod service;
mod serving;
mod skills;
mod stand_in;
mod starters;
mod stdio;
mod stocked;
mod strategies;
#[cfg(feature = "otel")]
mod traces;
mod usage;
mod verification;
