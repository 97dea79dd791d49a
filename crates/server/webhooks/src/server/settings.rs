//! How much the server reads, and how long it waits.

use std::time::Duration;

/// The largest review that the server reads.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of the body.
    pub review_bytes: usize,
    /// The depth of the JSON, at most [`Self::MAX_NESTING`].
    pub nesting: usize,
}

impl Limits {
    /// An update carries two objects of up to 3 MiB, and JSON escaping can multiply their size.
    pub const DEFAULT_REVIEW_BYTES: usize = 32 << 20;
    /// The deepest review that can be parsed, and the default.
    pub const MAX_NESTING: usize = 128;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            review_bytes: Self::DEFAULT_REVIEW_BYTES,
            nesting: Self::MAX_NESTING,
        }
    }
}

/// How much the server reads, and how long it waits.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub limits: Limits,
    /// The memory for large reviews that are being answered, and again for those that wait. Writes,
    /// Usages, guards and conversions each have this much.
    pub review_memory: usize,
    /// How long to keep serving after shutdown begins. Up to twice this while calls keep coming.
    pub drain: Duration,
    /// How long a client may take over the TLS handshake, and again over a review's body.
    pub read_timeout: Duration,
    /// How long a review may wait for memory, and again how long its handler may take.
    pub handler_timeout: Duration,
    /// How long a connection may go without a call.
    pub idle_timeout: Duration,
}

impl Settings {
    /// Long enough for a Service to drop an endpoint, and well inside a pod's 30 s of grace.
    pub const DEFAULT_DRAIN: Duration = Duration::from_secs(7);
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            review_memory: 128 << 20,
            drain: Self::DEFAULT_DRAIN,
            read_timeout: Duration::from_secs(10),
            // The longest that any webhook registration can make the API server wait.
            handler_timeout: Duration::from_secs(30),
            // The API server closes an idle connection after 90 s. Closing first would race a call.
            idle_timeout: Duration::from_mins(2),
        }
    }
}
