//! Models and tools that answer at once.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use serde_json::{Value, json};
use wakeloop::model::{Embedder, Embeddings, Error, Reply, Request, ToolCall};
use wakeloop::{Model, Tool, tool};

use crate::inputs::{lines, many};

pub(crate) const ANSWER: &str = "All is well.";

/// Gives its replies in turn, again and again. A request with a schema gets the fields that it names instead.
#[derive(Clone, Default)]
pub(crate) struct Script {
    replies: Vec<Reply>,
    fields: Value,
    turn: Arc<AtomicUsize>,
}

impl Script {
    pub(crate) fn saying(texts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::default().then_saying(texts)
    }

    pub(crate) fn then_saying(mut self, texts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.replies.extend(texts.into_iter().map(Reply::from_text));
        self
    }

    /// Calls `read` for that many pages, one at a time, and then answers.
    pub(crate) fn reading(pages: usize) -> Self {
        Self::calling("read", pages, |page| json!({"page": page}))
    }

    pub(crate) fn calling(tool: &str, times: usize, arguments: impl Fn(usize) -> Value) -> Self {
        let call = |at: usize| {
            let arguments = arguments(at).to_string();
            let calls = vec![ToolCall { id: format!("call-{at}"), name: tool.into(), arguments }];
            Reply { calls, ..Reply::default() }
        };
        Self { replies: many(times, call), ..Self::default() }.then_saying([ANSWER])
    }

    pub(crate) fn with(self, fields: Value) -> Self {
        Self { fields, ..self }
    }
}

#[async_trait]
impl Model for Script {
    fn name(&self) -> &str {
        "script"
    }

    async fn complete(&self, request: &Request) -> Result<Reply, Error> {
        let Some(asked) = request.schema.as_ref().and_then(|schema| schema["properties"].as_object()) else {
            return Ok(self.replies[self.turn.fetch_add(1, Ordering::Relaxed) % self.replies.len()].clone());
        };
        let field = |(name, schema): (&String, &Value)| {
            let value = self.fields.get(name)?;
            let list = schema["minItems"].as_u64().filter(|_| !value.is_array());
            Some((
                name.clone(),
                list.map_or_else(|| value.clone(), |length| json!(vec![value; length as usize])),
            ))
        };
        Ok(Reply::from_text(Value::Object(asked.iter().filter_map(field).collect()).to_string()))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Read {
    page: usize,
}

/// The tool `read`, which has that many pages of that many lines.
pub(crate) fn book(pages: usize, length: usize) -> impl Tool {
    let pages = many(pages, |_| lines(length));
    tool::from_fn("read", "Reads a page.", move |Read { page }, _| {
        std::future::ready(Ok(pages[page].clone()))
    })
}

pub(crate) fn idle_tool(name: &str, description: &str) -> impl Tool + use<> {
    tool::from_fn(name, description, async |Read { page }, _| Ok(page))
}

/// Texts that share words get vectors that are alike.
pub(crate) struct BagOfWords;

#[async_trait]
impl Embedder for BagOfWords {
    fn name(&self) -> &str {
        "bag of words"
    }

    async fn embed(&self, texts: &[&str]) -> Result<Embeddings, Error> {
        let vector = |text: &&str| {
            let mut vector = vec![0.0; 384];
            for word in text.split_whitespace() {
                vector[BuildHasherDefault::<DefaultHasher>::new().hash_one(word) as usize % 384] += 1.0;
            }
            vector
        };
        Ok(Embeddings { vectors: texts.iter().map(vector).collect(), ..Embeddings::default() })
    }
}
