//! What the binary talks to: local servers that record their requests, and a scripted model.

use std::sync::{Arc, LazyLock, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) target: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
}

pub(crate) struct StandIn {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl StandIn {
    /// Answers each request with a 200 that holds what `answer` gives, or never if that is nothing.
    pub(crate) fn new(answer: impl Fn(&Request) -> Option<Value> + Send + Sync + 'static) -> Self {
        let (requests, answer) = (Arc::<Mutex<Vec<_>>>::default(), Arc::new(answer));
        let log = requests.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let body = serde_json::from_slice(&body).unwrap_or_default();
            let request = Request { target: uri.to_string(), headers, body };
            let reply = answer(&request);
            log.lock().unwrap().push(request);
            match reply {
                Some(reply) => Json(reply),
                None => std::future::pending().await,
            }
        };
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        RUNTIME.spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { url, requests }
    }

    /// A Chat Completions server that makes these calls in turn, in every run, and then answers.
    pub(crate) fn model(calls: &[(&'static str, Value)]) -> Self {
        let calls = calls.to_vec();
        Self::new(move |request| Some(scripted(&calls, request)))
    }

    /// The `[model]` section that leads here.
    pub(crate) fn section(&self) -> String {
        format!("[model]\nprovider = 'openai'\nname = 'scripted'\nbase_url = '{}/v1'\n", self.url)
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

pub(crate) fn scripted(calls: &[(&str, Value)], request: &Request) -> Value {
    let message = match calls.get(request.results()) {
        _ if request.body["response_format"].is_object() => {
            json!({"content": json!({"entry": "Reflected.", "changed": true, "next_wake": "suggested", "next_wake_reason": "usual"}).to_string()})
        }
        Some((name, arguments)) if request.body["tools"].is_array() => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            json!({"tool_calls": [{"id": format!("c{}", request.results()), "type": "function", "function": function}]})
        }
        _ => json!({"content": "That is all."}),
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10});
    json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
}

impl Request {
    /// How many tool results a model is shown.
    pub(crate) fn results(&self) -> usize {
        self.body["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool").count()
    }
}
