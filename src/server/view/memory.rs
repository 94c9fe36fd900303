use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::clock::Timestamp;
use crate::domain::goal::Author;
use crate::kernel::memory::{Kind, Record};

/// One of an entity's memories.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Memory {
    /// Its number within its entity.
    pub number: u64,
    /// What sort it is.
    pub kind: Kind,
    /// What is remembered.
    pub text: String,
    /// When it was last stated, or last happened.
    pub at: Timestamp,
    /// Who stated it.
    pub by: Author,
    /// Whether it comes from a run that had read untrusted content. It is then shown only to runs that are limited.
    pub untrusted: bool,
    /// The memories that consolidation drew it from.
    pub drawn_from: Vec<u64>,
    /// Whether it is no longer recalled.
    pub outdated: bool,
    /// The memory that took its place.
    pub replaced_by: Option<u64>,
    /// Of the runs that followed this procedure, how many went well.
    pub worked: u32,
    /// How many did not.
    pub failed: u32,
}

impl From<Record> for Memory {
    fn from(record: Record) -> Self {
        let outdated = record.is_outdated();
        let Record { number, kind, text, at, by, untrusted, drawn_from, replaced_by, worked, failed } =
            record;
        Self { number, kind, text, at, by, untrusted, drawn_from, outdated, replaced_by, worked, failed }
    }
}
