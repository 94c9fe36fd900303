//! The envelope: the gate that every side effect passes.

mod envelope;
mod error;
mod gate;
mod mandate;
mod shield;
mod sieve;
mod spend;

pub use envelope::{Envelope, Permit};
pub use error::{Error, NotDone};
pub(crate) use gate::Gate;
#[cfg(feature = "artifacts")]
pub(crate) use shield::Outage;
#[cfg(feature = "kernel")]
pub(crate) use shield::panic_message;
pub(crate) use shield::{Failure, shield};
pub(crate) use sieve::Sieve;
