//! One line of a timeline.

use crossplane_composition::state::history::{self, Record};
use crossplane_object::Reference;
use jiff::Timestamp;
use serde::Serialize;

/// What has happened. Within one second, a cause sorts before its effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Change {
    /// A Composition has a new revision.
    Revised,
    /// A function has a new revision.
    Upgraded,
    Edited,
    /// An XR uses another revision.
    Moved,
    Created,
    Held,
    Released,
    Deleted,
    /// The object has been given a `deletionTimestamp`.
    Deleting,
    /// A normal event.
    Event,
    Warning,
    /// A condition has changed.
    Condition,
}

/// Where the cluster keeps an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Source {
    /// An XR's `status.crossplane.history`.
    Record,
    Metadata,
    ManagedFields,
    Condition,
    Event,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub time: Timestamp,
    pub change: Change,
    pub object: Reference,
    pub message: String,
    /// The cause of a deletion, as one word.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cause: String,
    pub source: Source,
}

impl Entry {
    pub(super) fn new(time: Timestamp, change: Change, object: Reference, source: Source) -> Self {
        Self {
            time,
            change,
            object,
            message: String::new(),
            cause: String::new(),
            source,
        }
    }

    pub(super) fn saying(self, message: String) -> Self {
        Self { message, ..self }
    }

    /// The entry for a record in the status of `xr`.
    pub(super) fn recorded(xr: &Reference, record: Record) -> Self {
        let change = match record.change {
            history::Change::Edited => Change::Edited,
            history::Change::Moved => Change::Moved,
            history::Change::Held => Change::Held,
            history::Change::Released => Change::Released,
            history::Change::Deleted => Change::Deleted,
        };
        let (name, message) = (record.resource_name, record.message);
        let (object, message) = match record.resource {
            Some(resource) if name.is_empty() => (resource, format!("of {xr}: {message}")),
            Some(resource) => (resource, format!("{name} of {xr}: {message}")),
            None => (xr.clone(), message),
        };
        Self {
            cause: record.cause,
            ..Self::new(record.time, change, object, Source::Record).saying(message)
        }
    }
}
