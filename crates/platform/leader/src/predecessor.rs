//! Proof that the process which ran here before this one is dead.
//!
//! Each process locks one file for life and writes its identity into it. The kernel frees the lock only
//! when the process is gone, so whoever gets the lock knows that the identity inside is dead, not frozen.

use std::fs::File;
use std::io;
use std::io::{Read, Seek, Write};
use std::path::Path;

/// More than any identity needs.
const LONGEST_IDENTITY: u64 = 1024;

/// The lock, held until this is dropped.
#[derive(Debug)]
pub(crate) struct LifeLock {
    _file: File,
    /// The identity of the dead process that held the lock last.
    pub predecessor: Option<String>,
}

impl LifeLock {
    /// Fails with [`io::ErrorKind::WouldBlock`] while the last holder lives.
    pub fn take(path: &Path, identity: &str) -> io::Result<Self> {
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)?;
        file.try_lock()?;
        let mut last = Vec::new();
        (&file).take(LONGEST_IDENTITY).read_to_end(&mut last)?;
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(identity.as_bytes())?;
        // A volume that pods share may not share its locks, so only a record from this pod proves anything.
        let predecessor = String::from_utf8(last)
            .ok()
            .filter(|last| pod(last) == pod(identity));
        Ok(Self {
            _file: file,
            predecessor,
        })
    }
}

fn pod(identity: &str) -> &str {
    identity.split_once('_').map_or(identity, |(pod, _)| pod)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_freed_lock_from_the_same_pod_names_a_predecessor() {
        let folder = tempfile::tempdir().unwrap();
        let take = |identity| LifeLock::take(&folder.path().join("lock"), identity);
        // A child that another test is starting shares this process's locks until it has called exec.
        let take_freed = |identity| loop {
            match take(identity) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => std::thread::yield_now(),
                lock => break lock.unwrap().predecessor,
            }
        };

        let first = take("pod_the-first").unwrap();
        assert_eq!(first.predecessor, None);
        assert_eq!(
            take("pod_too-early").unwrap_err().kind(),
            io::ErrorKind::WouldBlock
        );
        drop(first);
        assert_eq!(take_freed("pod_2").as_deref(), Some("pod_the-first"));
        assert_eq!(take_freed("pod_3").as_deref(), Some("pod_2"));
        assert_eq!(take_freed("elsewhere_4"), None);
    }
}
