//! Values on their way into a statement.

use serde::Serialize;

use crate::domain::clock::Timestamp;
use crate::domain::{Digest, Error};

/// One value, or a NULL of its type.
#[derive(Debug)]
pub(super) enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    /// Text that is known to be a JSON object or array.
    Json(Option<String>),
}

impl Cell {
    pub(super) fn count(count: u64) -> Self {
        Self::Int(Some(count.try_into().unwrap_or(i64::MAX)))
    }

    pub(super) fn short(digest: Option<Digest>) -> Self {
        Self::Int(digest.map(|digest| digest.short()))
    }

    pub(super) fn time(time: Option<Timestamp>) -> Self {
        Self::Int(time.map(Timestamp::as_microsecond))
    }

    pub(super) fn text(text: &str) -> Self {
        Self::Text(Some(text.into()))
    }

    pub(super) fn json(record: &impl Serialize) -> Result<Self, Error> {
        Ok(Self::Json(Some(encode(record)?)))
    }
}

pub(super) fn encode(record: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(record).map_err(Error::unavailable)
}

/// A table to pass to a statement, which reads it as `{rows}`, under the name `r`.
///
/// A whole batch is then one statement, with one text to prepare whatever its size.
#[derive(Debug, Default)]
pub(super) struct Rows {
    pub(super) columns: Vec<&'static str>,
    /// Row after row.
    pub(super) cells: Vec<Cell>,
}

impl Rows {
    pub(super) fn push<const N: usize>(&mut self, row: [(&'static str, Cell); N]) {
        if self.columns.is_empty() {
            self.columns = row.iter().map(|(name, _)| *name).collect();
        }
        self.cells.extend(row.map(|(_, cell)| cell));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }
}
