//! Reading, and writing beside an API server that may be reading.
//!
//! An API server reloads on every change, and an empty folder is a valid one that unregisters every hook.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::admission_files::Error;
use crate::admission_files::folder::{Folder, is_manifest};

/// Far more than any of these files has, so that a wrong path cannot fill the memory.
const LARGEST_FILE: usize = 16 << 20;

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::File(action, path.to_owned(), source)
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let read = || {
        let mut contents = Vec::new();
        File::open(path)?
            .take(LARGEST_FILE as u64 + 1)
            .read_to_end(&mut contents)?;
        if contents.len() > LARGEST_FILE {
            return Err(io::Error::other(format!(
                "it is larger than the limit of {LARGEST_FILE} bytes"
            )));
        }
        Ok(contents)
    };
    read().map_err(failed("read", path))
}

pub(crate) fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match read(path) {
        Err(Error::File(_, _, error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// The manifests in `dir`, which need not exist.
pub(crate) fn read_folder(dir: &Path) -> Result<Folder, Error> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Folder::new()),
        entries => entries.map_err(failed("read", dir))?,
    };
    let mut folder = Folder::new();
    for entry in entries {
        let entry = entry.map_err(failed("read", dir))?;
        if is_manifest(&entry.file_name()) && !entry.file_type().is_ok_and(|it| it.is_dir()) {
            folder.insert(entry.file_name(), read(&entry.path())?);
        }
    }
    Ok(folder)
}

pub(crate) fn is_same_folder(one: &Path, other: &Path) -> bool {
    let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
    real(one).is_some_and(|one| Some(one) == real(other))
}

/// A file's new contents, on the disk under a name that no API server reads. Dropping it leaves
/// nothing behind.
pub(crate) struct Draft {
    path: PathBuf,
    file: NamedTempFile,
    /// Stands for the file's folder if that is new, so that nobody finds it empty.
    new_folder: Option<TempDir>,
}

impl Draft {
    /// Drafts `path`. It gets the owner of the first of `models` that exists, and only the
    /// permissions that all of those have.
    pub fn new(path: &Path, contents: &[u8], models: &[PathBuf]) -> Result<Self, Error> {
        let models = models.iter().filter_map(|model| model.metadata().ok());
        let models: Vec<_> = models.filter(fs::Metadata::is_file).collect();
        let mode = models.iter().fold(0o666, |mode, it| mode & it.mode());
        let draft = || {
            let folder = parent(path)?;
            let mut new_folder = None;
            if !folder.is_dir() {
                fs::create_dir_all(parent(folder)?)?;
                new_folder = Some(Builder::new().tempdir_in(parent(folder)?)?);
            }
            let mut file = Builder::new()
                .permissions(Permissions::from_mode(mode))
                .tempfile_in(new_folder.as_ref().map_or(folder, TempDir::path))?;
            if let Some(model) = models.first() {
                // An API server that does not run as root must still be able to read it, whatever our
                // umask. Only root may give a file away, and for others this is the best to be done.
                file.as_file()
                    .set_permissions(Permissions::from_mode(mode))?;
                let _ = fchown(&file, Some(model.uid()), Some(model.gid()));
            }
            file.write_all(contents)?;
            file.as_file().sync_all()?;
            Ok(Self {
                path: path.to_owned(),
                file,
                new_folder,
            })
        };
        draft().map_err(failed("write", path))
    }

    /// Puts the file in place, in one step that survives a crash.
    pub fn publish(self) -> Result<(), Error> {
        let publish = || {
            let folder = parent(&self.path)?;
            let Some(mut new_folder) = self.new_folder else {
                self.file.persist(&self.path)?;
                return File::open(folder)?.sync_all();
            };
            let name = self.path.file_name().unwrap_or_default();
            self.file.persist(new_folder.path().join(name))?;
            File::open(&new_folder)?.sync_all()?;
            fs::rename(&new_folder, folder)?;
            new_folder.disable_cleanup(true);
            File::open(parent(folder)?)?.sync_all()
        };
        publish().map_err(failed("write", &self.path))
    }
}

fn parent(path: &Path) -> io::Result<&Path> {
    path.parent().ok_or(io::ErrorKind::InvalidInput.into())
}

pub(crate) fn create_folder(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path).map_err(failed("create the folder", path))
}
