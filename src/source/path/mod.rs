//! The file and folder source.

mod file;
mod folder;

use std::ffi::OsString;
use std::io;
use std::path::{Component, PathBuf};

use async_trait::async_trait;
use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::{Look, Seen, Source};
use crate::domain::BoxError;
use crate::outside::file::ensure;
use crate::outside::template::{ENTITY, ENTITY_NAME, check_segments};

/// Watches a file for new lines, or a folder for files that were added, changed or removed.
///
/// ```
/// use wakeloop::source::Path;
///
/// let log = Path::new("logs/{entity}.log");
/// let notes = Path::new("notes").ignore(".git");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Path {
    path: PathBuf,
    ignored: Vec<OsString>,
}

impl Path {
    /// `{entity}` in the path becomes the entity's id. Neither an id nor a symbolic link can lead out of the
    /// folder that comes before it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ignored: Vec::new() }
    }

    /// Leaves out the files and subfolders with this name, at any depth.
    pub fn ignore(mut self, name: impl Into<OsString>) -> Self {
        self.ignored.push(name.into());
        self
    }

    /// The folder that the user chose, and the way from there.
    fn locate(&self, entity: &str) -> io::Result<(PathBuf, PathBuf)> {
        let is_fixed = |part: &Component| !part.as_os_str().to_string_lossy().contains(ENTITY);
        let rest = PathBuf::from_iter(self.path.components().skip_while(is_fixed));
        if !rest.as_os_str().is_empty() {
            check_segments(ENTITY_NAME, entity).map_err(io::Error::other)?;
            let rest = rest.to_str().ok_or_else(|| io::Error::other("the path is not UTF-8"))?;
            let root =
                PathBuf::from(".").join(PathBuf::from_iter(self.path.components().take_while(is_fixed)));
            return Ok((root, rest.replace(ENTITY, entity).into()));
        }
        let path = self.path.canonicalize()?;
        Ok(match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) if !path.is_dir() => (parent.into(), name.into()),
            _ => (path, ".".into()),
        })
    }

    fn see(&self, look: &Look) -> io::Result<Seen> {
        let (root, rest) = self.locate(&look.entity)?;
        let root = Dir::open_ambient_dir(root, ambient_authority())?;
        let metadata = root.metadata(&rest)?;
        if metadata.is_dir() {
            return folder::see(&root.open_dir(&rest)?, &self.ignored, look);
        }
        ensure(metadata.is_file(), "it is neither a regular file nor a folder")?;
        file::see(&root, &rest, look)
    }
}

#[async_trait]
impl Source for Path {
    async fn look(&self, look: Look) -> Result<Seen, BoxError> {
        let source = self.clone();
        let seen = tokio::task::spawn_blocking(move || source.see(&look)).await?;
        seen.map_err(|error| format!("cannot look at {}: {error}", self.path.display()).into())
    }
}
