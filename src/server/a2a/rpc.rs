//! One JSON-RPC call, from its body to its method.

use a2a::{A2AError, JsonRpcId, JsonRpcRequest, JsonRpcResponse, SVC_PARAM_VERSION, error_code, methods};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse as _, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize as _, Serialize};
use serde_json::{Value, json};

use super::methods::Call;
use super::refusal::Refusal;
use crate::domain::text::cut;
use crate::outside::wait::header;
use crate::server::access::Caller;
use crate::server::api::Json;
use crate::server::app::{App, Hosted};
use crate::server::problem::Problem;

/// A complaint may repeat what was sent.
const MAX_COMPLAINT: usize = 500;

pub(super) async fn answer(
    app: &App,
    caller: &Caller,
    agent: &Hosted,
    headers: &HeaderMap,
    body: Result<Json<Value>, Problem>,
) -> Response {
    let id = body.as_ref().ok().and_then(|Json(body)| JsonRpcId::deserialize(&body["id"]).ok());
    let call = Call { app, caller, agent, id: id.unwrap_or(JsonRpcId::Null) };
    let answering = async { call.dispatch(read(headers, body)?).await };
    match answering.await {
        Ok(response) => response,
        Err(Refusal::Http(problem)) => problem.into_response(),
        Err(Refusal::Rpc(A2AError { code, message, .. })) => {
            let error = A2AError::new(code, cut(&message, MAX_COMPLAINT));
            Json(JsonRpcResponse::error(call.id, error.into())).into_response()
        }
    }
}

fn read(headers: &HeaderMap, body: Result<Json<Value>, Problem>) -> Result<JsonRpcRequest, Refusal> {
    let Json(body) = body.map_err(|problem| match problem.status {
        StatusCode::BAD_REQUEST => A2AError::parse_error(problem.message).into(),
        _ => Refusal::Http(problem),
    })?;
    let request =
        JsonRpcRequest::deserialize(body).map_err(|it| A2AError::invalid_request(it.to_string()))?;
    if request.jsonrpc != "2.0" {
        return Err(A2AError::invalid_request("`jsonrpc` must be \"2.0\"").into());
    }
    // A client that names no version is taken for one of 0.3, whose methods have other names.
    let is_ours = match header(headers, SVC_PARAM_VERSION).filter(|version| !version.is_empty()) {
        Some(version) => version.split('.').next() == Some("1"),
        None => !request.method.contains('/'),
    };
    let refusal = || A2AError::new(error_code::VERSION_NOT_SUPPORTED, "this agent speaks A2A 1.0").into();
    is_ours.then_some(request).ok_or_else(refusal)
}

impl Call<'_> {
    async fn dispatch(&self, request: JsonRpcRequest) -> Result<Response, Refusal> {
        let given = request.params.unwrap_or(json!({}));
        match request.method.as_str() {
            methods::SEND_MESSAGE => self.reply(self.send(params(given)?).await),
            methods::SEND_STREAMING_MESSAGE => self.stream(params(given)?).await,
            methods::GET_TASK => self.reply(self.get(params(given)?).await),
            methods::LIST_TASKS => self.reply(self.list(params(given)?).await),
            methods::CANCEL_TASK => self.reply(self.cancel(params(given)?).await),
            methods::SUBSCRIBE_TO_TASK => self.subscribe(params(given)?).await,
            methods::GET_EXTENDED_AGENT_CARD => {
                Err(A2AError::unsupported_operation("there is only the public card").into())
            }
            other if methods::is_valid(other) => Err(A2AError::push_notification_not_supported().into()),
            other => Err(A2AError::method_not_found(other).into()),
        }
    }

    fn reply(&self, result: Result<impl Serialize, Refusal>) -> Result<Response, Refusal> {
        Ok(Json(JsonRpcResponse::success(self.id.clone(), json!(result?))).into_response())
    }
}

fn params<T: DeserializeOwned>(given: Value) -> Result<T, A2AError> {
    serde_path_to_error::deserialize(given).map_err(|error| A2AError::invalid_params(error.to_string()))
}
