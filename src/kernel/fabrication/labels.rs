//! Picks the few observed numbers that a sentence may have worked with.

use super::answer::Sentence;
use super::facts::Facts;
use super::words::{self, stem};

/// The observed amounts, found by the words of their labels.
pub(super) struct Labels<'a> {
    /// Each word's stem with a column that it labels, sorted.
    columns: Vec<(String, &'a [f64])>,
    /// Every amount, if they are few.
    pub(super) all: Option<Vec<f64>>,
    /// Each word's stem with a record that it names, sorted.
    rows: Vec<(String, &'a [f64])>,
    /// The pairs within a record, and the neighbours and ends of a column, if they are few.
    pub(super) related: Option<Vec<(f64, f64)>>,
}

impl<'a> Labels<'a> {
    pub(super) fn of(facts: &'a Facts) -> Self {
        let columns = index(facts.columns.iter());
        let rows = index(facts.rows.iter().map(|(name, row)| (name, row)));
        let all: Vec<_> = facts.columns.values().flatten().copied().take(64).collect();
        let in_rows = facts.rows.iter().flat_map(|(_, row)| {
            (0..row.len()).flat_map(move |at| row[..at].iter().map(move |other| (*other, row[at])))
        });
        let in_columns = facts.columns.values().flat_map(|column| {
            let span = (column.len() > 2).then(|| (column[0], column[column.len() - 1]));
            column.windows(2).map(|pair| (pair[0], pair[1])).chain(span)
        });
        let related: Vec<_> = in_rows.chain(in_columns).take(256).collect();
        Self {
            columns,
            rows,
            all: (all.len() < 64).then_some(all),
            related: (related.len() < 256).then_some(related),
        }
    }

    /// The first few records that a sentence names.
    pub(super) fn rows_in(&self, sentence: &Sentence) -> Vec<&'a [f64]> {
        let mut rows: Vec<_> = named(&self.rows, sentence).take(6).collect();
        rows.dedup();
        rows.truncate(4);
        rows
    }

    /// At most `room` amounts from the columns that a sentence names.
    pub(super) fn named_in(&self, sentence: &Sentence, room: usize) -> Vec<f64> {
        let columns: Vec<_> = named(&self.columns, sentence).take(room).collect();
        let share = (room / columns.len().max(1)).max(2);
        columns.iter().flat_map(|column| ends(column, share)).take(room).collect()
    }
}

fn index<'a>(labelled: impl Iterator<Item = (&'a String, &'a Vec<f64>)>) -> Vec<(String, &'a [f64])> {
    let mut index = Vec::new();
    for (label, amounts) in labelled {
        let words = words::of_name(label).into_iter().filter(|word| !words::COMMON.has(word));
        index.extend(words.map(|word| (stem(&word).to_owned(), amounts.as_slice())));
    }
    index.sort_by(|a, b| a.0.cmp(&b.0));
    index
}

fn named<'a>(index: &[(String, &'a [f64])], sentence: &Sentence) -> impl Iterator<Item = &'a [f64]> {
    sentence.within(0..usize::MAX).map(stem).flat_map(move |word| {
        let from = index.partition_point(|(label, _)| label.as_str() < word);
        index[from..].iter().take_while(move |(label, _)| label == word).map(|(_, amounts)| *amounts)
    })
}

/// At most `most` values, from the two ends.
pub(super) fn ends(values: &[f64], most: usize) -> Vec<f64> {
    match values.len().checked_sub(most) {
        Some(extra) => [&values[..most / 2], &values[most / 2 + extra..]].concat(),
        None => values.to_vec(),
    }
}
