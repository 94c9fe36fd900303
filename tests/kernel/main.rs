//! The reasoning kernel, on a scripted model and the manual clock.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod acting;
mod answers;
mod caching;
mod coaching;
mod context;
mod durable;
mod endings;
mod fabrication;
#[cfg(feature = "guardrails")]
mod guardrails;
mod heal;
mod hooks;
#[cfg(unix)]
mod kill;
mod memory;
mod offering;
mod rig;
mod routing;
mod scene;
#[cfg(feature = "skills")]
mod skills;
mod steering;
mod strategies;
mod verification;
mod wakes;
