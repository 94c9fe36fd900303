//! The example of a hand-written loop. `adapters/rig` runs these scenarios against its own example.

#![cfg(feature = "providers")]

mod messages;
mod scenarios;

fn example() -> tokio::process::Command {
    tokio::process::Command::new(crate::example("own_loop"))
}
