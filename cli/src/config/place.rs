//! What a file refers to outside itself: paths, and secrets.

use std::path::{Path, PathBuf};

use toml::Spanned;

use super::mistake::{At as _, Mistake};
use super::value::Variable;

#[derive(Clone, Debug)]
pub(super) struct Place {
    folder: PathBuf,
    needs_secrets: bool,
}

impl Place {
    /// A link to the file is not followed, since a mounted one leads into a folder that is soon replaced.
    pub(super) fn of(file: &Path) -> std::io::Result<Self> {
        let folder = std::path::absolute(file)?.with_file_name("").canonicalize()?;
        Ok(Self { folder, needs_secrets: true })
    }

    /// For making things that are described but never called.
    pub(super) fn without_secrets(&self) -> Self {
        Self { needs_secrets: false, ..self.clone() }
    }

    pub(super) fn needs_secrets(&self) -> bool {
        self.needs_secrets
    }

    pub(super) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path).components().collect()
    }

    pub(super) fn secret(&self, variable: &Spanned<Variable>) -> Result<String, Mistake> {
        if !self.needs_secrets {
            // It must pass for a URL, a header or a key.
            return Ok("http://unused.invalid".into());
        }
        variable.get_ref().read().ok_or_else(|| format!("{} is not set", variable.get_ref())).at(variable)
    }

    /// The value of a key, or else of the variable that its `_env` twin names.
    pub(super) fn either(
        &self,
        plain: &Option<Spanned<String>>,
        variable: &Option<Spanned<Variable>>,
    ) -> Result<Option<Spanned<String>>, Mistake> {
        match (plain, variable) {
            (Some(_), Some(variable)) => Err("give either this key or its twin without `_env`").at(variable),
            (None, Some(variable)) => Ok(Some(Spanned::new(variable.span(), self.secret(variable)?))),
            (plain, None) => Ok(plain.clone()),
        }
    }
}
