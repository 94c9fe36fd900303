//! A source, a model and a tool that are each one job for a worker.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk::Desk;
use super::job::{End, Job};
use crate::domain::{BoxError, Usage};
use crate::model::{self, Finish, Message, Model, Reply, Request};
use crate::source::{Look, RetryAfter, Seen, Source};
use crate::tool::{Context, Tool, ToolSpec};

pub(super) struct RemoteSource {
    pub(super) desk: Arc<Desk>,
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Looked {
    cursor: Value,
    news: Option<Value>,
    #[serde(default)]
    more: bool,
}

#[async_trait]
impl Source for RemoteSource {
    async fn look(&self, Look { entity, data, cursor, room }: Look) -> Result<Seen, BoxError> {
        let brief = json!({
            "type": "source", "source": self.name, "entity": entity, "data": data, "cursor": cursor, "room": room,
        });
        match self.desk.have_done(Job::new::<Looked>(brief)?).await {
            Ok(Looked { cursor, news, more }) => Ok(Seen { news, cursor, more }),
            Err(End::Failed(fault)) if let Some(wait) = fault.retry_after() => Err(RetryAfter(wait).into()),
            Err(end) => Err(end.into_error()),
        }
    }
}

pub(super) struct RemoteModel {
    pub(super) desk: Arc<Desk>,
    pub(super) name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answered {
    text: String,
    usage: Option<Usage>,
    #[serde(default)]
    cut_off: bool,
}

#[async_trait]
impl Model for RemoteModel {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request) -> Result<Reply, model::Error> {
        if !request.tools.is_empty() {
            return Err(model::Error::BadRequest("a worker's model can't be offered tools".into()));
        }
        let messages = request.messages.iter().map(|message| match message {
            Message::User(text) => json!({"role": "user", "content": text}),
            Message::Assistant(reply) => json!({"role": "assistant", "content": reply.text}),
            Message::Tool(result) => json!({"role": "user", "content": result.content}),
        });
        let brief = json!({
            "type": "model", "model": self.name, "system": request.system, "messages": Vec::from_iter(messages),
            "schema": request.schema, "max_tokens": request.max_tokens,
        });
        match self.desk.have_done(Job::new::<Answered>(brief).map_err(model::Error::transient)?).await {
            Ok(Answered { text, usage, cut_off }) => {
                let finish = if cut_off { Finish::Length } else { Finish::Complete };
                Ok(Reply { finish, usage: usage.unwrap_or_default(), ..Reply::from_text(text) })
            }
            Err(End::Failed(fault)) => Err(fault.into_model_error()),
            Err(End::Interrupted(how)) => Err(model::Error::Unfinished(how.to_string())),
            Err(untaken @ End::Untaken) => Err(model::Error::transient(untaken.into_error())),
        }
    }
}

/// Carries out a call that a person has approved.
pub(super) struct RemoteTool {
    pub(super) desk: Arc<Desk>,
    pub(super) name: String,
    pub(super) timeout: Duration,
}

#[async_trait]
impl Tool for RemoteTool {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new(&self.name, "", json!({"type": "object"}))
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let brief = json!({
            "type": "tool", "tool": self.name, "entity": context.entity(), "data": context.data(),
            "arguments": arguments, "key": context.key(), "timeout_seconds": self.timeout.as_secs_f64(),
        });
        self.desk.have_done(Job::new::<Value>(brief)?).await.map_err(End::into_error)
    }
}
