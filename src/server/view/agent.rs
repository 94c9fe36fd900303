use serde::Serialize;
use utoipa::ToSchema;

/// An agent as a whole.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Agent {
    /// Its name.
    pub name: String,
    /// What its entities are.
    pub kind: AgentKind,
    /// Whether all its entities are paused.
    pub paused: bool,
}

/// What an agent's entities are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentKind {
    /// Each has a loop.
    Proactive,
    /// Each is a standalone run of a kernel.
    Runs,
}
