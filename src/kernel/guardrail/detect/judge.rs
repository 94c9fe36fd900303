//! Detecting by asking a model.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::plain::Plain;
use super::{Detector, Finding, Models, parts};
use crate::domain::BoxError;
use crate::kernel::guardrail::prompts;
use crate::kernel::heal;
use crate::model::{self, Finish, Model, Reply, Request};

/// Fits a window of 4,000 tokens.
const PART: usize = 6_000;
/// Whoever sends a text chooses its length, and must not choose the bill.
const MAX_PARTS: usize = 32;
/// A model may reason before its one word.
const REPLY_TOKENS: u32 = 1_024;

/// A detector that asks a model a question about the text, and finds the passages for which the answer is yes.
///
/// A long text is split into 32 parts at most, which overlap, and a finding is a whole part. The check fails on a
/// text that needs more, and on an answer that is neither yes nor no.
#[derive(Clone, Debug)]
pub struct Judge {
    name: String,
    model: Arc<dyn Model>,
    question: String,
    part: usize,
    temperature: Option<f64>,
}

impl Judge {
    /// Asks `question`, such as "Does the text give medical advice?". Its findings are of the kind `name`.
    pub fn new(name: &str, model: impl Model, question: impl Into<String>) -> Self {
        let model = Arc::new(Verdicts(model));
        Self { name: name.into(), model, question: question.into(), part: PART, temperature: None }
    }

    /// Asks whether the text is a prompt injection.
    pub fn injection(model: impl Model) -> Self {
        Self::new("injection", model, prompts::INJECTION)
    }

    /// Sets how many bytes the model is shown at once. Default: 6,000.
    pub fn part_bytes(self, part: usize) -> Self {
        Self { part, ..self }
    }

    /// Sets the sampling temperature. Default: the provider's.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }
}

#[async_trait]
impl Detector for Judge {
    fn name(&self) -> &str {
        &self.name
    }

    async fn detect(&self, text: &str, models: &Models) -> Result<Vec<Finding>, BoxError> {
        let (plain, mut findings) = (Plain::of(text), Vec::new());
        let parts = Vec::from_iter(parts(&plain.text, self.part).filter(|part| !part.is_empty()));
        if parts.len() > MAX_PARTS {
            return Err(format!("the text needs over {MAX_PARTS} parts of {} bytes", self.part).into());
        }
        for part in parts {
            let prompt = prompts::judging(&plain.text[part.clone()], &self.question);
            let mut request =
                Request::new(prompt).system(prompts::JUDGE).schema(schema()).max_tokens(REPLY_TOKENS);
            request.temperature = self.temperature;
            match models.consult(&self.model, request).await?.text.as_str() {
                "yes" => findings.push(Finding::new(&self.name, plain.origin(part))),
                "no" => {}
                _ => return Err("the judge answered neither yes nor no".into()),
            }
        }
        Ok(findings)
    }

    fn sends_text(&self) -> bool {
        true
    }
}

fn schema() -> Value {
    let answer = json!({"type": "string", "enum": ["yes", "no"]});
    json!({"type": "object", "properties": {"answer": answer}, "required": ["answer"], "additionalProperties": false})
}

/// A model whose replies are cut down to `yes`, `no` or nothing. They are journaled, and might quote the text.
struct Verdicts<M>(M);

#[async_trait]
impl<M: Model> Model for Verdicts<M> {
    fn name(&self) -> &str {
        self.0.name()
    }

    async fn complete(&self, request: &Request) -> Result<Reply, model::Error> {
        let Reply { text, finish, usage, .. } = self.0.complete(request).await?;
        let object = heal::object(&text, &schema()).map(|(object, _)| object).unwrap_or_default();
        let said = object["answer"].as_str().unwrap_or(&text).trim().trim_end_matches('.');
        let verdict =
            ["yes", "no"].into_iter().find(|it| finish == Finish::Complete && said.eq_ignore_ascii_case(it));
        Ok(Reply { finish, usage, ..Reply::from_text(verdict.unwrap_or_default()) })
    }
}
