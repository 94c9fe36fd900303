use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use crate::model::{Error, Model, Reply, Request};

/// A model that gives the answers it was handed, in order, and remembers what it was asked. Clones share
/// one script, and a call past its end fails.
///
/// ```
/// let model = wakeloop::testing::ScriptedModel::default();
/// model.say("Hello.").say(serde_json::json!({"changed": false}));
/// ```
#[derive(Clone, Debug, Default)]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    answers: VecDeque<Result<Reply, Error>>,
    requests: Vec<Request>,
}

impl ScriptedModel {
    /// Adds a reply of this text or JSON.
    pub fn say(&self, text: impl ToString) -> &Self {
        self.answer(Ok(Reply::from_text(text.to_string())))
    }

    /// Adds any reply, or an error.
    pub fn answer(&self, answer: Result<Reply, Error>) -> &Self {
        self.script().answers.push_back(answer);
        self
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.script().requests.clone()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        let mut script = self.script();
        script.requests.push(request.clone());
        script
            .answers
            .pop_front()
            .unwrap_or_else(|| Err(Error::BadRequest("the script has no more answers".into())))
    }
}
