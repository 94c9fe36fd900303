//! What a column holds, and reading all its cells in one way.

use serde_json::Value;

use super::{date, number};
use crate::domain::text::quote;

/// A column of a CSV file, and the field of the same name that it fills.
#[derive(Clone, Debug)]
#[must_use]
pub struct Column {
    pub(super) field: String,
    pub(super) titles: Vec<String>,
    form: Form,
    pub(super) is_key: bool,
    is_optional: bool,
    /// Whether it has decimal commas, or the day first, if the user has said.
    is_european: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Text,
    /// With this many decimal places.
    Exact(u8),
    Float,
    Date,
    Flag,
}

/// A row's number, and its text in one column.
pub(super) type Cell<'a> = (usize, &'a str);
/// A row's number, and what is wrong there.
pub(super) type Fault = (usize, String);

impl Column {
    /// A `String`, without the spaces around it.
    pub fn text(field: &str) -> Self {
        Self::new(field, Form::Text)
    }

    /// An `i64` of hundredths, such as cents.
    pub fn money(field: &str) -> Self {
        Self::exact(field, 2)
    }

    /// An `i64` that counts the last of this many decimal places. With 0, it is a whole number. Nothing is rounded.
    pub fn exact(field: &str, places: u8) -> Self {
        Self::new(field, Form::Exact(places))
    }

    /// An `f64`, which may have an exponent.
    pub fn float(field: &str) -> Self {
        Self::new(field, Form::Float)
    }

    /// A `jiff::civil::Date`, or a `String` such as `2026-03-04`.
    pub fn date(field: &str) -> Self {
        Self::new(field, Form::Date)
    }

    /// A `bool`: true, yes, y or 1, or false, no, n or 0.
    pub fn flag(field: &str) -> Self {
        Self::new(field, Form::Flag)
    }

    fn new(field: &str, form: Form) -> Self {
        let titles = vec![field.into()];
        Self { field: field.into(), titles, form, is_key: false, is_optional: false, is_european: None }
    }

    /// Adds a title that the header may give it in place of the field's name.
    pub fn titled(mut self, title: &str) -> Self {
        self.titles.push(title.into());
        self
    }

    /// Makes it a part of each row's id, which an edit to other columns then keeps. With no key, a row's id is a hash
    /// of its values.
    pub fn key(self) -> Self {
        Self { is_key: true, ..self }
    }

    /// Lets its cells be empty, for a field that is an `Option`.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Says whether its numbers have a decimal comma or a point, so that `1,234` needs no other cell to settle it.
    pub fn decimal_comma(self, is_comma: bool) -> Self {
        Self { is_european: Some(is_comma), ..self }
    }

    /// Says whether its dates begin with the day or the month, so that `03/04/2026` needs no other cell to settle it.
    pub fn day_first(self, is_day: bool) -> Self {
        Self { is_european: Some(is_day), ..self }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self.form, Form::Exact(_) | Form::Float)
    }

    pub(super) fn read(&self, cells: &[Cell<'_>]) -> Result<Vec<Value>, Fault> {
        let filled = Vec::from_iter(cells.iter().copied().filter(|(_, text)| !text.is_empty()));
        if self.is_number() {
            check_currency(&filled)?;
        }
        let is_european = self.is_european.map_or_else(|| self.settle(&filled), Ok)?;
        let value = |&(row, text): &Cell<'_>| {
            let value = match text {
                "" if self.is_optional => return Ok(Value::Null),
                "" => return Err((row, "it is empty".into())),
                _ => {
                    self.reading(text, is_european).ok_or_else(|| self.misfit()).and_then(|it| self.value(it))
                }
            };
            value.map_err(|why| (row, format!("{} {why}", quote(text, 100))))
        };
        cells.iter().map(value).collect()
    }

    /// The one way in which all the cells can be read. One that fits only one way settles it for the rest.
    fn settle(&self, cells: &[Cell<'_>]) -> Result<bool, Fault> {
        let (mut settled, mut doubt) = (None, None);
        for &(row, text) in cells {
            match [false, true].map(|way| self.reading(text, way)) {
                [None, None] => return Err((row, format!("{} {}", quote(text, 100), self.misfit()))),
                [Some(one), Some(other)] => doubt = doubt.or((one != other).then_some((row, text))),
                [_, european] => {
                    let (way, at, first) = *settled.get_or_insert((european.is_some(), row, text));
                    if way != european.is_some() {
                        let [text, first] = [text, first].map(|it| quote(it, 100));
                        return Err((row, format!("{text} is written another way than {first} in row {at}")));
                    }
                }
            }
        }
        let (question, method) = match self.form {
            Form::Date => ("the day or the month comes first", "day_first"),
            _ => ("its mark is for decimals or thousands", "decimal_comma"),
        };
        match (settled, doubt) {
            (None, Some((row, text))) => Err((
                row,
                format!(
                    "{} is ambiguous: no cell shows whether {question}. Say which with `{method}`",
                    quote(text, 100)
                ),
            )),
            _ => Ok(settled.is_some_and(|(way, ..)| way)),
        }
    }

    /// What it is if it is read in this way. Equal values are spelt alike.
    fn reading(&self, text: &str, is_european: bool) -> Option<String> {
        let number =
            |text: &str| number::read(&number::without_currency(text).0, if is_european { ',' } else { '.' });
        match self.form {
            Form::Text => Some(text.into()),
            Form::Exact(_) => number(text),
            Form::Float => number(text).or_else(|| {
                let (digits, exponent) = text.split_once(['e', 'E'])?;
                Some(format!("{}e{}", number(digits)?, exponent.parse::<i16>().ok()?))
            }),
            Form::Date => date::read(text, is_european),
            Form::Flag => match &*text.to_lowercase() {
                "true" | "yes" | "y" | "1" => Some("true".into()),
                "false" | "no" | "n" | "0" => Some("false".into()),
                _ => None,
            },
        }
    }

    fn value(&self, reading: String) -> Result<Value, String> {
        match self.form {
            Form::Text | Form::Date => Ok(reading.into()),
            Form::Flag => Ok((reading == "true").into()),
            Form::Exact(places) => number::scaled(&reading, places.into()).map(Value::from),
            Form::Float => reading
                .parse()
                .ok()
                .filter(|it: &f64| it.is_finite())
                .map(Value::from)
                .ok_or("is too large".into()),
        }
    }

    fn misfit(&self) -> String {
        let wanted = match (self.form, self.is_european) {
            (Form::Flag, _) => "true or false",
            (Form::Date, None) => "a date with a year of four digits, such as 2026-03-24",
            (Form::Date, Some(true)) => "a date such as 24/03/2026",
            (Form::Date, Some(false)) => "a date such as 03/24/2026",
            (_, Some(true)) => "a number in plain digits, such as 1234,50",
            _ => "a number in plain digits, such as 1234.50",
        };
        format!("is not {wanted}")
    }
}

fn check_currency(cells: &[Cell<'_>]) -> Result<(), Fault> {
    let mut named = cells.iter().filter_map(|(row, text)| Some((*row, number::without_currency(text).1?)));
    let Some((at, first)) = named.next() else { return Ok(()) };
    let other = named.find(|(_, currency)| *currency != first);
    other.map_or(Ok(()), |(row, other)| Err((row, format!("it is in {other}, and row {at} is in {first}"))))
}
