//! The MCP server, as rmcp's client and the official Python one see it.

mod access;
mod acting;
mod artifacts;
mod goals;
mod menu;
mod reading;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, ClientConfig, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::watch;
use wakeloop::tool::{Governed, from_schema};
use wakeloop::{Builder, Goal, governed};

use crate::site::{OPERATOR, OWNER, Site, client, tokens};

#[tokio::test]
async fn both_handshakes_lead_to_the_same_tools() {
    let outside = Outside::new();
    let site = started(|agent| agent.tool(&outside.tool("post"))).await;
    let mut old = ClientConfig::default();
    old.protocol_version = ProtocolVersion::V_2025_06_18;
    let url = format!("{}/mcp", site.url);
    let old = Client::open(&url, OPERATOR, old, ClientLifecycleMode::Initialize).await;
    let new = Client::of(&site, OPERATOR).await;

    assert_eq!(old.0.peer_info().unwrap().protocol_version, ProtocolVersion::V_2025_06_18);
    assert_eq!(new.0.peer_info().unwrap().protocol_version, ProtocolVersion::V_2026_07_28);
    assert_eq!(old.names().await, new.names().await);
    assert_eq!(old.ok("post", json!({"text": "old"})).await, "sent");
    assert_eq!(new.ok("post", json!({"text": "new"})).await, "sent");
    assert_eq!(outside.seen(), [json!({"text": "old"}), json!({"text": "new"})]);
}

#[tokio::test]
#[ignore = "run scripts/test-clients"]
async fn the_python_client_works_over_http_in_both_protocols() {
    let outside = Outside::new();
    let site = started(|agent| {
        let agent = agent.goal(Goal::new("Watch", "Watch the build.").pinned());
        agent.tool(&outside.tool("post")).tool(&outside.tool("deploy").needs_approval())
    })
    .await;
    let printed = client("mcp_client.py", &["http", &format!("{}/mcp", site.url), OPERATOR]).await;
    assert_eq!(printed, "legacy 2025-11-25\nauto 2026-07-28\n");
    assert_eq!(outside.seen(), [json!({"text": "legacy"}), json!({"text": "auto"})]);
    assert_eq!(site.process.approvals(None, 10).await.unwrap().len(), 2);
}

/// A site whose agent has the one entity `"e"`.
async fn started(agent: impl FnOnce(Builder) -> Builder) -> Site {
    let site = Site::with(agent, |server| server).await;
    site.process.start("e").await.unwrap();
    site
}

/// A client of another process on the same store.
async fn elsewhere(site: &Site, agent: impl FnOnce(Builder) -> Builder) -> Client {
    let server = tokens().agent(site.world.process(agent).await.clone());
    let listening = server.bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listening.address());
    tokio::spawn(listening.serve(std::future::pending()));
    Client::at(&url, OWNER).await
}

/// The world that tools act on. While it is shut, their effects begin and do not end.
#[derive(Clone)]
struct Outside {
    seen: watch::Sender<Vec<Value>>,
    open: watch::Sender<bool>,
}

impl Outside {
    fn new() -> Self {
        Self { seen: watch::Sender::default(), open: watch::Sender::new(true) }
    }

    fn tool(&self, name: &str) -> Governed {
        self.tool_with(name, json!({"properties": {"text": {"type": "string"}, "to": {"type": "string"}}}))
    }

    fn tool_with(&self, name: &str, schema: Value) -> Governed {
        let outside = self.clone();
        governed(from_schema(name, "Sends it.", schema, move |arguments, _| {
            outside.seen.send_modify(|seen| seen.push(arguments));
            let mut open = outside.open.subscribe();
            async move { Ok(open.wait_for(|open| *open).await.map(|_| "sent")?) }
        }))
    }

    fn seen(&self) -> Vec<Value> {
        self.seen.borrow().clone()
    }

    async fn first_effect(&self) {
        self.seen.subscribe().wait_for(|seen| !seen.is_empty()).await.unwrap();
    }
}

#[derive(Clone)]
struct Client(Arc<RunningService<RoleClient, ClientConfig>>);

impl Client {
    async fn of(site: &Site, token: &str) -> Self {
        Self::at(&format!("{}/mcp", site.url), token).await
    }

    async fn at(url: &str, token: &str) -> Self {
        let current =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        Self::open(url, token, ClientConfig::default(), current).await
    }

    async fn open(url: &str, token: &str, us: ClientConfig, lifecycle: ClientLifecycleMode) -> Self {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let settings = StreamableHttpClientTransportConfig::with_uri(url).auth_header(token);
        let transport = StreamableHttpClientTransport::with_client(http, settings);
        Self(serve_client_with_lifecycle(us, transport, lifecycle).await.unwrap().into())
    }

    async fn names(&self) -> Vec<String> {
        self.0.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into()).collect()
    }

    /// The result as JSON or else as a string, or the text of the tool's error.
    async fn call(&self, tool: &str, arguments: Value) -> Result<Result<Value, String>, ServiceError> {
        let request = CallToolRequestParams::new(tool.to_owned());
        let result = self.0.call_tool(request.with_arguments(arguments.as_object().unwrap().clone())).await?;
        let text = result.content[0].as_text().unwrap().text.clone();
        let failed = result.is_error == Some(true);
        Ok(if failed { Err(text) } else { Ok(serde_json::from_str(&text).unwrap_or(text.into())) })
    }

    async fn ok(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).await.unwrap().expect(tool)
    }

    /// The call must fail with these words.
    async fn refused(&self, tool: &str, arguments: Value, words: &str) -> String {
        let error = self.call(tool, arguments).await.unwrap().expect_err(tool);
        assert!(error.contains(words), "{tool}: {error}");
        error
    }

    async fn report(&self) -> String {
        self.ok("get_report", json!({})).await.as_str().unwrap().into()
    }

    /// One field of every item of a listing, page by page.
    async fn pages(&self, tool: &str, field: &str) -> Vec<Vec<Value>> {
        let (mut pages, mut cursor) = (Vec::new(), Value::Null);
        while pages.is_empty() || !cursor.is_null() {
            let page = self.ok(tool, json!({"cursor": cursor})).await;
            pages.push(page["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect());
            cursor = page["next"].clone();
        }
        pages
    }
}

/// A request of the older protocol, which a stateless server takes with no handshake.
fn bare_call(site: &Site, path: &str, tool: &str, arguments: Value) -> reqwest::RequestBuilder {
    let params = json!({"name": tool, "arguments": arguments});
    site.request(reqwest::Method::POST, path)
        .header("accept", "application/json, text/event-stream")
        .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}))
}

/// Lets the server, which shares this thread, take in what the client has done. Nothing shows when it has.
async fn a_moment() {
    tokio::time::sleep(Duration::from_millis(300)).await;
}
