//! The providers, over real HTTP against mock servers on loopback.
#![cfg(feature = "providers")]
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod conversation;
mod embeddings;
mod environment;
mod failures;
mod formats;
mod mock;
mod replies;
mod schemas;
mod secrets;
