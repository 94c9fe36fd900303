//! What an agent puts between one of its parts and the envelope.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{Envelope, Error};
use crate::domain::action::Action;

/// Leave to go on, with a token to hold until the action has settled, or the reason why not.
type Pass = Result<Option<TaskTrackerToken>, String>;
type Check = dyn Fn(&Action) -> BoxFuture<'static, Pass> + Send + Sync;

/// Sees each action of a part before it is claimed. One that it stops is not recorded.
#[derive(Clone)]
pub(crate) struct Gate(Arc<Check>);

impl Gate {
    pub(crate) fn new(check: impl Fn(&Action) -> BoxFuture<'static, Pass> + Send + Sync + 'static) -> Self {
        Self(Arc::new(check))
    }
}

impl Envelope {
    pub(crate) fn behind(&self, gate: Gate) -> Self {
        let mut envelope = self.clone();
        envelope.gates.push(gate);
        envelope
    }

    /// The outermost comes last, so that a part which is cancelled while it waits at an inner gate does not act.
    pub(super) async fn pass_gates(&self, action: &Action) -> Result<Vec<TaskTrackerToken>, Error> {
        let mut tokens = Vec::new();
        for gate in self.gates.iter().rev() {
            tokens.extend(gate.0(action).await.map_err(Error::NotDone)?);
        }
        Ok(tokens)
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Gate")
    }
}
