//! A task, the small world that its tools show, and the check of whether it was finished.

use std::sync::{Arc, Mutex, PoisonError};

use serde::Deserialize;
use serde_json::{Map, Value, json};
use wakeloop::tool::from_schema;
use wakeloop::{BoxError, NotDone, Tool};

type Arguments = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) task: String,
    pub(crate) tools: Vec<Fixture>,
    /// What the answer must hold. Only a tool can tell these.
    facts: Vec<String>,
    /// The arguments of each effect that must happen, once. No other may.
    #[serde(default)]
    effects: Vec<Arguments>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fixture {
    name: String,
    description: String,
    /// Each argument's JSON type. All are required.
    arguments: Arguments,
    /// The first row that fits a call gives its result.
    rows: Vec<(Arguments, Value)>,
    #[serde(default)]
    pub(crate) effect: bool,
    /// What its first call fails with.
    outage: Option<String>,
}

/// The effects of one attempt at a task.
#[derive(Clone, Default)]
pub(crate) struct Effects(Arc<Mutex<Vec<Value>>>);

impl Fixture {
    pub(crate) fn tool(&self, effects: &Effects) -> impl Tool + use<> {
        let properties = self.arguments.iter().map(|(name, kind)| (name.clone(), json!({"type": kind})));
        let schema = json!({"properties": Map::from_iter(properties), "required": Vec::from_iter(self.arguments.keys())});
        let (fixture, effects, outage) = (self.clone(), effects.clone(), Mutex::new(self.outage.clone()));
        from_schema(&self.name, &self.description, schema, move |call, _| {
            let outage = outage.lock().unwrap_or_else(PoisonError::into_inner).take();
            let result = outage.map_or_else(|| fixture.answer(call, &effects), Err);
            std::future::ready(result.map_err(|why| BoxError::from(NotDone::because(why))))
        })
    }

    fn answer(&self, call: Value, effects: &Effects) -> Result<Value, String> {
        let row = self.rows.iter().find(|(wanted, _)| fits(&call, wanted));
        let (_, result) = row.ok_or_else(|| format!("nothing was found for {call}"))?;
        if self.effect {
            effects.0.lock().unwrap_or_else(PoisonError::into_inner).push(call);
        }
        Ok(result.clone())
    }
}

impl Case {
    /// Why the task is not finished, if it isn't.
    pub(crate) fn check(&self, answer: &str, effects: &Effects) -> Result<(), String> {
        let done = effects.0.lock().unwrap_or_else(PoisonError::into_inner);
        if done.len() != self.effects.len() {
            return Err(format!("{} effects, not {}", done.len(), self.effects.len()));
        }
        if let Some((call, _)) = done.iter().zip(&self.effects).find(|(call, wanted)| !fits(call, wanted)) {
            return Err(format!("the wrong effect, {call}"));
        }
        match self.facts.iter().find(|fact| !holds(answer, fact)) {
            Some(fact) => Err(format!("the answer lacks {fact}")),
            None => Ok(()),
        }
    }
}

/// Lenient about case, types and words around a value, so that a loop with no healing loses nothing by them.
fn fits(call: &Value, wanted: &Arguments) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    wanted.iter().all(|(name, value)| holds(&text(&call[name]), &text(value)))
}

/// Whether `text` has `fact`, other than as a part of a longer number.
fn holds(text: &str, fact: &str) -> bool {
    let (text, digit) = (text.to_lowercase(), |c: char| c.is_ascii_digit());
    text.match_indices(&fact.to_lowercase())
        .any(|(at, found)| !text[..at].ends_with(digit) && !text[at + found.len()..].starts_with(digit))
}
