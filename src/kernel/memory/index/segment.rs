//! The index of up to 256 memories, which is one document.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::domain::Digest;
use crate::domain::goal::Author;
use crate::kernel::memory::record::{Kind, Stored};
use crate::kernel::memory::vector::{self, Sketch};
use crate::kernel::memory::words;

/// A posting has one byte for its row.
pub(super) const ROWS: usize = 256;
const STRIDE: usize = 32;

/// What can be known of a memory without reading it.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) number: u64,
    pub(crate) fingerprint: i64,
    pub(crate) run: u64,
    /// How many terms it has.
    pub(crate) length: u16,
    pub(crate) kind: Kind,
    pub(crate) is_users: bool,
    pub(crate) is_outdated: bool,
    pub(crate) is_untrusted: bool,
    /// Whether it is something for consolidation to read.
    pub(crate) is_raw: bool,
    /// With the [space](vector::space) that it is from.
    pub(crate) sketch: Option<(i64, Sketch)>,
}

/// A row with the hashes of its terms, which is the form in which segments are changed.
pub(crate) struct Unpacked(pub(crate) Row, Vec<u32>);

impl Unpacked {
    pub(crate) fn of(Stored { record, run, vector }: &Stored) -> Self {
        let terms = words::terms(&record.text);
        let is_users = record.by == Author::User;
        let row = Row {
            number: record.number,
            fingerprint: record.fingerprint(),
            run: *run,
            length: terms.len() as u16,
            kind: record.kind,
            is_users,
            is_outdated: record.is_outdated(),
            is_untrusted: record.untrusted,
            is_raw: record.kind == Kind::Episodic
                || (record.kind != Kind::Working && !is_users && record.drawn_from.is_empty()),
            sketch: vector.as_ref().map(|vector| (vector::space(&vector.embedder), vector.sketch())),
        };
        Self(row, terms.iter().map(|term| words::hash(term)).collect())
    }
}

#[derive(Default)]
pub(crate) struct Segment {
    /// A hash of all the rest.
    pub(super) stamp: i64,
    /// In the order of their numbers.
    pub(crate) rows: Vec<Row>,
    /// How many terms they have together.
    pub(crate) length: usize,
    /// Each is a term's hash, and then the place of a row that has it. They are sorted.
    postings: Vec<u32>,
    /// The first of each stride of postings. A search that begins with these touches less memory.
    guides: Vec<u32>,
}

impl Segment {
    fn new(stamp: i64, rows: Vec<Row>, postings: Vec<u32>) -> Self {
        let length = rows.iter().map(|row| usize::from(row.length)).sum();
        Self { stamp, rows, length, guides: postings.iter().step_by(STRIDE).copied().collect(), postings }
    }

    pub(super) fn pack(rows: &[Unpacked]) -> Self {
        let postings =
            rows.iter().zip(0..).flat_map(|(row, at)| row.1.iter().map(move |term| term << 8 | at));
        let mut postings = Vec::from_iter(postings);
        postings.sort_unstable();
        postings.dedup();
        let segment = Self::new(0, rows.iter().map(|row| row.0).collect(), postings);
        Self { stamp: Digest::of(&[&segment.bytes()]).short(), ..segment }
    }

    pub(super) fn unpack(&self) -> Vec<Unpacked> {
        let mut rows = Vec::from_iter(self.rows.iter().map(|row| Unpacked(*row, Vec::new())));
        self.postings.iter().for_each(|posting| rows[Self::place(*posting)].1.push(posting >> 8));
        rows
    }

    /// The number of its first memory, which it is stored under.
    pub(super) fn first(&self) -> u64 {
        self.rows.first().map_or(0, |row| row.number)
    }

    /// One for each row that has a term.
    pub(crate) fn postings(&self, term: u32) -> &[u32] {
        &self.postings[self.postings_before(term)..self.postings_before(term + 1)]
    }

    fn postings_before(&self, term: u32) -> usize {
        let is_before = |posting: &u32| posting >> 8 < term;
        let from = self.guides.partition_point(is_before).saturating_sub(1) * STRIDE;
        from + self.postings[from..].iter().take(STRIDE).filter(|posting| is_before(posting)).count()
    }

    /// Which row a posting is of.
    pub(crate) fn place(posting: u32) -> usize {
        posting as usize % ROWS
    }

    /// How much memory it takes.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.rows)
            + size_of_val(&*self.postings)
            + size_of_val(&*self.guides)
    }

    pub(super) fn encode(&self) -> String {
        STANDARD.encode(self.bytes())
    }

    fn bytes(&self) -> Vec<u8> {
        let mut out = Vec::from((self.rows.len() as u16).to_le_bytes());
        for row in &self.rows {
            out.extend(
                [row.number.to_le_bytes(), row.fingerprint.to_le_bytes(), row.run.to_le_bytes()]
                    .as_flattened(),
            );
            out.extend(row.length.to_le_bytes());
            out.push(row.kind as u8);
            out.extend(
                [row.is_users, row.is_outdated, row.is_untrusted, row.is_raw, row.sketch.is_some()]
                    .map(u8::from),
            );
            if let Some((space, sketch)) = &row.sketch {
                out.extend(space.to_le_bytes());
                out.extend(sketch);
            }
        }
        out.extend(self.postings.iter().flat_map(|posting| posting.to_le_bytes()));
        out
    }

    /// `None` if the text is not that of a segment.
    pub(super) fn decode(stamp: i64, text: &str) -> Option<Self> {
        let bytes = STANDARD.decode(text).ok()?;
        let input = &mut &*bytes;
        let count = usize::from(u16::from_le_bytes(take(input)?));
        let mut rows = Vec::with_capacity(count);
        for _ in 0..count {
            let number = u64::from_le_bytes(take(input)?);
            let fingerprint = i64::from_le_bytes(take(input)?);
            let run = u64::from_le_bytes(take(input)?);
            let length = u16::from_le_bytes(take(input)?);
            let kind = *Kind::ALL.get(usize::from(u8::from_le_bytes(take(input)?)))?;
            let [is_users, is_outdated, is_untrusted, is_raw, has_sketch] =
                take(input)?.map(|flag| flag != 0);
            let sketch =
                if has_sketch { Some((i64::from_le_bytes(take(input)?), take(input)?)) } else { None };
            rows.push(Row {
                number,
                fingerprint,
                run,
                length,
                kind,
                is_users,
                is_outdated,
                is_untrusted,
                is_raw,
                sketch,
            });
        }
        let postings = Vec::from_iter(input.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)));
        postings.iter().all(|posting| Self::place(*posting) < count).then(|| Self::new(stamp, rows, postings))
    }
}

fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*taken)
}
