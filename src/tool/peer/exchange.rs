//! One call of a peer: its card, a message, and looks at the task until that has ended or needs someone.

use std::time::{Duration, Instant};

use a2a::{
    AgentInterface, JsonRpcRequest, JsonRpcResponse, Message, Part, PartContent, Role, SVC_PARAM_VERSION,
    SendMessageResponse, TRANSPORT_PROTOCOL_JSONRPC, Task, TaskState, error_code, methods,
};
use reqwest::{RequestBuilder, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Peer;
use crate::domain::clock::human;
use crate::domain::{BoxError, Digest};
use crate::outside::endpoint::Endpoint;
use crate::outside::output::excerpt;
use crate::outside::web::Body;
use crate::tool::http::{Failure, is_refusal, words};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const SIGN_EVERY: Duration = Duration::from_mins(1);

pub(super) enum Request {
    Send(Box<Message>),
    /// At the task with this id.
    Look(String),
}

impl Request {
    pub(super) fn new(arguments: Value, key: Option<Digest>) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Arguments {
            message: Option<String>,
            context_id: Option<String>,
            task_id: Option<String>,
        }

        let it =
            Arguments::deserialize(arguments).map_err(|error| format!("the arguments are wrong: {error}"))?;
        // Small models fill in every argument that they are offered.
        let [text, context_id, task_id] =
            [it.message, it.context_id, it.task_id].map(|it| it.filter(|text| !text.trim().is_empty()));
        let Some(text) = text else {
            return task_id.map(Self::Look).ok_or_else(|| "the message is empty".into());
        };
        let mut message = Message { context_id, task_id, ..Message::new(Role::User, vec![Part::text(text)]) };
        message.message_id = key.map_or(message.message_id, |key| key.to_string());
        Ok(Self::Send(message.into()))
    }
}

pub(super) struct Exchange<'a> {
    peer: &'a Peer,
    /// The peer's, with the tokens that were made for this call among its secrets.
    pub(super) endpoint: Endpoint,
    signed_at: Option<Instant>,
    /// What to say if the time runs out now.
    standing: Failure,
}

/// Where calls go, and the tenant that they must name.
struct Interface(Url, Option<String>);

impl<'a> Exchange<'a> {
    pub(super) fn new(peer: &'a Peer) -> Self {
        let standing = Failure::NotDone("no message was sent".into());
        Self { peer, endpoint: peer.endpoint.clone(), signed_at: None, standing }
    }

    pub(super) async fn run(&mut self, card: Url, request: Request) -> Result<Value, Failure> {
        let timeout = self.peer.timeout;
        let late = |why: &str| format!("it took longer than {}: {why}", human(timeout));
        let outcome = tokio::time::timeout(timeout, self.converse(card, request)).await;
        outcome.unwrap_or_else(|_| match &self.standing {
            Failure::NotDone(why) => Err(Failure::NotDone(late(why))),
            Failure::Unknown(why) => Err(Failure::Unknown(late(why))),
        })
    }

    /// Makes a token if the peer is called as an identity, and the last one is getting old.
    fn sign(&mut self) -> Result<(), BoxError> {
        let is_due = self.signed_at.is_none_or(|at| at.elapsed() >= SIGN_EVERY);
        if let Some((identity, audience)) = self.peer.identity.as_ref().filter(|_| is_due) {
            self.endpoint.secret_header("authorization", &format!("Bearer {}", identity.token(audience)?))?;
            self.signed_at = Some(Instant::now());
        }
        Ok(())
    }

    async fn converse(&mut self, card: Url, request: Request) -> Result<Value, Failure> {
        self.sign().map_err(|error| Failure::NotDone(error.to_string()))?;
        let interface =
            self.interface(card).await.map_err(|why| Failure::NotDone(format!("its card: {why}")))?;
        let message = match request {
            Request::Look(id) => {
                let task = self.look(&interface, &id).await.map_err(|it| Failure::NotDone(reason(it)))?;
                return Ok(result_of(task));
            }
            Request::Send(message) => message,
        };
        self.standing = Failure::Unknown("the message may have arrived".into());
        // A task whose id is known can be followed across a lost connection, and a restart of the peer.
        let params =
            json!({"message": message, "configuration": {"returnImmediately": true, "historyLength": 0}});
        let mut task = match self.rpc(&interface, methods::SEND_MESSAGE, params).await? {
            SendMessageResponse::Task(task) => task,
            SendMessageResponse::Message(reply) => {
                return Ok(
                    json!({"context_id": reply.context_id, "state": "completed", "text": text_of(&reply.parts)}),
                );
            }
        };
        let (name, mut pause) = (format!("its task {}", self.said(&task.id)), FIRST_PAUSE);
        // A peer may reply to an answer before its task has left the state that asked for it.
        let asked = Some(task.status.clone())
            .filter(|it| it.state == TaskState::InputRequired && message.task_id.is_some());
        self.standing = Failure::Unknown(format!("{name} may still be running"));
        while matches!(task.status.state, TaskState::Unspecified | TaskState::Submitted | TaskState::Working)
            || (asked.as_ref() == Some(&task.status) && pause < LONGEST_PAUSE)
        {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            self.sign().map_err(|error| Failure::Unknown(format!("{name} may still be running: {error}")))?;
            match self.look(&interface, &task.id).await {
                Ok(now) => task = now,
                Err(failure) => {
                    self.standing = Failure::Unknown(format!("{name} could not be read: {}", reason(failure)))
                }
            }
        }
        if task.status.state == TaskState::Rejected {
            let why = task.status.message.map(|it| text_of(&it.parts)).unwrap_or_default();
            return Err(Failure::NotDone(format!("it rejected the task: {}", self.said(&why))));
        }
        Ok(result_of(task))
    }

    async fn interface(&self, url: Url) -> Result<Interface, String> {
        let card: Value = self.fetch(self.endpoint.client.get(url.clone())).await.map_err(reason)?;
        let offered = card["supportedInterfaces"].as_array().into_iter().flatten();
        let spoken = offered.filter_map(|it| AgentInterface::deserialize(it).ok()).filter(|it| {
            it.protocol_binding == TRANSPORT_PROTOCOL_JSONRPC
                && it.protocol_version.split('.').next() == Some("1")
        });
        let mut why_not = "it offers no JSON-RPC interface of A2A 1.0".to_owned();
        for AgentInterface { url: named, tenant, .. } in spoken {
            match url.join(&named).ok().filter(|it| self.endpoint.owns(it)) {
                Some(url) => return Ok(Interface(url, tenant)),
                None => {
                    why_not = format!("it names another origin, which is not called: {}", self.said(&named))
                }
            }
        }
        Err(why_not)
    }

    async fn look(&self, interface: &Interface, id: &str) -> Result<Task, Failure> {
        self.rpc(interface, methods::GET_TASK, json!({"id": id, "historyLength": 0})).await
    }

    async fn rpc<T: DeserializeOwned>(
        &self,
        Interface(url, tenant): &Interface,
        method: &str,
        mut params: Value,
    ) -> Result<T, Failure> {
        if let Some(tenant) = tenant {
            params["tenant"] = json!(tenant);
        }
        let call = JsonRpcRequest::new(1.into(), method, Some(params));
        let reply: JsonRpcResponse = self.fetch(self.endpoint.client.post(url.clone()).json(&call)).await?;
        let Some(error) = reply.error else {
            return T::deserialize(reply.result.unwrap_or_default()).map_err(|error| self.garbled(&error));
        };
        let why = format!("error {}: {}", error.code, self.said(&error.message));
        Err(match error.code {
            error_code::INVALID_AGENT_RESPONSE => Failure::Unknown(why),
            error_code::PARSE_ERROR
            | error_code::INVALID_PARAMS..=error_code::INVALID_REQUEST
            | error_code::VERSION_NOT_SUPPORTED..=error_code::TASK_NOT_FOUND => Failure::NotDone(why),
            _ => Failure::Unknown(why),
        })
    }

    async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let request = request.headers(self.endpoint.headers.clone()).header(SVC_PARAM_VERSION, a2a::VERSION);
        let response = request.send().await.map_err(Failure::of_sending)?;
        let status = response.status();
        let body = Body::read(response, self.peer.max_bytes)
            .await
            .map_err(|error| Failure::Unknown(words(error)))?;
        if !status.is_success() {
            let said = body.output().map(|it| it.excerpt(&self.endpoint.secrets)).unwrap_or_default();
            let why = format!("HTTP {status}: {said}");
            return Err(if is_refusal(status) { Failure::NotDone(why) } else { Failure::Unknown(why) });
        }
        if body.is_cut {
            return Err(Failure::Unknown(format!(
                "the reply is over the limit of {} bytes",
                self.peer.max_bytes
            )));
        }
        serde_json::from_str(&body.text().map_err(Failure::Unknown)?).map_err(|error| self.garbled(&error))
    }

    fn garbled(&self, error: &serde_json::Error) -> Failure {
        Failure::Unknown(format!("the reply is not A2A: {}", self.said(&error.to_string())))
    }

    /// The peer's words, quoted for an error.
    fn said(&self, words: &str) -> String {
        excerpt(words, &self.endpoint.secrets)
    }
}

fn reason(failure: Failure) -> String {
    let (Failure::NotDone(why) | Failure::Unknown(why)) = failure;
    why
}

/// The text sorts last, so that a cut takes only from that.
fn result_of(Task { id, context_id, status, artifacts, .. }: Task) -> Value {
    let state =
        json!(status.state).as_str().unwrap_or_default().trim_start_matches("TASK_STATE_").to_lowercase();
    let made = artifacts.into_iter().flatten().map(|artifact| artifact.parts);
    let texts = Vec::from_iter(made.chain(status.message.map(|it| it.parts)).map(|parts| text_of(&parts)));
    json!({"context_id": context_id, "state": state, "task_id": id, "text": texts.join("\n\n")})
}

/// An artifact that was streamed has a part for each chunk, so texts are joined as they are. No file is fetched.
fn text_of(parts: &[Part]) -> String {
    let text = |part: &Part| match &part.content {
        PartContent::Text(text) => text.clone(),
        PartContent::Data(data) => format!("\n{data}\n"),
        PartContent::Url(url) => format!("\n[a file at {url}]\n"),
        PartContent::Raw(bytes) => format!("\n[left out: a file of {} bytes]\n", bytes.len()),
    };
    parts.iter().map(text).collect::<String>().trim().into()
}
