//! Real models, from Hugging Face.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod cache;
mod encoders;
mod guardrails;
mod memory;
mod verification;
