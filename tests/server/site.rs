//! A server on a free port, around an agent whose turns the test takes.

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::Value;
use wakeloop::Builder;
use wakeloop::server::{Role, Server, Token};
use wakeloop::store::Database;
use wakeloop::testing::ManualClock;
use wakeloop::testing::suite::{Process, World};

/// Has both roles.
pub(crate) const OWNER: &str = "owner-secret-0123456789";
pub(crate) const READER: &str = "reader-secret-0123456789";
pub(crate) const OPERATOR: &str = "operator-secret-0123456789";
pub(crate) const APPROVER: &str = "approver-secret-0123456789";
/// Has both roles, for the entities `acme/*` alone.
pub(crate) const ACME: &str = "acme-secret-0123456789";

pub(crate) struct Site {
    pub(crate) world: World,
    /// Its agent is called `agent`.
    pub(crate) process: Process,
    pub(crate) url: String,
    client: reqwest::Client,
}

impl Site {
    pub(crate) async fn new() -> Self {
        Self::with(|builder| builder, |server| server).await
    }

    pub(crate) async fn with(
        agent: impl FnOnce(Builder) -> Builder,
        server: impl FnOnce(Server) -> Server,
    ) -> Self {
        let clock = ManualClock::new();
        let world = World::new(Database::memory().await.unwrap().with_clock(clock.clone()), clock);
        let process = world.process(agent).await;
        let listening = server(tokens().agent(process.clone())).bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listening.address());
        tokio::spawn(listening.serve(std::future::pending()));
        let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
        Self { world, process, url, client: client.build().unwrap() }
    }

    /// A request with no credentials.
    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub(crate) async fn get(&self, token: &str, path: &str) -> (StatusCode, Value) {
        answer(self.request(Method::GET, path).bearer_auth(token)).await
    }

    pub(crate) async fn post(&self, token: &str, path: &str, body: Value) -> (StatusCode, Value) {
        answer(self.request(Method::POST, path).bearer_auth(token).json(&body)).await
    }
}

/// A server that knows the five tokens.
pub(crate) fn tokens() -> Server {
    let both = |token: Token| token.role(Role::Operator).role(Role::Approver);
    Server::new()
        .token(both(Token::new("owner", OWNER)))
        .token(Token::new("reader", READER))
        .token(Token::new("operator", OPERATOR).role(Role::Operator))
        .token(Token::new("approver", APPROVER).role(Role::Approver))
        .token(both(Token::new("acme", ACME)).entities(["acme/*"]))
}

/// The status, and the body as JSON or else as a string.
pub(crate) async fn answer(request: RequestBuilder) -> (StatusCode, Value) {
    let response = request.send().await.unwrap();
    let (status, text) = (response.status(), response.text().await.unwrap());
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// A script of `tests/clients`, which is killed when it is dropped.
pub(crate) fn script(name: &str) -> tokio::process::Command {
    let python = std::env::var_os("WAKELOOP_PYTHON").expect("run this test through scripts/test-clients");
    let mut command = tokio::process::Command::new(python);
    command.arg(format!("{}/tests/clients/{name}", env!("CARGO_MANIFEST_DIR"))).kill_on_drop(true);
    command
}

/// Runs one, which must succeed, and returns what it printed.
pub(crate) async fn client(name: &str, arguments: &[&str]) -> String {
    let output = script(name).args(arguments).output().await.unwrap();
    let [printed, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{printed}\n{errors}");
    printed
}
