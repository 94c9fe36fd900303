use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::domain::BoxError;
use crate::{Action, Agent, Transcript, Wake, govern};

/// An agent whose every turn is played by the test, so that a case reads from top to bottom.
#[derive(Clone, Debug)]
pub struct Puppet {
    begun: mpsc::UnboundedSender<Turn>,
    turns: Arc<Mutex<mpsc::UnboundedReceiver<Turn>>>,
}

/// A run that is waiting to be told how it ends. It derefs to its [`Wake`]. If dropped, the agent hangs.
#[derive(Debug)]
pub struct Turn {
    wake: Wake,
    end: oneshot::Sender<Result<Transcript, BoxError>>,
}

impl Default for Puppet {
    fn default() -> Self {
        let (begun, turns) = mpsc::unbounded_channel();
        Self { begun, turns: Arc::new(Mutex::new(turns)) }
    }
}

impl Puppet {
    /// Waits for the agent to be run.
    pub async fn turn(&self) -> Turn {
        self.turns.lock().await.recv().await.expect("the puppet holds a sender")
    }
}

#[async_trait]
impl Agent for Puppet {
    async fn run(&self, wake: Wake) -> Result<Transcript, BoxError> {
        let (end, ended) = oneshot::channel();
        _ = self.begun.send(Turn { wake, end });
        match ended.await {
            Ok(result) => result,
            Err(_) => std::future::pending().await,
        }
    }
}

impl Turn {
    /// Ends the run well.
    pub fn succeed(self) {
        self.end(Ok(Transcript::new("All is well.")));
    }

    /// Ends the run with an error.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.end(Err(error.into()));
    }

    /// Ends the run.
    pub fn end(self, result: Result<Transcript, BoxError>) {
        _ = self.end.send(result);
    }

    /// Performs an action whose effect returns `result`.
    pub async fn act(&self, action: Action, result: &str) -> Result<Value, govern::Error> {
        self.perform(action, async |_| Ok(result)).await
    }

    /// Performs an action whose effect must not run.
    pub async fn act_in_vain(&self, action: Action) -> Result<Value, govern::Error> {
        let mut ran = false;
        let result =
            self.perform(action, |_| std::future::ready(Ok(std::mem::replace(&mut ran, true)))).await;
        assert!(!ran, "the effect ran");
        result
    }

    /// Begins an action, and is cut off in the middle of its effect.
    pub async fn act_and_be_cut_off(&self, action: Action) {
        let (began, has_begun) = oneshot::channel();
        let effect = async move |_| {
            _ = began.send(());
            std::future::pending::<Result<(), BoxError>>().await
        };
        tokio::select! {
            result = self.perform(action, effect) => panic!("the effect did not begin: {result:?}"),
            Ok(()) = has_begun => {}
        }
    }

    /// The payloads of the signals that the wake is shown.
    pub fn payloads(&self) -> Vec<Value> {
        self.signals().map(|signal| signal.payload.clone()).collect()
    }
}

impl std::ops::Deref for Turn {
    type Target = Wake;

    fn deref(&self) -> &Wake {
        &self.wake
    }
}
