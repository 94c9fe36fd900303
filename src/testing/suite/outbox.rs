//! What the cases on governance share: a tool that counts its deliveries, and ways to expect a refusal.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use serde_json::{Value, json};

use super::Turn;
use crate::action::{ActionId, Denial};
use crate::govern::Error;
use crate::tool::{Context, ToolSpec};
use crate::{Action, BoxError, Tool};

/// The tool `send`. Clones share what was sent.
#[derive(Clone, Default)]
pub(super) struct Outbox(Arc<Mutex<Vec<Value>>>);

impl Outbox {
    pub(super) fn sent(&self) -> Vec<Value> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl Tool for Outbox {
    fn spec(&self) -> ToolSpec {
        let properties = json!({"to": {}, "text": {}, "amount": {}});
        ToolSpec::new("send", "Sends.", json!({"type": "object", "properties": properties}))
    }

    async fn call(&self, arguments: Value, _: &Context) -> Result<Value, BoxError> {
        self.0.lock().unwrap().push(arguments);
        Ok("sent".into())
    }
}

pub(super) fn post(text: impl Into<Value>) -> Action {
    Action::new("post", text)
}

/// The action must run.
pub(super) async fn runs(turn: &Turn, action: Action) {
    let mut ran = false;
    let result = turn.perform(action, |_| std::future::ready(Ok(std::mem::replace(&mut ran, true)))).await;
    assert!(ran && result.is_ok(), "the effect did not run: {result:?}");
}

/// The action must be denied.
pub(super) async fn denial(turn: &Turn, action: Action) -> Denial {
    match turn.act_in_vain(action).await {
        Err(Error::Denied(denial)) => denial,
        other => panic!("it was not denied: {other:?}"),
    }
}

/// The action, if it needs approval, must wait for a person.
pub(super) async fn request(turn: &Turn, action: Action) -> ActionId {
    pending(turn.act_in_vain(action.needs_approval()).await)
}

pub(super) fn pending(result: Result<Value, Error>) -> ActionId {
    match result {
        Err(Error::Pending(id)) => id,
        other => panic!("it is not pending: {other:?}"),
    }
}

pub(super) fn assert_told(turn: &Turn, words: &str) {
    assert!(turn.report().contains(words), "no {words:?} in:\n{}", turn.report());
}
