use std::any::Any;
use std::sync::Arc;

use serde_json::Value;

use super::Tool;
use crate::domain::{Digest, Id};
use crate::govern::{self, Envelope, Sieve};
use crate::store::Shelf;

/// Says what governs a tool call. It is passed by hand, because a task-local is lost in a spawn.
///
/// In a wake, get it from [`Wake::context`](crate::Wake::context). There is no default: code that wants no
/// governance must say [`Context::ungoverned`].
#[derive(Clone, Debug)]
pub struct Context {
    pub(super) envelope: Option<Envelope>,
    pub(super) key: Option<Digest>,
    /// The `Wake` that it came from, which this module can't name.
    pub(crate) wake: Option<Arc<dyn Any + Send + Sync>>,
    /// The entity's documents and the agent's, if they are not the envelope's.
    pub(crate) shelves: Option<Arc<[Shelf; 2]>>,
    /// Whether a governed tool must put this call to a person, whatever its own rule says.
    pub(crate) needs_approval: bool,
    /// What a governed tool's outcome passes on its way into the audit trail.
    pub(crate) sieve: Option<Arc<dyn Sieve>>,
    /// What the kernel's run that makes the call has read.
    #[cfg(feature = "kernel")]
    pub(crate) exposure: Exposure,
}

/// Where a run stands under its kernel's limits for untrusted content.
#[cfg(feature = "kernel")]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Exposure {
    /// One of them holds, so what the run writes can't be trusted.
    pub(crate) has_read: bool,
    /// One of them does not hold yet, so untrusted text would find rights that it must not have.
    pub(crate) has_rights: bool,
}

impl Context {
    /// The context of an ordinary request, in which a governed tool runs as if it were not wrapped.
    pub fn ungoverned() -> Self {
        Self {
            envelope: None,
            key: None,
            wake: None,
            shelves: None,
            needs_approval: false,
            sieve: None,
            #[cfg(feature = "kernel")]
            exposure: Exposure::default(),
        }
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

    /// The documents of the entity that the call is about, if there is a store.
    pub fn shelf(&self) -> Option<Shelf> {
        self.shelves().map(|[own, _]| own)
    }

    /// The documents that all the agent's entities share, if there is a store.
    pub fn shared_shelf(&self) -> Option<Shelf> {
        self.shelves().map(|[_, shared]| shared)
    }

    /// Refuses a tool that only reads, if the call's delegation leaves it out or has ended.
    pub(crate) async fn lets_use(&self, tool: &(impl Tool + ?Sized)) -> Result<(), govern::Error> {
        match self.envelope().filter(|it| it.mandate().is_some() && !tool.has_effects()) {
            // Boxed, so that the future of every call does not carry it.
            Some(envelope) => Box::pin(envelope.lets_use(&tool.name())).await,
            None => Ok(()),
        }
    }

    fn shelves(&self) -> Option<[Shelf; 2]> {
        self.shelves.as_deref().cloned().or_else(|| self.envelope().map(Envelope::shelves))
    }
}

impl From<Envelope> for Context {
    fn from(envelope: Envelope) -> Self {
        Self { envelope: Some(envelope), ..Self::ungoverned() }
    }
}
