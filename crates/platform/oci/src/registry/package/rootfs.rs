//! Applies an image's layers to a folder, as any user may.

use std::cell::Cell;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tar::{Archive, EntryType};
use tokio_util::sync::CancellationToken;

use super::metered::{LARGEST_HEADER, Metered, allowance_for};
use crate::registry::manifest::null_as_empty;

const MOST_BYTES: u64 = 8 << 30;
const MOST_FILES: u64 = 500_000;
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// How an image's program is run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct ImageConfig {
    #[serde(deserialize_with = "null_as_empty")]
    pub entrypoint: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub cmd: Vec<String>,
    /// Each is `NAME=VALUE`.
    #[serde(deserialize_with = "null_as_empty")]
    pub env: Vec<String>,
    #[serde(deserialize_with = "null_as_empty")]
    pub working_dir: String,
}

impl ImageConfig {
    pub(super) fn parse(blob: &[u8]) -> Option<Self> {
        let document: serde_json::Value = serde_json::from_slice(blob).ok()?;
        null_as_empty(&document["config"]).ok()
    }
}

/// How much more an image may unpack to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allowance {
    bytes: u64,
    files: u64,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            bytes: MOST_BYTES,
            files: MOST_FILES,
        }
    }
}

impl Allowance {
    fn take(self, size: u64) -> io::Result<Self> {
        let left = self.bytes.checked_sub(size).zip(self.files.checked_sub(1));
        left.map(|(bytes, files)| Self { bytes, files })
            .ok_or_else(|| {
                io::Error::other(format!(
                    "the image passes the limit of {MOST_BYTES} bytes or of {MOST_FILES} files"
                ))
            })
    }
}

/// Owners, set-id bits and devices are left out, and every folder is left open to its owner.
pub(super) fn apply(
    layer: impl Read,
    root: &Path,
    mut allowance: Allowance,
) -> io::Result<Allowance> {
    let root = &root.canonicalize()?;
    // A whiteout hides only what lower layers have.
    let mut own = HashSet::new();
    let readable = Cell::new(LARGEST_HEADER);
    // The layer itself ends when its download is abandoned.
    let never = CancellationToken::new();
    let mut archive = Archive::new(Metered {
        source: layer,
        allowance: &readable,
        abandoned: &never,
    });
    for entry in archive.entries()? {
        let mut entry = entry?;
        readable.set(allowance_for(&entry));
        allowance = allowance.take(entry.size())?;
        let Some((folder, name)) = place(root, &entry.path()?, &mut allowance)? else {
            continue;
        };
        let target = folder.join(&name);
        if name == OPAQUE {
            clear(&folder, &own)?;
        } else if let Some(hidden) = name.as_bytes().strip_prefix(WHITEOUT) {
            let is_name = !matches!(hidden, b"" | b"." | b"..");
            let hidden = folder.join(OsStr::from_bytes(hidden));
            if is_name && !own.contains(&hidden) {
                remove(&hidden)?;
            }
        } else {
            match entry.header().entry_type() {
                EntryType::Directory if target.symlink_metadata().is_ok_and(|it| it.is_dir()) => {}
                EntryType::Directory => remove(&target).and_then(|()| fs::create_dir(&target))?,
                EntryType::Regular | EntryType::Symlink | EntryType::Link => {
                    remove(&target)?;
                    entry.unpack_in(root)?;
                }
                _ => {}
            }
            for path in target.ancestors() {
                if !own.insert(path.to_owned()) {
                    break;
                }
            }
        }
    }
    Ok(allowance)
}

/// The folder of an entry, which this creates, and its name. No link leads the folder out of `root`.
fn place(
    root: &Path,
    path: &Path,
    allowance: &mut Allowance,
) -> io::Result<Option<(PathBuf, std::ffi::OsString)>> {
    let escapes = || io::Error::other(format!("{} leads out of the image", path.display()));
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(name),
            Component::ParentDir => return Err(escapes()),
            _ => {}
        }
    }
    let Some(name) = names.pop() else {
        return Ok(None);
    };
    let mut folder = root.to_owned();
    for name in names {
        folder.push(name);
        match folder.symlink_metadata() {
            Ok(it) if it.is_symlink() => {
                folder = folder
                    .canonicalize()
                    .ok()
                    .filter(|it| it.starts_with(root))
                    .ok_or_else(escapes)?;
            }
            Ok(_) => {}
            Err(_) => {
                *allowance = allowance.take(0)?;
                fs::create_dir(&folder)?;
            }
        }
    }
    Ok(Some((folder, name.to_owned())))
}

fn clear(folder: &Path, own: &HashSet<PathBuf>) -> io::Result<()> {
    for child in fs::read_dir(folder)? {
        let child = child?;
        if !own.contains(&child.path()) {
            remove(&child.path())?;
        } else if child.file_type()?.is_dir() {
            clear(&child.path(), own)?;
        }
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(it) if it.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use tar::{Builder, Header};

    use super::*;

    /// Each entry is a file, `FOLDER/`, or `LINK>TARGET`.
    fn layer(entries: &[&str]) -> Vec<u8> {
        let mut builder = Builder::new(Vec::new());
        for entry in entries {
            let mut header = Header::new_gnu();
            header.set_size(0);
            header.set_mode(0o4555);
            if let Some((link, target)) = entry.split_once('>') {
                header.set_entry_type(EntryType::Symlink);
                builder.append_link(&mut header, link, target).unwrap();
            } else {
                header.set_entry_type(if entry.ends_with('/') {
                    EntryType::Directory
                } else {
                    EntryType::Regular
                });
                builder
                    .append_data(&mut header, entry, io::empty())
                    .unwrap();
            }
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_later_layer_replaces_and_hides_what_earlier_ones_have() {
        let root = tempfile::tempdir().unwrap();
        for entries in [
            &[
                "a/",
                "a/old",
                "a/sub/old",
                "b",
                "c/inner",
                "usr/bin/",
                "bin>usr/bin",
            ][..],
            &[
                "a/sub/new",
                "a/.wh..wh..opq",
                ".wh.b",
                "c",
                "bin/sh",
                ".wh...",
                "a/.wh.",
            ],
        ] {
            apply(&*layer(entries), root.path(), Allowance::default()).unwrap();
        }
        let is_file = |path| root.path().join(path).is_file();
        assert_eq!(["a/old", "a/sub/old", "b"].map(is_file), [false; 3]);
        assert_eq!(["a/sub/new", "c", "usr/bin/sh"].map(is_file), [true; 3]);
        assert_eq!(
            root.path()
                .join("c")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o7777,
            0o555
        );
    }

    #[test]
    fn nothing_outside_the_folder_is_touched_and_the_size_is_limited() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("precious"), "kept").unwrap();
        let link = format!("out>{}", outside.path().display());
        for entry in [
            "out/precious",
            "out/.wh.precious",
            "out/.wh..wh..opq",
            "out/new/",
        ] {
            let error =
                apply(&*layer(&[&link, entry]), root.path(), Allowance::default()).unwrap_err();
            assert!(
                error.to_string().contains("leads out of the image"),
                "{entry}: {error}"
            );
        }
        assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
        assert_eq!(
            fs::read_to_string(outside.path().join("precious")).unwrap(),
            "kept"
        );
        assert!(
            apply(
                &*layer(&["a", "b"]),
                root.path(),
                Allowance { bytes: 0, files: 1 }
            )
            .is_err()
        );
    }

    #[test]
    fn implied_folders_and_long_names_count_against_the_limits() {
        let root = tempfile::tempdir().unwrap();
        let few = Allowance { bytes: 0, files: 3 };
        let error = apply(&*layer(&["a/b/c/d"]), root.path(), few).unwrap_err();
        assert!(error.to_string().contains("passes the limit"), "{error}");
        let long = layer(&[&"a".repeat(2 << 20)]);
        let error = apply(&*long, root.path(), Allowance::default()).unwrap_err();
        assert!(error.to_string().contains("header is too large"), "{error}");
    }
}
