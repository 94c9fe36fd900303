//! One record in full: a heading, and labelled values.

use std::fmt::Display;

use super::{escape, wrap};

/// Where values begin. Every line of one stays to the right of this, so none can pass for a label or a heading.
const MARGIN: usize = 13;

pub(crate) struct Sheet {
    heading: String,
    fields: Vec<(&'static str, String)>,
}

impl Sheet {
    /// The heading is never cut or wrapped, so it is the place for an id.
    pub(crate) fn new(heading: impl Into<String>) -> Self {
        Self { heading: heading.into(), fields: Vec::new() }
    }

    /// Adds a value of any length and any number of lines, unless it is empty.
    pub(crate) fn field(mut self, label: &'static str, value: impl Display) -> Self {
        self.fields.push((label, value.to_string()));
        self
    }

    /// Adds each of these values, if there are any.
    pub(crate) fn some(self, label: &'static str, values: impl IntoIterator<Item: Display>) -> Self {
        values.into_iter().fold(self, |sheet, value| sheet.field(label, value))
    }

    pub(super) fn render(&self, columns: Option<usize>) -> String {
        let mut text = escape(&self.heading) + "\n";
        for (label, value) in &self.fields {
            let mut label = format!("  {label}");
            for line in value.lines().flat_map(|line| wrap(&escape(line), MARGIN, columns)) {
                text += format!("{:MARGIN$}{line}", std::mem::take(&mut label)).trim_end();
                text += "\n";
            }
        }
        text
    }
}
