//! [`proactive()`] and [`Handle`], which put the primitives together.

mod builder;
mod handle;

pub use builder::{Builder, proactive};
pub use handle::Handle;
