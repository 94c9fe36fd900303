//! Statements that read the same on every database, and the values on their way into them.

use serde::Serialize;

use crate::domain::clock::Timestamp;
use crate::domain::{Digest, Error};

/// SQL with marks, which each database spells in its own way. Only our own constants are ever spliced into
/// the text. Every value is bound.
#[derive(Debug, Default)]
pub(super) struct Statement {
    pub(super) text: String,
    arguments: Vec<Argument>,
}

#[derive(Debug)]
enum Argument {
    Cell(Cell),
    Rows(Rows),
}

/// A stretch of a [`Statement`].
pub(super) enum Piece<'a> {
    Text(&'a str),
    /// `{}`: the next value.
    Cell(&'a Cell),
    /// `{rows}`: the next table, under the name `r`.
    Rows(&'a Rows),
    /// `{by name}`: the index to use, since statistics from when a table was small would lead to scans.
    Index(&'a str),
    /// `{skip_locked}`: locks the rows that are found, and passes over those that others hold.
    SkipLocked,
    /// `{now}`: ends the list of columns, so that the database can add its time.
    Now,
}

impl Statement {
    pub(super) fn new(text: impl Into<String>, values: impl IntoIterator<Item = Cell>) -> Self {
        Self { text: text.into(), arguments: values.into_iter().map(Argument::Cell).collect() }
    }

    pub(super) fn over(text: String, rows: Rows) -> Self {
        Self { text, arguments: vec![Argument::Rows(rows)] }
    }

    /// One statement for several, which saves their round trips.
    pub(super) fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Option<Self> {
        parts.into_iter().reduce(|mut whole, part| {
            whole.text.extend([separator, &part.text]);
            whole.arguments.extend(part.arguments);
            whole
        })
    }

    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        let mut arguments = self.arguments.iter();
        self.text.split(['{', '}']).enumerate().filter_map(move |(at, text)| {
            Some(match (text, text.strip_prefix("by ")) {
                _ if at % 2 == 0 => Piece::Text(text),
                (_, Some(index)) => Piece::Index(index),
                ("skip_locked", _) => Piece::SkipLocked,
                ("now", _) => Piece::Now,
                _ => match arguments.next()? {
                    Argument::Cell(cell) => Piece::Cell(cell),
                    Argument::Rows(rows) => Piece::Rows(rows),
                },
            })
        })
    }
}

/// One value, or a NULL of its type.
#[derive(Debug)]
pub(super) enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    /// Text that is known to be a JSON object or array.
    Json(String),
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

    /// No stored key has a NUL, but a model can ask for one, and Postgres would fail the whole batch for it.
    pub(super) fn text(text: &str) -> Self {
        Self::Text(Some(text.replace('\0', "\u{1}")))
    }

    pub(super) fn json(record: &impl Serialize) -> Result<Self, Error> {
        Ok(Self::Json(encode(record)?))
    }

    pub(super) fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { *number } else { None }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Int(_) => None,
            Self::Text(text) => text.as_deref(),
            Self::Json(text) => Some(text),
        }
    }
}

pub(super) fn encode(record: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(record).map_err(Error::unavailable)
}

/// A table to pass to a statement. A whole batch is then one statement, with one text to prepare whatever
/// its size.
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
