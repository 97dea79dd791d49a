//! An entry as it was read.

use crossplane_composition::store::Entry;
use serde_json::Value;

/// An entry as it was read. A write that is based on it keeps the store's other fields, and fails if
/// the store can tell that the entry has changed since.
#[derive(Clone)]
pub struct Found {
    pub entry: Entry,
    /// The entry in the store's own form.
    pub(crate) raw: Value,
}

impl Found {
    /// The stored keys that `entry` lacks.
    pub(crate) fn dropped_by<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a String> {
        (self.entry.data.keys()).filter(|key| !entry.data.contains_key(*key))
    }
}
