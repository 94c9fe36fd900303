//! The fabrication guard: `cargo test --test fabrication -- --nocapture` prints its rates.

mod behaviour;
mod rates;
