//! What providers, tools and sources share to reach servers, programs and files.

#![cfg_attr(
    not(all(feature = "builtins", feature = "mcp", feature = "providers")),
    allow(dead_code, reason = "each feature uses a part")
)]

#[cfg(feature = "builtins")]
pub(crate) mod file;
#[cfg(any(feature = "builtins", feature = "mcp"))]
pub(crate) mod process;
pub(crate) mod secrets;
pub(crate) mod wait;
#[cfg(feature = "builtins")]
pub(crate) mod web;
