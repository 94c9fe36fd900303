//! Reading a request's query and body, with each refusal as a [`Problem`].

use std::sync::LazyLock;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::domain::signal;
use crate::domain::text::cut;
use crate::server::body::Room;
use crate::server::problem::Problem;

/// Room for the largest payload from a client that escapes all but ASCII, which can triple its size.
static BODIES: LazyLock<Room> = LazyLock::new(|| Room::new(4 * signal::MAX_PAYLOAD));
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
        let held = BODIES.read(body).await?;
        let mut reader = serde_json::Deserializer::from_slice(object(&parts.headers, &held.bytes)?);
        let value =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| complaint("body", &error))?;
        reader.end().map_err(|error| complaint("body", &error))?;
        Ok(Self(value))
    }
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
