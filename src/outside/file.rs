//! Opens a file within a folder, if it is an ordinary one.

use std::io;
use std::path::Path;

use cap_std::fs::{Dir, File, OpenOptions};

pub(crate) fn ensure(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(otherwise)) }
}

/// The file, for reading, and its size.
pub(crate) fn open_regular(folder: &Dir, path: &Path) -> io::Result<(File, u64)> {
    // Merely opening a pipe or a device can have effects.
    ensure(folder.metadata(path)?.is_file(), "it is not a regular file")?;
    let mut options = OpenOptions::new();
    // It may become a pipe before it is opened.
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
    let file = folder.open_with(path, options.read(true))?;
    let metadata = file.metadata()?;
    ensure(metadata.is_file(), "it is not a regular file")?;
    Ok((file, metadata.len()))
}
