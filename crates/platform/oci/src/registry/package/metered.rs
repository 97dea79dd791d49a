//! A bound on what is read for each entry of a layer.

use std::cell::Cell;
use std::io::{self, Read};

use tar::Entry;
use tokio_util::sync::CancellationToken;

/// `tar` holds an entry's long name and attributes in memory, whatever their size.
pub(super) const LARGEST_HEADER: u64 = 1 << 20;

/// What may be read of an entry's contents and of the next header.
pub(super) fn allowance_for(entry: &Entry<impl Read>) -> u64 {
    // A sparse file's size says nothing of how much the archive holds for it.
    let is_sparse = entry.header().entry_type().is_gnu_sparse();
    let stored = if is_sparse { 0 } else { entry.size() };
    stored.saturating_add(LARGEST_HEADER)
}

/// Sits after decompression, where a small download can become any amount of work.
pub(super) struct Metered<'a, R> {
    pub source: R,
    pub allowance: &'a Cell<u64>,
    pub abandoned: &'a CancellationToken,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.abandoned.is_cancelled() {
            return Err(io::Error::other("nobody waits for the result"));
        }
        let count = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(count)
    }
}
