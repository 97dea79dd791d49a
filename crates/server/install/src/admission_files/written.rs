//! What an earlier run has left in a folder.

use std::path::{Path, PathBuf};

use crate::admission_files::configuration::{Configuration, within};
use crate::admission_files::names::{CONFIGURATION, MANIFEST};
use crate::admission_files::{Error, disk, folder};

/// Where our manifest is, by the configuration beside it.
pub(crate) struct Written {
    /// The path at which API servers were to see the whole folder.
    pub server_dir: PathBuf,
    /// The folder of manifests, relative to `server_dir`.
    pub manifests: PathBuf,
}

impl Written {
    /// The configuration holds the two paths joined. They are split at the point from which the rest
    /// leads to our manifest in `out`.
    pub fn find(out: &Path, configuration: &Configuration) -> Option<Self> {
        let named = configuration.folder()?;
        let splits = named.ancestors().filter_map(|server_dir| {
            Some(Self {
                manifests: within(server_dir, named)?,
                server_dir: server_dir.to_owned(),
            })
        });
        splits
            .filter(|it| it.server_dir.is_absolute())
            .find(|it| out.join(&it.manifests).join(MANIFEST).is_file())
    }
}

/// What an API server reports once it has loaded the manifests that are now in the folder `out`.
pub fn written_hash(out: &Path) -> Result<String, Error> {
    let configuration = Configuration::parse(&disk::read(&out.join(CONFIGURATION))?).ok();
    let written = configuration.and_then(|it| Written::find(out, &it));
    let written = written.ok_or_else(|| Error::NotWritten(out.to_owned()))?;
    Ok(folder::hash(&disk::read_folder(
        &out.join(written.manifests),
    )?))
}
