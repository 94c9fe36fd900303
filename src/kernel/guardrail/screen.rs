//! Putting one thing before the guardrails that watch its place.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt as _;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::mask::{flattened, mask, merged};
use super::{Finding, Guardrail, Models, Place, Response, names, prompts};
use crate::agent::Wake;
use crate::domain::clock::{Clock, Moment as _, Timestamp};
use crate::domain::text::one_line;
use crate::domain::wake::Cause;
use crate::govern::shield;
use crate::kernel::{Remark, Scene};
use crate::model::{self, Model, Reply, Request};

/// Where checks take place, which says whose time they keep and who pays for their model calls.
#[derive(Clone, Copy)]
pub(super) enum Venue<'a> {
    Run(Scene<'a>),
    /// Before any run, with the time by which all must be done.
    Wake(&'a Wake, Timestamp),
    /// Without the detectors that send the text away.
    Local(&'a dyn Clock),
}

pub(super) struct Screen<'a> {
    rails: &'a [Guardrail],
    venue: Venue<'a>,
    /// What has been found so far.
    pub(super) remarks: Vec<Remark>,
    /// Whether a check has failed.
    pub(super) has_failed: bool,
}

/// Why something is blocked, in words for the model.
pub(super) type Blocked = String;

impl<'a> Screen<'a> {
    pub(super) fn new(rails: &'a [Guardrail], venue: Venue<'a>) -> Self {
        Self { rails, venue, remarks: Vec::new(), has_failed: false }
    }

    /// Another, that costs no model call.
    pub(super) fn locally(&self) -> Self {
        Self::new(self.rails, Venue::Local(self.venue.clock()))
    }

    /// Screens a text, and leaves only a mark of one that is blocked. JSON stays JSON if it is redacted.
    pub(super) async fn text(&mut self, place: Place, what: &str, text: &mut String) -> Result<(), Blocked> {
        if !self.rails.iter().any(|rail| rail.places.contains(&place)) {
            return Ok(());
        }
        // Only JSON that reads back to the letter, since a repeated key would hide its first value.
        let json = text.starts_with(['{', '[']).then(|| serde_json::from_str::<Value>(text).ok()).flatten();
        let json = json.filter(|json| serde_json::to_string(json).is_ok_and(|again| again == *text));
        let mut value = json.unwrap_or_else(|| text.as_str().into());
        let verdict = self.value(place, what, &mut value).await;
        *text = if let Value::String(text) = value { text } else { value.to_string() };
        verdict
    }

    /// Screens a value, and leaves only a mark of one that is blocked.
    pub(super) async fn value(&mut self, place: Place, what: &str, value: &mut Value) -> Result<(), Blocked> {
        for rail in self.watching(place) {
            if let Err(why) = self.apply(rail, place, what, value, |_, _| true).await {
                *value = prompts::withheld(&why).into();
                return Err(why);
            }
        }
        Ok(())
    }

    /// Screens a call's arguments. Those of a blocked call are kept, for the model to put right, so every
    /// guardrail still takes its findings out of them.
    pub(super) async fn call(&mut self, tool: &str, arguments: &mut Value) -> Result<(), Blocked> {
        let (what, mut verdict) = (format!("a call of `{tool}`"), Ok(()));
        for rail in self.watching(Place::Actions) {
            let is_exempt = |name: &&String| names(&rail.exempt, tool, name);
            let mut exempt = Map::new();
            if let Value::Object(fields) = arguments {
                let names = Vec::from_iter(fields.keys().filter(is_exempt).cloned());
                exempt.extend(names.iter().filter_map(|name| fields.remove_entry(name)));
            }
            let is_same_action = |was: &Value, is: &Value| {
                let kept = |(name, value): (&String, &Value)| {
                    is.get(name).is_some_and(|now| now == value || names(&rail.rewordable, tool, name))
                };
                was.as_object().is_some_and(|fields| fields.iter().all(kept))
            };
            verdict = verdict.and(self.apply(rail, Place::Actions, &what, arguments, is_same_action).await);
            arguments.as_object_mut().into_iter().for_each(|fields| fields.append(&mut exempt));
        }
        verdict
    }

    fn watching(&self, place: Place) -> Vec<&'a Guardrail> {
        let applies =
            |rail: &&Guardrail| !(matches!(self.venue, Venue::Local(_)) && rail.detector.sends_text());
        self.rails.iter().filter(|rail| rail.places.contains(&place)).filter(applies).collect()
    }

    /// Unless it only flags them, takes a guardrail's findings out of the value. `may_redact` is shown it before
    /// and after.
    async fn apply(
        &mut self,
        rail: &Guardrail,
        place: Place,
        what: &str,
        value: &mut Value,
        may_redact: impl Fn(&Value, &Value) -> bool,
    ) -> Result<(), Blocked> {
        let (name, text) = (rail.detector.name(), Arc::<str>::from(flattened(value)));
        let mut remark = |response, text: String, found| {
            let detail =
                json!({"guardrail": name, "place": place, "of": what, "response": response, "found": found});
            self.remarks.push(Remark::new("guardrail", text, detail));
        };
        let findings = match self.venue.detect(rail, &text).await {
            Ok(findings) if findings.is_empty() => return Ok(()),
            Ok(findings) => merged(findings),
            Err(error) => {
                let error = without_words_of(&text, &error);
                let said = format!("the guardrail `{name}` blocked {what}, since its check failed: {error}");
                remark(Response::Block, said, BTreeMap::new());
                self.has_failed = true;
                mask(value, &[Finding::new("unchecked", 0..text.len())]);
                return Err(format!("the guardrail `{name}` could not check it"));
            }
        };

        let mut response = rail.response;
        if response != Response::Flag {
            let was = value.clone();
            mask(value, &findings);
            if !may_redact(&was, value) {
                response = Response::Block;
            }
        }
        let mut found = BTreeMap::<&str, usize>::new();
        findings.iter().for_each(|finding| *found.entry(&finding.kind).or_default() += 1);
        let kinds = one_line(&Vec::from_iter(found.keys().copied()).join(", "), 200);
        let did = match response {
            Response::Flag => "flagged",
            Response::Redact => "redacted",
            Response::Block => "blocked",
        };
        remark(response, format!("the guardrail `{name}` {did} {what}: {kinds}"), found);
        match response {
            Response::Block => Err(format!("the guardrail `{name}` found {kinds} in it")),
            Response::Flag | Response::Redact => Ok(()),
        }
    }
}

impl<'a> Venue<'a> {
    fn clock(self) -> &'a dyn Clock {
        match self {
            Self::Run(Scene(driver)) => driver.clock(),
            Self::Wake(wake, _) => wake.envelope().clock(),
            Self::Local(clock) => clock,
        }
    }

    /// Runs the detector as a task of its own, and makes its model calls for it.
    async fn detect(self, rail: &Guardrail, text: &Arc<str>) -> Result<Vec<Finding>, String> {
        let timeout = match self {
            _ if text.trim().is_empty() => return Ok(Vec::new()),
            Self::Wake(wake, until) if until <= wake.now() => return Err("the wake had no time left".into()),
            Self::Wake(wake, until) => rail.timeout.min(until.past(wake.now())),
            _ => rail.timeout,
        };
        let (asker, mut questions) = mpsc::unbounded_channel();
        let (detector, its_text, models) = (rail.detector.clone(), text.clone(), Models(Some(asker)));
        let checking =
            shield("it", self.clock(), timeout, async move { detector.detect(&its_text, &models).await });
        let answering = AssertUnwindSafe(async {
            while let Some((model, request, answer)) = questions.recv().await {
                _ = answer.send(self.consult(model, &request).await);
            }
        });
        let findings = tokio::select! {
            checked = checking => checked.map_err(|failure| match failure.cause {
                // Its message may quote the text.
                Cause::Panic => "it panicked".into(),
                _ => failure.error,
            })?,
            Err(_) = answering.catch_unwind() => return Err("its model panicked".into()),
        };
        let is_inside = |Finding { span, .. }: &Finding| !span.is_empty() && span.end <= text.len();
        if findings.iter().all(is_inside) { Ok(findings) } else { Err("a finding is not in the text".into()) }
    }

    async fn consult(self, model: Arc<dyn Model>, request: &Request) -> Result<Reply, model::Error> {
        match self {
            Self::Run(run) => run.consult(&model, request).await,
            Self::Wake(wake, _) => wake.meter(model).complete(request).await,
            Self::Local(_) => {
                Err(model::Error::BadRequest("a detector that asks a model `sends_text`".into()))
            }
        }
    }
}

/// A provider's error may repeat what it was sent. Ordinary words give nothing away.
fn without_words_of(text: &str, error: &str) -> String {
    let kept = |piece: &str| {
        let word = piece.trim_matches(|c: char| !c.is_alphanumeric());
        let is_ordinary = word.len() < 4 || word.bytes().all(|byte| byte.is_ascii_lowercase());
        if is_ordinary || !text.contains(word) { piece.into() } else { piece.replace(word, "…") }
    };
    one_line(error, 300).split_inclusive([' ', '"', '=', ':']).map(kept).collect()
}
