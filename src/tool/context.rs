use serde_json::Value;

use crate::domain::{Digest, Id};
use crate::govern::Envelope;

/// Says what governs a tool call. It is passed by hand, because a task-local is lost in a spawn.
///
/// In a wake, get it from [`Wake::context`](crate::Wake::context). There is no default: code that wants no
/// governance must say [`Context::ungoverned`].
#[derive(Clone, Debug)]
pub struct Context {
    pub(super) envelope: Option<Envelope>,
    pub(super) key: Option<Digest>,
}

impl Context {
    /// The context of an ordinary request, in which a governed tool runs as if it were not wrapped.
    pub fn ungoverned() -> Self {
        Self { envelope: None, key: None }
    }

    /// The envelope that governs the call, if one does.
    pub fn envelope(&self) -> Option<&Envelope> {
        self.envelope.as_ref()
    }

    /// The entity on whose behalf the call is made.
    pub fn entity(&self) -> Option<&Id> {
        self.envelope().map(Envelope::entity)
    }

    /// The user's data on that entity, or `null`.
    pub fn data(&self) -> &Value {
        self.envelope().map_or(&Value::Null, Envelope::data)
    }

    /// Inside a governed tool, the action's idempotency key.
    pub fn key(&self) -> Option<Digest> {
        self.key
    }
}

impl From<Envelope> for Context {
    fn from(envelope: Envelope) -> Self {
        Self { envelope: Some(envelope), key: None }
    }
}
