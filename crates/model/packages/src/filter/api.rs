//! The names and versions of one of a provider's kinds.

use crossplane_object::Unstructured;
use serde_json::Value;

use crate::kinds::MRD;

/// What the lists are matched against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Api {
    pub group: String,
    pub plural: String,
    pub kind: String,
    /// The versions that its package serves.
    pub versions: Vec<String>,
    /// The version that is stored.
    pub storage: String,
    /// Whether the kind is a managed resource with a definition. No other kind can be left out.
    pub is_managed: bool,
}

impl Api {
    /// Reads a ManagedResourceDefinition or a CRD, whole or abridged.
    pub fn of(definition: &Value) -> Self {
        let text = |path| definition.text(path).unwrap_or_default().to_owned();
        let named = |flag: &'static str| {
            let versions = definition.items(&["spec", "versions"]).iter();
            versions
                .filter(move |it| it[flag] == true)
                .filter_map(|it| it.text(&["name"]).map(str::to_owned))
        };
        let categories = definition.items(&["spec", "names", "categories"]);
        Self {
            group: text(&["spec", "group"]),
            plural: text(&["spec", "names", "plural"]),
            kind: text(&["spec", "names", "kind"]),
            versions: named("served").collect(),
            storage: named("storage").next().unwrap_or_default(),
            is_managed: definition.kind() == MRD && categories.iter().any(|it| it == "managed"),
        }
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The version in which to look for its objects.
    pub fn readable_version(&self) -> &str {
        let stored = self.versions.iter().find(|it| **it == self.storage);
        stored.or(self.versions.first()).unwrap_or(&self.storage)
    }
}
