//! `[agent.skills]`.

use std::path::PathBuf;

use serde::Deserialize;
use toml::Spanned;
use wakeloop::kernel::{self, skill};
use wakeloop::store::Database;

use super::File;
use super::mistake::{At as _, Mistake, refuse};
use super::value::{Key, Word, value};
use crate::Failure;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Skills {
    folders: Spanned<Vec<PathBuf>>,
    refine: Key<Word<Refine>>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Refine {
    Never,
    OnApproval,
    AtOnce,
}

impl File {
    fn skills_section(&self) -> Option<&Skills> {
        value(&value(&self.document.agent)?.skills)
    }

    pub(crate) fn skills(&self) -> Option<skill::Skills> {
        let Skills { folders, refine } = self.skills_section()?;
        let skills = skill::Skills::in_folders(folders.get_ref().iter().map(|it| self.place.path(it)));
        Some(skills.refining(value(refine).map_or_else(Default::default, |refine| match refine.0 {
            Refine::Never => skill::Refining::Never,
            Refine::OnApproval => skill::Refining::OnApproval,
            Refine::AtOnce => skill::Refining::AtOnce,
        })))
    }

    pub(super) fn with_skills(&self, kernel: kernel::Builder) -> Result<kernel::Builder, Mistake> {
        let Some((Skills { folders, .. }, skills)) = self.skills_section().zip(self.skills()) else {
            return Ok(kernel);
        };
        refuse([folders.get_ref().is_empty().then(|| folders.span())], "name at least one folder")?;
        skills.read().into_iter().try_for_each(|skill| skill.map(drop)).at(folders)?;
        Ok(kernel.skills(skills))
    }

    /// Its skills with their versions. A store that does not exist yet has none of those, and is not created.
    pub(crate) async fn library(&self) -> Result<Option<skill::Library>, Failure> {
        let Some(skills) = self.skills() else { return Ok(None) };
        let store =
            if self.missing_store().is_some() { Database::memory().await? } else { self.store().await? };
        Ok(Some(skills.library(&*self.control_in(store).await?)))
    }
}
