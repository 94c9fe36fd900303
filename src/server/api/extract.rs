//! Reading a request's query and body, with each refusal as a [`Problem`].

use std::time::Duration;

use axum::body::{Body, HttpBody as _};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt as _;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::domain::text::cut;
use crate::domain::{Invalid, signal};
use crate::server::problem::Problem;

/// Room for the largest payload from a client that escapes all but ASCII, which can triple its size.
const MAX_BODY: usize = 4 * signal::MAX_PAYLOAD;
const TIME_TO_SEND: Duration = Duration::from_secs(30);
/// A complaint may repeat what was sent.
const MAX_COMPLAINT: usize = 500;

/// A request's body, or a reply's. An absent body is read as `{}`.
pub(in crate::server) struct Json<T>(pub(in crate::server) T);

/// Some of a request's query parameters.
pub(super) struct Query<T>(pub(super) T);

/// A whole number that is refused outside these bounds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "u64")]
pub(super) struct Between<const MIN: u32, const MAX: u32>(pub(super) u32);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let bytes = receive(body).await?;
        let mut reader = serde_json::Deserializer::from_slice(object(&parts.headers, &bytes)?);
        let value =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| complaint("body", &error))?;
        reader.end().map_err(|error| complaint("body", &error))?;
        Ok(Self(value))
    }
}

async fn receive(body: Body) -> Result<Vec<u8>, Problem> {
    let fits = |size: u64| match size > MAX_BODY as u64 {
        true => Err(Invalid::TooLarge { what: "the body", limit: MAX_BODY }),
        false => Ok(()),
    };
    fits(body.size_hint().lower())?;
    let whole = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            bytes.extend_from_slice(&chunk.map_err(|error| complaint("body", &error))?);
            fits(bytes.len() as u64)?;
        }
        Ok(bytes)
    };
    tokio::time::timeout(TIME_TO_SEND, whole).await.map_err(|_| {
        let message = format!("the body did not arrive within {} seconds", TIME_TO_SEND.as_secs());
        Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message)
    })?
}

/// The text to parse. Serde would also take an array for a struct, by position.
fn object<'a>(headers: &HeaderMap, bytes: &'a [u8]) -> Result<&'a [u8], Problem> {
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let kind = headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.parse::<mime::Mime>().ok());
    let is_json = kind.is_some_and(|it| it.subtype() == mime::JSON || it.suffix() == Some(mime::JSON));
    match text.trim_ascii_start().first() {
        None => Ok(b"{}"),
        _ if !is_json => {
            let message = "send the body with `Content-Type: application/json`";
            Err(Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", message))
        }
        Some(b'{') => Ok(text),
        Some(_) => Err(Problem::invalid("the body must be a JSON object")),
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        axum::Json(self.0).into_response()
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        match axum::extract::Query::try_from_uri(&parts.uri) {
            Ok(query) => Ok(Self(query.0)),
            Err(rejection) => {
                Err(complaint("query", std::error::Error::source(&rejection).unwrap_or(&rejection)))
            }
        }
    }
}

fn complaint(part: &str, error: &dyn std::error::Error) -> Problem {
    Problem::invalid(format!("in the {part}: {}", cut(&error.to_string(), MAX_COMPLAINT)))
}

impl<const MIN: u32, const MAX: u32> TryFrom<u64> for Between<MIN, MAX> {
    type Error = String;

    fn try_from(number: u64) -> Result<Self, String> {
        let within = u32::try_from(number).ok().filter(|number| (MIN..=MAX).contains(number));
        within.map(Self).ok_or_else(|| format!("must be from {MIN} to {MAX}"))
    }
}
