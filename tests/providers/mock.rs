//! A server that gives scripted responses and records its requests.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::net::TcpListener;
use wakeloop::model::{Delta, Error, Model, Provider, Reply, Request};

use crate::formats::Kind;

pub(crate) const KEY: &str = "key-0123456789";

#[derive(Clone)]
pub(crate) struct Answer {
    status: u16,
    headers: Vec<(&'static str, String)>,
    chunks: Vec<Bytes>,
    hangs: bool,
}

impl Answer {
    pub(crate) fn new(status: u16, body: impl ToString) -> Self {
        Self { status, headers: Vec::new(), chunks: vec![body.to_string().into()], hangs: false }
            .header("content-type", "application/json")
    }

    pub(crate) fn ok(body: impl ToString) -> Self {
        Self::new(200, body)
    }

    /// A stream of `events`, cut with no regard for lines or characters.
    pub(crate) fn stream(kind: Kind, events: &[String]) -> Self {
        let (content_type, body): (_, String) = match kind {
            Kind::Ollama => ("application/x-ndjson", events.join("\n")),
            _ => (
                "text/event-stream",
                events.iter().map(|data| format!(": ping\n\ndata: {data}\r\n\r\n")).collect(),
            ),
        };
        let size = (body.len() / 500).max(3);
        let chunks = body.as_bytes().chunks(size).map(Bytes::copy_from_slice).collect();
        Self { status: 200, headers: Vec::new(), chunks, hangs: false }.header("content-type", content_type)
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    /// Keeps the body open for ever.
    pub(crate) fn hanging(self) -> Self {
        Self { hangs: true, ..self }
    }

    fn into_response(self) -> Response {
        let tail = stream::pending().take(self.hangs.into());
        let body = Body::from_stream(stream::iter(self.chunks).chain(tail).map(Ok::<_, std::io::Error>));
        let response = Response::builder().status(self.status);
        self.headers
            .into_iter()
            .fold(response, |it, (name, value)| it.header(name, value))
            .body(body)
            .unwrap()
    }
}

#[derive(Clone)]
pub(crate) struct Seen {
    pub uri: String,
    pub headers: HeaderMap,
    pub body: Value,
}

pub(crate) struct Mock {
    pub url: String,
    /// A client of this server, with [`KEY`].
    pub model: Provider,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Mock {
    /// Gives `answers` in order, and then the last one again.
    pub(crate) async fn serve(kind: Kind, answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers: Vec<_> = answers.into_iter().collect();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let answer = move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let mut log = log.lock().unwrap();
            let answer = answers[log.len().min(answers.len() - 1)].clone();
            log.push(Seen { uri: uri.to_string(), headers, body: serde_json::from_slice(&body).unwrap() });
            async { answer.into_response() }
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { model: kind.client("m", &url), url, seen }
    }

    /// Answers everything with a greeting.
    pub(crate) async fn greeting(kind: Kind) -> Self {
        Self::serve(kind, [Answer::ok(kind.text(kind.stop()))]).await
    }

    pub(crate) async fn complete(&self) -> Result<Reply, Error> {
        self.model.complete(&Request::new("Hi")).await
    }

    pub(crate) async fn stream(&self) -> (Result<Reply, Error>, Vec<Delta>) {
        let mut deltas = Vec::new();
        let result = self.model.stream(&Request::new("Hi"), &mut |delta| deltas.push(delta)).await;
        (result, deltas)
    }

    /// The body that `request` is sent as.
    pub(crate) async fn sent(&self, request: &Request) -> Value {
        self.model.complete(request).await.unwrap();
        self.last().body
    }

    pub(crate) fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().unwrap().clone()
    }

    pub(crate) fn requests(&self) -> usize {
        self.seen.lock().unwrap().len()
    }
}

impl Kind {
    pub(crate) fn client(self, name: &str, url: &str) -> Provider {
        let provider = Provider::named(self.name(), name).unwrap();
        provider.base_url(url).api_key(KEY).timeout(Duration::from_secs(30))
    }
}
