//! Files and folders that only their owner can read.

use std::fs::{DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A file or folder could not be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}", path.display())]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    source: io::Error,
}

impl FileError {
    /// For `map_err`.
    pub(crate) fn on(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self {
            action,
            path: path.to_owned(),
            source,
        }
    }
}

/// Replaces a file in one step, so that neither a reader nor a crash finds half of it, with one
/// that only its owner can read. Of two processes that write at once, one wins.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), FileError> {
    let write = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        draft.write_all(contents.as_ref())?;
        draft.as_file().sync_data()?;
        Ok(draft.persist(path).map(drop)?)
    };
    write().map_err(FileError::on("write", path))
}

/// Options that create a missing file for its owner alone.
pub(crate) fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.create(true).mode(0o600);
    options
}

/// Creates a folder, or closes an existing one to other users. Returns its absolute path.
pub(crate) fn private_dir(path: &Path) -> Result<PathBuf, FileError> {
    let create = || {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        std::path::absolute(path)
    };
    create().map_err(FileError::on("create the folder", path))
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<String>, FileError> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(FileError::on("read", path)),
    }
}

pub(crate) fn remove_if_present(path: &Path) -> Result<(), FileError> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(FileError::on("remove", path)),
    }
}

/// One of the XDG base directories: the variable's value, or its default under the home folder.
pub(crate) fn user_dir(variable: &str, default: &str) -> Option<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(default)))
}
