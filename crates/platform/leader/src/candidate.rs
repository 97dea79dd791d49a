//! Who stands for which Lease.

use std::path::PathBuf;

use crate::Timings;

/// One process's part in an election.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The namespace of the Lease.
    pub namespace: String,
    /// The name of the Lease.
    pub lease: String,
    /// What to store as the holder. No other process may ever use it: see [`identity`].
    pub identity: String,
    pub timings: Timings,
    /// A file that outlives this process and belongs to its pod alone, such as one in an `emptyDir`.
    /// With it, a restarted process releases its dead predecessor's Lease without waiting for expiry.
    pub lock_file: Option<PathBuf>,
}

/// A new identity, `<pod>_<random>_<process id>`. The process id is there for people; it repeats when a
/// container restarts.
pub fn identity(pod: &str) -> String {
    format!("{pod}_{:016x}_{}", fastrand::u64(..), std::process::id())
}
