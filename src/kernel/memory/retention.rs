//! Which memories must go. There is no I/O here.

use std::cmp::Reverse;

use super::Kind;
use super::index::{Head, Row};
use crate::domain::Error;

const CAPACITY: usize = 10_000;
const NOTES: usize = 7;
/// For how many runs a note is kept.
const NOTE_RUNS: u64 = 10;

/// The numbers of the notes that have run out, and of as many others as are over the capacity. Those go in this
/// order: the outdated, the episodes but for a quarter of the capacity, and then the longest unused. Neither a
/// user's nor one after `spared` does.
pub(super) fn surplus(rows: Vec<&Row>, head: &Head, spared: u64) -> Result<Vec<u64>, Error> {
    let (mut notes, mut rest): (Vec<&Row>, Vec<&Row>) =
        rows.into_iter().partition(|it| it.kind == Kind::Working);
    let has_run_out = |note: &Row| note.is_outdated || note.run + NOTE_RUNS < head.runs;
    notes.sort_by_key(|note| (has_run_out(note), !note.is_users, Reverse((note.run, note.number))));
    let kept = notes.iter().take(NOTES).take_while(|note| !has_run_out(note)).count();
    let mut surplus = notes.split_off(kept);

    let capacity = head.capacity.unwrap_or(CAPACITY);
    if let Some(excess @ 1..) = rest.len().checked_sub(capacity) {
        rest.retain(|row| row.is_outdated || (!row.is_users && row.number <= spared));
        if rest.len() < excess {
            // One that users have filled can still lose a memory, and keep its notes.
            let adds = head.last > spared && !notes.iter().any(|note| note.number == head.last);
            return if adds {
                Err(Error::Full { what: "memories", limit: capacity })
            } else {
                Ok(numbers(&surplus))
            };
        }
        let age = |row: &Row| (row.run, row.number);
        let mut episodes =
            Vec::from_iter(rest.iter().filter(|it| it.kind == Kind::Episodic).map(|it| age(it)));
        let spare = episodes.len().checked_sub(capacity / 4);
        let recent = spare.map_or((0, 0), |spare| *episodes.select_nth_unstable(spare).1);
        rest.select_nth_unstable_by_key(excess - 1, |row| {
            (!row.is_outdated, row.kind != Kind::Episodic || age(row) >= recent, age(row))
        });
        surplus.extend(&rest[..excess]);
    }
    Ok(numbers(&surplus))
}

fn numbers(rows: &[&Row]) -> Vec<u64> {
    rows.iter().map(|row| row.number).collect()
}
