//! `{{step}}` and `{{step.field.0}}` in a planned call's arguments, which stand for an earlier step's result.

use serde_json::Value;

use crate::domain::text::quote;

/// The most bytes of results that may go into one call.
const MAX_FILLED: usize = 1 << 20;

enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
}

/// `{{{{` is how two braces are written that open no reference.
fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let reference = text.strip_prefix("{{").and_then(|inner| inner.split_once("}}"));
        let (piece, rest) = match (text.strip_prefix("{{{{"), reference) {
            _ if text.is_empty() => return None,
            (Some(rest), _) => (Piece::Text("{{"), rest),
            (None, Some((reference, rest))) => (Piece::Reference(reference.trim()), rest),
            (None, None) => {
                let (plain, rest) = text.split_at(text.find("{{").filter(|at| *at > 0).unwrap_or(text.len()));
                (Piece::Text(plain), rest)
            }
        };
        text = rest;
        Some(piece)
    })
}

/// A reference's step, and the keys and indexes that lead into its result.
fn parts(reference: &str) -> (&str, Vec<&str>) {
    let mut parts = reference.split(['.', '[', ']']);
    (parts.next().unwrap_or_default(), parts.filter(|part| !part.is_empty()).collect())
}

pub(super) fn is_in(text: &str) -> bool {
    pieces(text).any(|piece| matches!(piece, Piece::Reference(_)))
}

/// The steps that a value refers to.
pub(super) fn steps(value: &Value) -> Vec<&str> {
    let step = |piece| if let Piece::Reference(reference) = piece { Some(parts(reference).0) } else { None };
    match value {
        Value::String(text) => pieces(text).filter_map(step).collect(),
        Value::Array(items) => items.iter().flat_map(steps).collect(),
        Value::Object(fields) => fields.values().flat_map(steps).collect(),
        _ => Vec::new(),
    }
}

/// Puts results in the place of references. What is put in is not read again, so a result can't refer to another.
pub(super) struct Filler<F> {
    result_of: F,
    filled: usize,
}

impl<'a, F: Fn(&str) -> Option<&'a str>> Filler<F> {
    pub(super) fn new(result_of: F) -> Self {
        Self { result_of, filled: 0 }
    }

    pub(super) fn fill(&mut self, value: &Value) -> Result<Value, String> {
        match value {
            Value::String(text) => match &Vec::from_iter(pieces(text))[..] {
                // One that stands alone keeps its type.
                [Piece::Reference(reference)] => self.look_up(reference),
                pieces => {
                    pieces.iter().map(|piece| self.text(piece)).collect::<Result<String, _>>().map(Into::into)
                }
            },
            Value::Array(items) => items.iter().map(|item| self.fill(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, it)| Ok((key.clone(), self.fill(it)?))).collect()
            }
            other => Ok(other.clone()),
        }
    }

    fn text(&mut self, piece: &Piece<'_>) -> Result<String, String> {
        match piece {
            Piece::Text(text) => Ok((*text).into()),
            Piece::Reference(reference) => {
                self.look_up(reference).map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into))
            }
        }
    }

    fn look_up(&mut self, reference: &str) -> Result<Value, String> {
        let (step, path) = parts(reference);
        let found = (self.result_of)(step).and_then(|result| match path.is_empty() {
            // A command's output ends in a line break that is no part of it.
            true => Some(result.trim_end_matches(['\r', '\n']).into()),
            false => path.iter().try_fold(serde_json::from_str(result).ok()?, |mut value: Value, key| {
                match &mut value {
                    Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?).map(Value::take),
                    other => other.get_mut(key).map(Value::take),
                }
            }),
        });
        let found = found.filter(|value| !value.is_null());
        let found = found.ok_or_else(|| format!("there is no value at {}", quote(reference, 100)))?;
        self.filled += found.as_str().map_or_else(|| found.to_string().len(), str::len);
        if self.filled > MAX_FILLED {
            Err("the results that it takes are too large".into())
        } else {
            Ok(found)
        }
    }
}
