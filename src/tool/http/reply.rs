//! What a server's reply says about a call.

use std::mem::discriminant;
use std::time::Duration;

use reqwest::{Response, StatusCode, Url};
use serde_json::{Value, json};

use super::request::text;
use super::words;
use crate::domain::clock::human;
use crate::domain::digest::canonical;
use crate::outside::output::{Output, excerpt};
use crate::outside::secrets::Secrets;
use crate::outside::wait::{quota_reset, retry_after};
use crate::outside::web::Body;

pub(in crate::tool) enum Failure {
    NotDone(String),
    Unknown(String),
}

impl Failure {
    pub(in crate::tool) fn of_sending(error: reqwest::Error) -> Self {
        let unsent = error.is_connect() || error.is_builder();
        if unsent { Self::NotDone(words(error)) } else { Self::Unknown(words(error)) }
    }
}

/// What the user has said to look for in a body, by JSON pointer.
#[derive(Clone, Default)]
pub(super) struct Signs {
    pub(super) success: Option<(String, Value)>,
    pub(super) doubts: Vec<(String, Value)>,
    pub(super) error: Option<String>,
}

pub(super) struct Reply {
    status: StatusCode,
    /// The status is that of a later request, and does not speak for the first.
    is_redirected: bool,
    wait: Option<Duration>,
    body: Output,
}

impl Reply {
    pub(super) async fn read(response: Response, asked: &Url, limit: usize) -> reqwest::Result<Self> {
        let (status, is_redirected) = (response.status(), response.url() != asked);
        let wait = retry_after(response.headers()).or_else(|| quota_reset(response.headers()));
        let binary = |_| Output { bytes: "[left out: a binary body]".into(), cut_at: None };
        let body = Body::read(response, limit).await?.output().unwrap_or_else(binary);
        Ok(Self { status, is_redirected, wait, body })
    }

    pub(super) fn judge(&self, signs: &Signs, secrets: &Secrets) -> Result<Value, Failure> {
        let json = self.body.json();
        let at = |pointer: &str| json.as_ref()?.pointer(pointer);
        let is =
            |pointer: &str, value: &Value| at(pointer).is_some_and(|it| canonical(it) == canonical(value));
        let error = signs.error.as_deref().and_then(at).filter(|error| !is_blank(error));
        let why = || self.why(error, secrets);

        if signs.doubts.iter().any(|(pointer, value)| is(pointer, value)) {
            return Err(Failure::Unknown(why()));
        }
        match &signs.success {
            _ if is_refusal(self.status) && !self.is_redirected => Err(Failure::NotDone(why())),
            _ if !self.status.is_success() => Err(Failure::Unknown(why())),
            Some((pointer, wanted)) if is(pointer, wanted) => Ok(self.result(secrets)),
            // If `"true"` were taken to differ from `true`, every call that worked would be made again.
            Some((pointer, wanted)) if at(pointer).map(discriminant) == Some(discriminant(wanted)) => {
                Err(Failure::NotDone(why()))
            }
            Some((pointer, wanted)) => {
                let cut = self.body.cut_at.map(|limit| format!(", and is over the limit of {limit} bytes"));
                let lack = format!("has nothing like {wanted} at {pointer:?}{}", cut.unwrap_or_default());
                Err(Failure::Unknown(format!("the reply {lack}: {}", why())))
            }
            None if error.is_some() => Err(Failure::Unknown(why())),
            None => Ok(self.result(secrets)),
        }
    }

    fn result(&self, secrets: &Secrets) -> Value {
        let result = self.body.result(secrets);
        if result == "" { format!("HTTP {}", self.status).into() } else { result }
    }

    fn why(&self, error: Option<&Value>, secrets: &Secrets) -> String {
        let said = error.map_or_else(|| self.body.excerpt(secrets), |error| excerpt(&text(error), secrets));
        let wait = self.wait.map(|wait| format!("; it asks for a wait of {}", human(wait)));
        format!("HTTP {}: {said}{}", self.status, wait.unwrap_or_default())
    }
}

/// Whether the status says that the request was turned away. Some that seem to do not: 406 may come of writing
/// the answer, 408 of slow work, and 409 of the same key being in use.
pub(in crate::tool) fn is_refusal(status: StatusCode) -> bool {
    matches!(status.as_u16(), 400..=405 | 407 | 410..=415 | 421..=423 | 428 | 429 | 431 | 451)
}

fn is_blank(error: &Value) -> bool {
    [json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(error)
}
