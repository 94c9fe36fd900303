//! The server, over real connections on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod a2a;
mod api;
mod audit;
mod dashboard;
mod delegation;
mod health;
mod mcp;
mod notices;
mod remote;
mod site;
mod webhooks;
