//! Another agent as a tool, over the A2A protocol.

mod exchange;

use std::borrow::Cow;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Url;
use serde_json::{Value, json};

use self::exchange::{Exchange, Request};
use super::http::{Failure, client_for_effects};
use super::{Context, Governed, Tool, ToolSpec, governed};
use crate::domain::BoxError;
use crate::govern::NotDone;
use crate::identity::Identity;
use crate::outside::endpoint::Endpoint;
use crate::outside::output::MAX_BYTES;
use crate::outside::template::ENTITY_NAME;

/// Where an agent's card is, below its URL.
pub(crate) const CARD_PATH: &str = "/.well-known/agent-card.json";

/// An agent elsewhere that speaks A2A 1.0. A call sends it one message, and waits for its task.
///
/// ```
/// # fn billing(token: &str) -> Result<impl wakeloop::Tool, wakeloop::BoxError> {
/// use wakeloop::tool::Peer;
///
/// let billing = Peer::new("ask_billing", "Ask about an invoice.", "https://billing.example.com")?;
/// Ok(billing.bearer(token)?.tool())
/// # }
/// ```
///
/// The message's id is the action's key. A refusal is not done, and a timeout is unknown.
#[derive(Clone, Debug)]
#[must_use = "`tool` makes it one"]
pub struct Peer {
    spec: ToolSpec,
    endpoint: Endpoint,
    /// With the audience of its tokens.
    identity: Option<(Identity, String)>,
    max_bytes: usize,
    timeout: Duration,
}

impl Peer {
    /// `url` is that of the agent, or of its card if it ends in `.json`. The card is read at each call, and none of
    /// its words reach the model.
    pub fn new(name: &str, description: &str, url: impl AsRef<str>) -> Result<Self, BoxError> {
        let text = |description: &str| json!({"type": "string", "description": description});
        let properties = json!({
            "message": text("What to ask, with all that the other agent needs to know."),
            "context_id": text("Only to go on with a conversation: its id, from an earlier result."),
            "task_id": text("Only for a task that has not ended: to answer its question or, with an empty message, to see where it stands."),
        });
        let schema = json!({"type": "object", "properties": properties, "required": ["message"]});
        let spec = ToolSpec::new(name, description, schema);
        spec.check()?;
        let endpoint = Endpoint::new(url.as_ref().trim(), client_for_effects()?)?;
        Ok(Self { spec, endpoint, identity: None, max_bytes: MAX_BYTES, timeout: Duration::from_mins(2) })
    }

    /// Sends a bearer token, which goes only to the URL's origin and is kept out of errors and results.
    pub fn bearer(self, token: impl AsRef<str>) -> Result<Self, BoxError> {
        self.secret_header("authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Calls a Wakeloop server with this [audience](crate::server::Server::audience) as an identity, and under the
    /// delegation that it holds. Its tokens are guarded like a bearer token.
    pub fn identity(self, identity: Identity, audience: impl Into<String>) -> Self {
        Self { identity: Some((identity, audience.into())), ..self }
    }

    /// Sends a header, as [`Http::header`](super::Http::header) does.
    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Result<Self, BoxError> {
        self.endpoint.header(name, value.as_ref()).map(|()| self)
    }

    /// Sends a header, and keeps its value out of errors and results.
    pub fn secret_header(mut self, name: &str, value: impl AsRef<str>) -> Result<Self, BoxError> {
        self.endpoint.secret_header(name, value.as_ref()).map(|()| self)
    }

    /// Sets how much of a reply is read. One that is longer leaves the outcome unknown. Default: 1 MiB.
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }

    /// Sets how long a call waits for its task. Default: two minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The tool, whose calls are actions.
    pub fn tool(self) -> Governed {
        governed(Calls(self))
    }

    /// The tool with no governance, for an agent that you know to have no effects.
    pub fn read_only(self) -> impl Tool {
        Calls(self)
    }

    fn card_url(&self, context: &Context) -> Result<Url, String> {
        let entity = context.entity().map(|id| &**id);
        let mut url = self.endpoint.url.fill(|name| entity.filter(|_| name == ENTITY_NAME))?;
        if !url.path().ends_with(".json") {
            url.set_path(&format!("{}{CARD_PATH}", url.path().trim_end_matches('/')));
        }
        Ok(url)
    }
}

struct Calls(Peer);

#[async_trait]
impl Tool for Calls {
    fn spec(&self) -> ToolSpec {
        self.0.spec.clone()
    }

    fn name(&self) -> Cow<'_, str> {
        Cow::Borrowed(&self.0.spec.name)
    }

    fn time_limit(&self) -> Option<Duration> {
        Some(self.0.timeout)
    }

    async fn call(&self, arguments: Value, context: &Context) -> Result<Value, BoxError> {
        let request = Request::new(arguments, context.key()).map_err(NotDone::because)?;
        let card = self.0.card_url(context).map_err(NotDone::because)?;
        let mut exchange = Exchange::new(&self.0);
        let (outcome, endpoint) = (exchange.run(card, request).await, exchange.endpoint);
        match outcome {
            Ok(result) => Ok(endpoint.secrets.out_of_json(result)),
            Err(Failure::NotDone(why)) => Err(NotDone::because(endpoint.blame(&why)).into()),
            Err(Failure::Unknown(why)) => Err(endpoint.blame(&why).into()),
        }
    }
}
