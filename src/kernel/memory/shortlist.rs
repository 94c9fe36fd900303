//! Which memories are worth reading for a query, from one pass over the index.

use std::collections::BTreeSet;

use super::index::{Index, Row, Segment};
use super::vector::Probe;
use super::{Kind, words};

/// BM25's usual constants.
const K1: f32 = 1.2;
const B: f32 = 0.75;
/// For each memory that is wanted, how many are read for their words and how many for their vectors.
const BY_WORDS: usize = 3;
const BY_MEANING: usize = 20;

/// Some of what a search is to find.
#[derive(Clone, Copy)]
pub(super) struct Want {
    pub(super) kind: Option<Kind>,
    pub(super) limit: usize,
    pub(super) outdated_too: bool,
}

impl Want {
    pub(super) fn current(kind: Kind, limit: usize) -> Self {
        Self { kind: Some(kind), limit, outdated_too: false }
    }

    fn admits(&self, row: &Row) -> bool {
        self.kind.is_none_or(|kind| kind == row.kind) && (self.outdated_too || !row.is_outdated)
    }
}

pub(super) struct Query {
    pub(super) terms: BTreeSet<String>,
    pub(super) vector: Option<Vec<f32>>,
}

/// The numbers of the memories that come closest, the best first.
pub(super) struct Shortlist {
    pub(super) by_words: Vec<u64>,
    pub(super) by_meaning: Vec<u64>,
}

/// The part of an index that a search may see.
pub(super) struct Scan<'a, F> {
    pub(super) index: &'a Index,
    /// The [space](super::vector::space) of the queries' vectors.
    pub(super) space: i64,
    pub(super) sees: F,
}

impl<F: Fn(&Row) -> bool> Scan<'_, F> {
    /// One for each want.
    pub(super) fn shortlists(&self, query: &Query, wants: &[Want]) -> Vec<Shortlist> {
        let (words, probe) = (Bm25::new(self.index, query), query.vector.as_deref().map(Probe::new));
        let mut tops =
            Vec::from_iter(wants.iter().map(|want| [BY_WORDS, BY_MEANING].map(|n| Top::of(n * want.limit))));
        for (at, segment) in self.index.segments.iter().enumerate() {
            let rows = segment.rows.iter().zip(words.rarities(at, segment));
            for (row, rarity) in rows.filter(|(row, _)| (self.sees)(row)) {
                let sketch = row.sketch.as_ref().filter(|(space, _)| *space == self.space);
                let closeness = probe.as_ref().zip(sketch).map(|(probe, (_, sketch))| probe.score(sketch));
                for (_, [by_words, by_meaning]) in wants.iter().zip(&mut tops).filter(|it| it.0.admits(row)) {
                    if rarity > 0.0 {
                        by_words.offer(words.score(rarity, row), row.number);
                    }
                    closeness.inspect(|closeness| by_meaning.offer(*closeness, row.number));
                }
            }
        }
        let tops = tops.into_iter().map(|tops| tops.map(Top::ranked));
        tops.map(|[by_words, by_meaning]| Shortlist { by_words, by_meaning }).collect()
    }
}

/// BM25, in which a term counts once however often a memory has it.
struct Bm25<'a> {
    /// Of each of the query's terms.
    rarities: Vec<f32>,
    /// For each segment, each term's postings.
    postings: Vec<Vec<&'a [u32]>>,
    mean_length: f32,
}

impl<'a> Bm25<'a> {
    fn new(index: &'a Index, query: &Query) -> Self {
        let terms = Vec::from_iter(query.terms.iter().map(|term| words::hash(term)));
        let postings = Vec::from_iter(
            index.segments.iter().map(|segment| Vec::from_iter(terms.iter().map(|it| segment.postings(*it)))),
        );
        let count = index.segments.iter().map(|segment| segment.rows.len()).sum::<usize>();
        let length = index.segments.iter().map(|segment| segment.length).sum::<usize>();
        let rarity = |term: usize| {
            let held = postings.iter().map(|all| all[term].len()).sum::<usize>();
            (((count - held) as f32 + 0.5) / (held as f32 + 0.5)).ln_1p()
        };
        let rarities = (0..terms.len()).map(rarity).collect();
        Self { rarities, postings, mean_length: length as f32 / count as f32 }
    }

    /// For each row of a segment, the sum of the rarities of the terms that it has.
    fn rarities(&self, at: usize, segment: &Segment) -> Vec<f32> {
        let mut sums = vec![0.0; segment.rows.len()];
        for (postings, rarity) in self.postings[at].iter().zip(&self.rarities) {
            postings.iter().for_each(|posting| sums[Segment::place(*posting)] += rarity);
        }
        sums
    }

    fn score(&self, rarity: f32, row: &Row) -> f32 {
        rarity / (1.0 + K1 * (1.0 - B + B * f32::from(row.length) / self.mean_length))
    }
}

/// The best few of many scores, most of which take one comparison to turn away.
struct Top {
    most: usize,
    floor: f32,
    scored: Vec<(f32, u64)>,
}

impl Top {
    fn of(most: usize) -> Self {
        Self { most, floor: f32::NEG_INFINITY, scored: Vec::new() }
    }

    fn offer(&mut self, score: f32, number: u64) {
        if score >= self.floor {
            self.scored.push((score, number));
            if self.scored.len() > 2 * self.most {
                self.floor = self.scored.select_nth_unstable_by(self.most, better).1.0;
                self.scored.truncate(self.most);
            }
        }
    }

    fn ranked(self) -> Vec<u64> {
        ranked(self.scored).into_iter().take(self.most).collect()
    }
}

/// Of equals, the later is better.
fn better(a: &(f32, u64), b: &(f32, u64)) -> std::cmp::Ordering {
    b.0.total_cmp(&a.0).then(b.1.cmp(&a.1))
}

pub(super) fn ranked(mut scored: Vec<(f32, u64)>) -> Vec<u64> {
    scored.sort_unstable_by(better);
    scored.into_iter().map(|(_, number)| number).collect()
}
