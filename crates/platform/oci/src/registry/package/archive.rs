//! Searching one layer for `package.yaml`.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::io::Read;

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::Archive;
use tokio_util::sync::CancellationToken;

use super::feed::Feed;
use super::metered::{LARGEST_HEADER, Metered, allowance_for};

const PACKAGE: &[u8] = b"package.yaml";
const WHITEOUT: &[u8] = b".wh.";
const OPAQUE_WHITEOUT: &[u8] = b".wh..wh..opq";

const LONGEST_PATH: usize = 4096;
/// In all the layers that are searched. Folders count, since each takes time.
pub(super) const MOST_FILES: usize = 1_000_000;

pub(super) enum Search {
    /// The file, compressed.
    Found(Vec<u8>),
    /// What this layer and those above it hide of the ones beneath.
    Absent(Hidden),
}

pub(super) enum Failure {
    TooLarge(u64),
    TooManyFiles,
    Unreadable(io::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// Paths that were deleted or replaced, with all below them. Hashes keep a large image's set small.
#[derive(Default)]
pub(super) struct Hidden {
    hasher: RandomState,
    paths: HashSet<u64>,
    /// How many entries were read to find them.
    files: usize,
}

impl Hidden {
    fn key(&self, path: &[&[u8]]) -> u64 {
        self.hasher.hash_one(path)
    }

    fn covers(&self, path: &[&[u8]]) -> bool {
        (0..=path.len()).any(|depth| self.paths.contains(&self.key(&path[..depth])))
    }
}

/// Finds the first visible file with the package's name, in any directory.
pub(super) fn search(
    layer: Feed,
    mut hidden: Hidden,
    limit: u64,
    abandoned: &CancellationToken,
) -> Result<Search, Failure> {
    let allowance = Cell::new(LARGEST_HEADER);
    let mut archive = Archive::new(Metered {
        source: layer.unpacked()?,
        allowance: &allowance,
        abandoned,
    });
    // A whiteout does not apply to its own layer.
    let mut newly_hidden = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        allowance.set(allowance_for(&entry));

        let name = entry.path_bytes().into_owned();
        if name.len() > LONGEST_PATH {
            let problem = format!("a path is past the limit of {LONGEST_PATH} bytes");
            return Err(io::Error::other(problem).into());
        }
        hidden.files += 1;
        if hidden.files > MOST_FILES {
            return Err(Failure::TooManyFiles);
        }
        let path: Vec<_> = name
            .split(|byte| *byte == b'/')
            .filter(|part| !matches!(*part, b"" | b"."))
            .collect();
        let Some((&base, directory)) = path.split_last() else {
            continue;
        };
        if base == PACKAGE && kind.is_file() && !hidden.covers(&path) {
            if size > limit {
                return Err(Failure::TooLarge(size));
            }
            return Ok(Search::Found(compress(&mut entry, size)?));
        } else if base == OPAQUE_WHITEOUT {
            newly_hidden.push(hidden.key(directory));
        } else if let Some(deleted) = base.strip_prefix(WHITEOUT) {
            newly_hidden.push(hidden.key(&[directory, &[deleted]].concat()));
        } else if !kind.is_dir() || base == PACKAGE {
            newly_hidden.push(hidden.key(&path));
        }
    }
    hidden.paths.extend(newly_hidden);
    Ok(Search::Absent(hidden))
}

fn compress(file: &mut impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    if io::copy(file, &mut encoder)? < size {
        return Err(io::Error::other("package.yaml is truncated"));
    }
    let mut compressed = encoder.finish()?;
    compressed.shrink_to_fit();
    Ok(compressed)
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc;

    use super::*;

    fn layer(entries: &[(&str, tar::EntryType)]) -> Feed {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, kind) in entries {
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            header.set_entry_type(*kind);
            archive.append_data(&mut header, name, io::empty()).unwrap();
        }
        let (sender, chunks) = mpsc::channel(1);
        sender
            .try_send(archive.into_inner().unwrap().into())
            .unwrap();
        Feed::new(chunks)
    }

    #[test]
    fn every_entry_of_every_layer_counts_as_a_file() {
        use tar::EntryType::{Directory, Regular};
        let with_room_for = |files: usize| {
            let hidden = Hidden {
                files: MOST_FILES - files,
                ..Hidden::default()
            };
            let wanted = CancellationToken::new();
            let upper = layer(&[("a", Directory), ("b", Regular), ("b", Regular)]);
            let Search::Absent(hidden) = search(upper, hidden, 0, &wanted)? else {
                panic!("the upper layer has no package");
            };
            search(layer(&[("package.yaml", Regular)]), hidden, 0, &wanted)
        };
        assert!(matches!(with_room_for(4), Ok(Search::Found(_))));
        assert!(matches!(with_room_for(3), Err(Failure::TooManyFiles)));
    }
}
