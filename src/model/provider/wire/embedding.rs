//! The providers' formats for embeddings.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Failure, count, gemini};
use crate::domain::Usage;
use crate::model::Embeddings;

#[derive(Debug)]
pub(in super::super) struct Embedding {
    /// From the model's name and the texts: the path below the base URL, and the body.
    pub write: fn(&str, &[String]) -> (String, Value),
    pub read: fn(&str) -> Result<Embeddings, Failure>,
}

pub(super) const OPENAI: Embedding = Embedding {
    write: |model, texts| ("embeddings".into(), json!({"model": model, "input": texts})),
    read: |document| {
        #[derive(Deserialize)]
        struct Response {
            data: Vec<Item>,
            #[serde(default)]
            usage: Value,
        }
        #[derive(Deserialize)]
        struct Item {
            /// Some compatible servers leave out a zero, or all of them.
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let Response { mut data, usage } = serde_json::from_str(document)?;
        data.sort_by_key(|item| item.index);
        let tokens = count(usage.get("prompt_tokens").unwrap_or(&usage["total_tokens"]));
        Ok(embeddings(data.into_iter().map(|item| item.embedding), tokens))
    },
};

pub(super) const GEMINI: Embedding = Embedding {
    write: |model, texts| {
        let model = gemini::resource(model);
        let request = |text| json!({"model": model, "content": {"parts": [{"text": text}]}});
        let body = json!({"requests": Vec::from_iter(texts.iter().map(request))});
        (format!("v1beta/{model}:batchEmbedContents"), body)
    },
    read: |document| {
        #[derive(Deserialize)]
        struct Response {
            embeddings: Vec<Item>,
            #[serde(default, rename = "usageMetadata")]
            usage: Value,
        }
        #[derive(Deserialize)]
        struct Item {
            values: Vec<f32>,
        }
        let Response { embeddings: items, usage } = serde_json::from_str(document)?;
        Ok(embeddings(items.into_iter().map(|item| item.values), count(&usage["promptTokenCount"])))
    },
};

pub(super) const OLLAMA: Embedding = Embedding {
    write: |model, texts| ("api/embed".into(), json!({"model": model, "input": texts, "truncate": true})),
    read: |document| {
        #[derive(Deserialize)]
        struct Response {
            embeddings: Vec<Vec<f32>>,
            #[serde(default)]
            prompt_eval_count: Value,
        }
        let response: Response = serde_json::from_str(document)?;
        Ok(embeddings(response.embeddings, count(&response.prompt_eval_count)))
    },
};

fn embeddings(vectors: impl IntoIterator<Item = Vec<f32>>, tokens: u64) -> Embeddings {
    Embeddings { vectors: vectors.into_iter().collect(), usage: Usage::new(tokens, 0) }
}
