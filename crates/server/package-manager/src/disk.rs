//! The folder in which packages outlive a restart, each as its `package.yaml` compressed with gzip.
//!
//! Every call blocks. A folder that cannot be read or written is an empty one.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crossplane_oci::registry::Digest;
use crossplane_packages::digest::is_named_after;
use crossplane_packages::names::{dns_label, friendly_id};
use crossplane_packages::reference::Reference;

/// Parts the source from the digest in the names of our files. No name of upstream's has it.
const SEPARATOR: char = '_';

pub struct Disk {
    pub folder: PathBuf,
    /// A pod whose emptyDir outgrows its limit is evicted.
    pub size_limit: u64,
}

impl Disk {
    /// The digest of a kept package of this source that a revision is named after.
    pub fn find(&self, image: &Reference, revision: &str) -> Option<Digest> {
        let source = dns_label(image.locked_source());
        let mut kept = self
            .own_files()
            .filter(|(_, of, digest)| *of == source && is_named_after(revision, digest.hex()));
        kept.next().map(|(.., digest)| digest)
    }

    pub fn read(&self, image: &Reference, digest: &Digest) -> Option<Vec<u8>> {
        fs::read(self.path(image, digest)).ok()
    }

    /// Reads a file under the name that Crossplane 2.3 gives it, which has too little of the digest
    /// to be trusted unless its user has put it there.
    pub fn read_preloaded(&self, image: &Reference, digest: &Digest) -> Option<Vec<u8>> {
        self.read_named(&friendly_id(image.locked_source(), &digest.to_string()))
    }

    /// Reads the file that Crossplane 1 would read for a package of this `spec.package`.
    pub fn read_named(&self, name: &str) -> Option<Vec<u8>> {
        let stays_inside = Path::new(name)
            .components()
            .all(|it| matches!(it, Component::Normal(_)));
        stays_inside.then(|| fs::read(self.folder.join(name).with_extension("gz")).ok())?
    }

    pub fn remove(&self, image: &Reference, digest: &Digest) {
        let _ = fs::remove_file(self.path(image, digest));
    }

    /// Keeps a package, in the place of the oldest if there is no room.
    pub fn keep(&self, image: &Reference, digest: &Digest, compressed: &[u8]) -> io::Result<()> {
        let Some(mut room) = self.size_limit.checked_sub(compressed.len() as u64) else {
            return Ok(());
        };
        let mut kept: Vec<_> = self
            .own_files()
            .filter_map(|(path, ..)| Some((path.metadata().ok()?, path)))
            .collect();
        kept.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        for (metadata, path) in kept {
            match room.checked_sub(metadata.len()) {
                Some(left) => room = left,
                None => fs::remove_file(path)?,
            }
        }
        fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(compressed)?;
        file.persist(self.path(image, digest))?;
        Ok(())
    }

    fn path(&self, image: &Reference, digest: &Digest) -> PathBuf {
        self.folder.join(format!(
            "{}{SEPARATOR}{}.gz",
            dns_label(image.locked_source()),
            digest.hex()
        ))
    }

    fn own_files(&self) -> impl Iterator<Item = (PathBuf, String, Digest)> {
        fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let (source, hex) = path
                    .file_name()?
                    .to_str()?
                    .strip_suffix(".gz")?
                    .split_once(SEPARATOR)?;
                let (source, digest) = (source.to_owned(), format!("sha256:{hex}").parse().ok()?);
                Some((path, source, digest))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_keeps_to_its_size_and_leaves_other_files_alone() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk {
            folder: folder.path().join("cache"),
            size_limit: 10,
        };
        let image = Reference::parse("a.org/p/q:v1", "").unwrap();
        let [first, second, huge] = [&b"first!"[..], b"second", b"far too large"];
        disk.keep(&image, &Digest::of(first), first).unwrap();
        fs::write(disk.folder.join("placed.gz"), "theirs").unwrap();
        fs::write(folder.path().join("outside.gz"), "private").unwrap();
        for content in [second, huge] {
            disk.keep(&image, &Digest::of(content), content).unwrap();
        }
        let kept = [first, second, huge].map(|it| disk.read(&image, &Digest::of(it)).is_some());
        assert_eq!(kept, [false, true, false]);
        assert_eq!(
            disk.find(&image, &friendly_id("q", Digest::of(second).hex())),
            Some(Digest::of(second))
        );
        assert_eq!(disk.find(&image, "q"), None);
        assert_eq!(disk.read_named("placed").unwrap(), b"theirs");
        assert_eq!(disk.read_named("../outside"), None);
    }
}
