//! What a catalogue says of one Composition or kind.

use serde::Serialize;

use crate::explain::keys::Reach;

/// The keys of one Composition or kind.
#[derive(Debug, Serialize)]
pub struct Section {
    /// The Composition or kind that has the keys.
    pub subject: String,
    pub keys: Vec<Entry>,
    /// What the list cannot tell, and what holds for all of it.
    pub notes: Vec<String>,
}

/// One key.
#[derive(Debug, Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Entry {
    /// Of a Composition.
    Composed {
        name: String,
        /// The template that gives the key.
        resource: Option<String>,
        /// Where that resource has the key.
        source: Option<String>,
        /// Whether the key will be in the XR's Secret.
        published: Reach,
        /// Why not, or why that is in doubt.
        missing_link: Option<String>,
    },
    /// Of a managed kind.
    Managed {
        name: String,
        /// What the definition says of it, if that declares it.
        description: Option<String>,
        /// How many live resources' Secrets have the key.
        seen_on: usize,
    },
}
