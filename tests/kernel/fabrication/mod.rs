//! The fabrication guard: `cargo test --test kernel fabrication -- --nocapture` prints its rates.

mod behaviour;
mod rates;
