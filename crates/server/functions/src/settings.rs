//! How functions are called.

use std::path::PathBuf;
use std::time::Duration;

use crate::CacheSettings;

/// How functions are called.
#[derive(Clone, Debug)]
pub struct Settings {
    pub limits: Limits,
    /// `None` turns the response cache off.
    pub cache: Option<CacheSettings>,
    /// The socket of a pipeline inspector, if there is one.
    pub inspector: Option<PathBuf>,
}

/// Bounds on calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest call of a caller that does not [wait](crate::Caller::waiting).
    pub timeout: Duration,
    /// How many calls such callers may have with one function at a time.
    pub calls_at_once: usize,
    /// The most bytes in a request or a response.
    pub message_size: usize,
    /// The most levels in an object of a response.
    pub nesting: usize,
}
