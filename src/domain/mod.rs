//! The vocabulary, and the pure rules that a store applies.

mod tool_spec;
mod usage;

pub use tool_spec::ToolSpec;
pub use usage::Usage;
