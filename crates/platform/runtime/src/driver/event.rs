//! A Kubernetes Event, before it is addressed to an object.

/// What a reconcile reports about an object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// Whether the type is `Warning` rather than `Normal`.
    pub warning: bool,
    /// One CamelCase word for programs to match.
    pub reason: String,
    pub message: String,
}

/// Each class of Events is rate-limited by itself, so that a flood of one cannot crowd out another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Normal,
    Warning,
    Deletion,
}
