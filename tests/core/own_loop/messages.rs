//! A server for Anthropic's Messages API, whose every response the test gives.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::soon;

pub(crate) struct Server {
    pub(crate) url: String,
    requests: mpsc::UnboundedReceiver<Ask>,
}

impl Server {
    pub(crate) async fn start() -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let serve = async move |Json(body): Json<Value>| {
            let (response, responded) = oneshot::channel();
            _ = sender.send(Ask { body, response });
            responded.await.unwrap_or_else(|_| StatusCode::GONE.into_response())
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = axum::Router::new().route("/v1/messages", axum::routing::post(serve));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, requests }
    }

    pub(crate) async fn next(&mut self) -> Ask {
        soon(self.requests.recv()).await.unwrap()
    }
}

/// A request that waits for its response. Each reply uses 100 tokens of input and 10 of output.
pub(crate) struct Ask {
    pub(crate) body: Value,
    response: oneshot::Sender<Response>,
}

impl Ask {
    pub(crate) fn prompt(&self) -> String {
        text(&self.body["messages"][0]["content"])
    }

    /// The latest tool result, as the model reads it.
    pub(crate) fn result(&self) -> Result<String, String> {
        let block = &self.body["messages"].as_array().unwrap().last().unwrap()["content"][0];
        assert_eq!(block["type"], "tool_result", "{block}");
        if block["is_error"] == true { Err(text(&block["content"])) } else { Ok(text(&block["content"])) }
    }

    pub(crate) fn say(self, words: impl ToString) {
        self.reply(json!([{"type": "text", "text": words.to_string()}]), "end_turn");
    }

    pub(crate) fn call(self, tool: &str, input: Value) {
        let id = format!("toolu_{}", self.body["messages"].as_array().unwrap().len());
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input});
        self.reply(json!([{"type": "text", "text": format!("I will {tool}.")}, call]), "tool_use");
    }

    pub(crate) fn reply(self, content: Value, stop_reason: &str) {
        let message = json!({
            "id": "msg_1", "type": "message", "role": "assistant", "model": self.body["model"],
            "content": content, "stop_reason": stop_reason, "stop_sequence": null,
            "usage": {"input_tokens": 100, "output_tokens": 10},
        });
        self.respond(Json(message));
    }

    pub(crate) fn respond(self, response: impl IntoResponse) {
        assert!(self.response.send(response.into_response()).is_ok(), "the client should be waiting");
    }
}

/// Content is a string or a list of blocks.
fn text(content: &Value) -> String {
    match content.as_array() {
        Some(blocks) => blocks.iter().filter_map(|block| block["text"].as_str()).collect(),
        None => content.as_str().unwrap().into(),
    }
}
