mod replies;
mod requests;

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use wakeloop::tool::{Http, ToolSpec};

const TOKEN: &str = "hush/hush-hush";

/// A server that keeps each request and its body.
struct Api {
    url: String,
    requests: Arc<Mutex<Vec<(Parts, String)>>>,
}

impl Api {
    /// It answers by the request's path and query.
    async fn new<R: IntoResponse>(answer: impl Fn(&str) -> R + Clone + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let kept = requests.clone();
        let handler = async move |request: Parts, body: String| -> Response {
            let response = answer(&request.uri.to_string()).into_response();
            kept.lock().unwrap().push((request, body));
            response
        };
        let (host, _) = crate::serve(Router::new().fallback(handler)).await;
        Self { url: format!("http://{host}"), requests }
    }

    fn tool(&self, method: &str, path: &str) -> Http {
        tool(method, &format!("{}{path}", self.url))
    }

    fn count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// The last request's method and target, and its body or null.
    fn last(&self) -> (String, Value) {
        let (request, body) = self.requests.lock().unwrap().last().unwrap().clone();
        (format!("{} {}", request.method, request.uri), serde_json::from_str(&body).unwrap_or_default())
    }

    fn header(&self, name: &str) -> Option<String> {
        Some(self.requests.lock().unwrap().last()?.0.headers.get(name)?.to_str().unwrap().into())
    }
}

fn spec() -> ToolSpec {
    ToolSpec::new("post", "Posts.", json!({"properties": {"id": {}, "text": {}, "channel": {}}}))
}

fn tool(method: &str, url: &str) -> Http {
    Http::new(spec(), method, url).unwrap()
}
