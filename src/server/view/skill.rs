use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::Error;
use crate::domain::clock::Timestamp;
use crate::kernel::skill::{History, Version};

/// A skill, and which of its versions is in effect.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct Skill {
    /// Its name.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The version that is in effect.
    pub version: u64,
    /// The version that its file has.
    pub file_version: u64,
    /// How those two stand to each other, for a person.
    pub standing: String,
    /// Where its file departs from the format.
    pub notes: Vec<String>,
}

impl From<&History> for Skill {
    fn from(history: &History) -> Self {
        let skill = history.skill();
        Self {
            name: skill.name.clone(),
            description: skill.description.clone(),
            version: history.current().number,
            file_version: history.in_file(),
            standing: history.standing(),
            notes: skill.notes.clone(),
        }
    }
}

/// One text of a skill's instructions. The fields of a refinement are `null` if it is from the file.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct SkillVersion {
    /// Its number, from 1.
    pub number: u64,
    /// Whether it is in effect.
    pub current: bool,
    /// The instructions.
    pub instructions: String,
    /// The version that the model refined into this one.
    pub refines: Option<u64>,
    /// The model's reason.
    pub reason: Option<String>,
    /// The entity or the run whose audit trail has the proposal.
    pub entity: Option<String>,
    /// When the refinement took effect.
    pub at: Option<Timestamp>,
}

impl SkillVersion {
    /// A version of this skill.
    pub fn of(history: &History, version: &Version) -> Self {
        let refinement = version.refinement.as_ref();
        Self {
            number: version.number,
            current: version.number == history.current().number,
            instructions: version.instructions.clone(),
            refines: refinement.map(|it| it.of),
            reason: refinement.map(|it| it.reason.clone()),
            entity: refinement.and_then(|it| it.entity.as_ref()).map(ToString::to_string),
            at: refinement.map(|it| it.at),
        }
    }
}

/// How two versions of a skill differ.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[non_exhaustive]
pub struct SkillDiff {
    /// The one version.
    pub from: u64,
    /// The other.
    pub to: u64,
    /// A unified diff, which is empty if they are the same.
    pub diff: String,
}

impl SkillDiff {
    /// By default, from the file's version to the one in effect.
    pub fn of(history: &History, from: Option<u64>, to: Option<u64>) -> Result<Self, Error> {
        let (from, to) = (from.unwrap_or(history.in_file()), to.unwrap_or(history.current().number));
        Ok(Self { from, to, diff: history.diff(from, to)? })
    }
}
