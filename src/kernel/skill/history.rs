//! A skill's versions, and which of them is in effect. There is no I/O here.

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::Skill;
use crate::domain::clock::Timestamp;
use crate::domain::{Digest, Error, Id};

/// How many versions of a skill are kept.
const KEPT: usize = 20;

/// A skill with its versions. The latest text of its file is always among them.
#[derive(Clone, Debug, PartialEq)]
pub struct History {
    skill: Skill,
    pub(super) kept: Kept,
}

/// What the store has of it. Versions are numbered from 1, so 0 is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    versions: Vec<Version>,
    current: u64,
    /// The version that the file had when it was last seen.
    file: u64,
}

/// One text of a skill's instructions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Version {
    /// Its number, from 1.
    pub number: u64,
    /// The instructions.
    pub instructions: String,
    /// How the model came to write it. `None` if it is from the file.
    pub refinement: Option<Refinement>,
}

/// Where a version that the model wrote came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refinement {
    /// The version that was refined.
    pub of: u64,
    /// The model's reason.
    pub reason: String,
    /// The entity or the run whose audit trail has the proposal, and who approved it.
    pub entity: Option<Id>,
    /// When it took effect.
    pub at: Timestamp,
    /// The idempotency key of that action.
    pub key: Option<Digest>,
}

impl History {
    /// A file that differs from when it was last seen is a new version, and takes effect.
    pub(super) fn new(skill: Skill, kept: Kept) -> Self {
        let mut history = Self { skill, kept };
        let is_sound = history.version(history.kept.current).is_ok();
        if !is_sound
            || !history
                .version(history.kept.file)
                .is_ok_and(|it| it.instructions == history.skill.instructions)
        {
            history.add(history.skill.instructions.clone(), None);
        }
        history
    }

    /// The skill as its file has it.
    pub fn skill(&self) -> &Skill {
        &self.skill
    }

    /// The versions that are kept, oldest first.
    pub fn versions(&self) -> &[Version] {
        &self.kept.versions
    }

    /// The version with this number.
    pub fn version(&self, number: u64) -> Result<&Version, Error> {
        self.versions().iter().find(|it| it.number == number).ok_or(Error::UnknownVersion(number))
    }

    /// The version that is in effect.
    pub fn current(&self) -> &Version {
        &self.versions()[self.versions().partition_point(|it| it.number < self.kept.current)]
    }

    /// The version that the file has.
    pub fn in_file(&self) -> u64 {
        self.kept.file
    }

    /// Which version is in effect and how it stands to the file, in words.
    pub fn standing(&self) -> String {
        let Kept { current, file, .. } = self.kept;
        let latest_refinement = self.versions().iter().rfind(|it| it.refinement.is_some());
        match latest_refinement.map(|it| it.number) {
            _ if current < file => format!("version {current}, rolled back from the file's version {file}"),
            _ if current > file => format!("version {current}, refined by the model"),
            Some(refined) if refined + 1 == file => {
                format!("version {current}, the file's, whose edit set version {refined} aside")
            }
            _ => format!("version {current}, the file's"),
        }
    }

    /// A unified diff of two versions, which is empty if they are the same.
    pub fn diff(&self, from: u64, to: u64) -> Result<String, Error> {
        let lines = |number| self.version(number).map(|it| format!("{}\n", it.instructions));
        let (old, new, label) = (lines(from)?, lines(to)?, |number| format!("version {number}"));
        Ok(TextDiff::from_lines(&old, &new).unified_diff().header(&label(from), &label(to)).to_string())
    }

    pub(super) fn roll_back(&mut self, to: u64) -> Result<(), Error> {
        self.kept.current = self.version(to)?.number;
        Ok(())
    }

    pub(super) fn add(&mut self, instructions: String, refinement: Option<Refinement>) {
        let Kept { versions, current, file } = &mut self.kept;
        *current = versions.last().map_or(1, |last| last.number + 1);
        if refinement.is_none() {
            *file = *current;
        }
        versions.push(Version { number: *current, instructions, refinement });
        if versions.len() > KEPT {
            versions.remove(usize::from(versions[0].number == *file));
        }
    }
}
