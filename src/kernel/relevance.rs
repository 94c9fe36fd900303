//! Which texts share the most telling words with a query. There is no model here, and no sense of meaning.

use std::collections::BTreeMap;

/// More words than this add time and no precision.
const MAX_TERMS: usize = 512;
/// Words that agree this far count as one, so that "deploys" finds "deployment".
pub(super) const STEM: usize = 5;

pub(super) fn terms(text: &str) -> impl Iterator<Item = [char; STEM]> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
    words.map(|word| {
        let mut letters = word.strip_suffix('s').unwrap_or(word).chars().flat_map(char::to_lowercase);
        std::array::from_fn(|_| letters.next().unwrap_or_default())
    })
}

/// The indexes of the texts, the most relevant first. A word counts for more the fewer texts have it, and
/// ties keep their order.
pub(super) fn ranked<'a>(query: &str, texts: impl Iterator<Item = &'a str>) -> Vec<(usize, f64)> {
    ranked_by(terms(query), texts.map(terms))
}

/// The same, by terms of any kind.
pub(crate) fn ranked_by<T: Ord>(
    query: impl Iterator<Item = T>,
    texts: impl Iterator<Item: Iterator<Item = T>>,
) -> Vec<(usize, f64)> {
    let mut wanted = BTreeMap::new();
    for term in query {
        let next = wanted.len();
        if next < MAX_TERMS {
            wanted.entry(term).or_insert(next);
        }
    }
    let shared = Vec::from_iter(texts.map(|text| {
        let mut found = Vec::from_iter(text.filter_map(|term| wanted.get(&term).copied()));
        found.sort_unstable();
        found.dedup();
        found
    }));
    let mut holders = vec![0.0; wanted.len()];
    shared.iter().flatten().for_each(|term| holders[*term] += 1.0);
    let score =
        |found: &Vec<usize>| found.iter().map(|term| ((shared.len() + 1) as f64 / holders[*term]).ln()).sum();
    let mut ranked: Vec<(usize, f64)> = shared.iter().map(score).enumerate().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}
