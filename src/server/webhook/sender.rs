//! How each kind of sender proves who it is, and what it says about a delivery.

use axum::http::HeaderMap;
use serde_json::Value;
use subtle::ConstantTimeEq as _;

use crate::domain::Digest;
use crate::domain::clock::{Clock as _, SystemClock};
use crate::domain::text::check_name;
use crate::outside::signing::{self, Key};
use crate::server::access::bearer;
use crate::server::problem::Problem;

/// In seconds, as in the official libraries of Standard Webhooks.
const TOLERANCE: u64 = 300;
const LONGEST_EVENT: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    GitHub,
    Standard,
    Bearer,
}

pub(super) enum Sender {
    GitHub(Key),
    Standard(Key),
    Bearer(Digest),
}

/// What the headers say, which the body must bear out.
pub(super) enum Claim<'a> {
    GitHub { key: &'a Key, tag: [u8; 32] },
    Standard { key: &'a Key, id: &'a str, timestamp: i64, signatures: &'a str },
    Proven,
}

/// What a verified sender said.
pub(super) struct Delivery {
    pub(super) scheme: Scheme,
    pub(super) id: Option<String>,
    pub(super) event: Option<String>,
    pub(super) payload: Value,
}

impl Sender {
    pub(super) fn new(scheme: Scheme, secret: &str) -> Result<Self, &'static str> {
        match scheme {
            Scheme::GitHub => Key::new(secret.as_bytes()).map(Self::GitHub),
            Scheme::Standard => Key::standard(secret).map(Self::Standard),
            Scheme::Bearer if secret.is_empty() => Err("the secret is empty"),
            Scheme::Bearer => Ok(Self::Bearer(Digest::of_text(secret))),
        }
    }

    /// Refuses whatever can be refused before the body is read.
    pub(super) fn claim<'a>(&'a self, headers: &'a HeaderMap) -> Result<Claim<'a>, Problem> {
        let needed = |name| given(headers, name).ok_or_else(|| Problem::unauthorized(&missing(name)));
        match self {
            Self::GitHub(key) => {
                let digits = needed("x-hub-signature-256")?.strip_prefix("sha256=");
                let tag = digits.and_then(|digits| const_hex::decode_to_array(digits).ok());
                Ok(Claim::GitHub { key, tag: tag.ok_or_else(mismatch)? })
            }
            Self::Standard(key) => {
                let (id, signatures) = (needed(signing::ID)?, needed(signing::SIGNATURE)?);
                // The sender goes by the real time of day, whatever the store's clock says.
                let is_fresh = |then: &i64| then.abs_diff(SystemClock.now().as_second()) <= TOLERANCE;
                let timestamp =
                    needed(signing::TIMESTAMP)?.parse().ok().filter(is_fresh).ok_or_else(|| {
                        Problem::unauthorized(
                            "webhook-timestamp is not a Unix time within five minutes of ours",
                        )
                    })?;
                Ok(Claim::Standard { key, id, timestamp, signatures })
            }
            Self::Bearer(secret) => match bearer(headers).map(Digest::of_text) {
                Some(given) if given.bytes().ct_eq(secret.bytes()).into() => Ok(Claim::Proven),
                _ => Err(Problem::unauthorized("send this webhook's secret as `Authorization: Bearer`")),
            },
        }
    }

    /// Reads a body that was verified. The content type is not signed, and often wrong, so it has no say.
    pub(super) fn read(&self, headers: &HeaderMap, body: &[u8]) -> Result<Delivery, Problem> {
        let typed = |scheme, id| {
            let (id, payload) = (given(headers, id).map(Into::into), json(body)?);
            Ok(Delivery { scheme, id, event: word(&payload["type"]).map(Into::into), payload })
        };
        match self {
            Self::GitHub(_) => {
                let needed = |name| given(headers, name).ok_or_else(|| Problem::invalid(missing(name)));
                let form = Some(body).filter(|body| body.starts_with(b"payload="));
                let field = form.and_then(|form| form_urlencoded::parse(form).next());
                let payload = json(field.as_ref().map_or(body, |(_, payload)| payload.as_bytes()))?;
                let (id, event) = (needed("x-github-delivery")?.into(), needed("x-github-event")?);
                // The header is not signed, so it must not be able to pass for the action, which is.
                if event.contains('.') {
                    return Err(Problem::invalid("x-github-event is not the name of an event"));
                }
                let event =
                    word(&payload["action"]).map_or(event.into(), |action| format!("{event}.{action}"));
                Ok(Delivery { scheme: Scheme::GitHub, id: Some(id), event: Some(event), payload })
            }
            Self::Standard(_) => typed(Scheme::Standard, signing::ID),
            Self::Bearer(_) => typed(Scheme::Bearer, "idempotency-key"),
        }
    }
}

impl Claim<'_> {
    pub(super) fn verify(&self, body: &[u8]) -> Result<(), Problem> {
        let holds = match self {
            Self::GitHub { key, tag } => key.tag(&[body]).ct_eq(tag).into(),
            // There are several while a secret is being changed.
            Self::Standard { key, id, timestamp, signatures } => {
                let ours = key.sign(id, *timestamp, body);
                signatures.split(' ').any(|theirs| theirs.as_bytes().ct_eq(ours.as_bytes()).into())
            }
            Self::Proven => true,
        };
        if holds { Ok(()) } else { Err(mismatch()) }
    }
}

fn given<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    std::str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
}

fn missing(name: &str) -> String {
    format!("the header {name} is missing")
}

fn mismatch() -> Problem {
    Problem::unauthorized("the signature does not match: check the secret on both sides")
}

/// An empty body is null, since a knock needs no words.
fn json(body: &[u8]) -> Result<Value, Problem> {
    match body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body) {
        blank if blank.trim_ascii().is_empty() => Ok(Value::Null),
        body => serde_json::from_slice(body)
            .map_err(|error| Problem::invalid(format!("the body can't be read as JSON: {error}"))),
    }
}

/// The value, if it can be part of a signal's kind.
fn word(value: &Value) -> Option<&str> {
    value.as_str().filter(|word| word.len() <= LONGEST_EVENT && check_name("", word).is_ok())
}
