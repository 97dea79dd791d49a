//! The hash that ties a Composition to its revision.
//!
//! It covers labels, annotations and spec. Upstream's two release lines disagree about it, because
//! v1.20 fills in a default store reference that v2 does not have. A revision made by either must
//! stand, or taking over would move every XR to a new one.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{Composition, CompositionMode, HISTORY_LIMIT};
use crossplane_api::names::with_suffix;
use crossplane_gocompat::yaml;
use crossplane_object::Unstructured;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const STORE_REF: &str = "publishConnectionDetailsWithStoreConfigRef";

/// Begins the labels that Velero puts on all that it restores.
const RESTORE_LABELS: &str = "velero.io/";

/// A label's value holds one character fewer than the hash has.
const LABEL_LENGTH: usize = 63;
const NAME_SUFFIX_LENGTH: usize = 7;

/// The hashes under which a Composition's current content may be known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hashes {
    composition: String,
    /// The one for a new revision: that of the release that could run the Composition as it is.
    preferred: String,
    /// The other release's, if the content means the same there.
    other: Option<String>,
    /// Those that it had before a restore labelled it.
    unlabelled: Option<Box<Self>>,
}

impl Hashes {
    /// Hashes a Composition. One without a mode is hashed with the mode that its content implies.
    pub fn of(composition: &Composition) -> Self {
        let mode = composition.spec.effective_mode().ok();
        let mut spec = json!(composition.spec);
        spec.unset(&[HISTORY_LIMIT]);
        if let Some(mode) = mode {
            spec["mode"] = json!(mode);
        }
        let given = spec.as_object_mut().and_then(|spec| spec.remove(STORE_REF));
        let default = json!({"name": "default"});
        let mut legacy = spec.clone();
        legacy[STORE_REF] = given.as_ref().unwrap_or(&default).clone();

        let metadata = &composition.metadata;
        let (labels, annotations) = (
            map(metadata.labels.as_ref()),
            map(metadata.annotations.as_ref()),
        );
        let hash = |spec| label_of([&labels, &annotations, spec]);
        let (preferred, other) = match given {
            Some(given) if given != default => (hash(&legacy), None),
            None if mode != Some(CompositionMode::Resources) => (hash(&spec), Some(hash(&legacy))),
            _ => (hash(&legacy), Some(hash(&spec))),
        };
        Self {
            composition: metadata.name.clone().unwrap_or_default(),
            preferred,
            other,
            unlabelled: Self::before_restore(composition).map(Box::new),
        }
    }

    fn before_restore(composition: &Composition) -> Option<Self> {
        let mut labels = composition.metadata.labels.clone()?;
        let count = labels.len();
        labels.retain(|key, _| !key.starts_with(RESTORE_LABELS));
        (labels.len() < count).then(|| {
            let mut before = composition.clone();
            before.metadata.labels = Some(labels);
            Self::of(&before)
        })
    }

    /// The name of a new revision.
    pub fn revision_name(&self) -> String {
        let suffix = format!("{:.NAME_SUFFIX_LENGTH$}", self.preferred);
        with_suffix(&self.composition, &suffix)
    }

    /// The value of a new revision's `crossplane.io/composition-hash` label.
    pub fn label(&self) -> &str {
        &self.preferred
    }

    /// Whether a revision with this value in its hash label holds the Composition's content.
    pub fn matches(&self, label: &str) -> bool {
        self.preferred == label
            || self.other.as_deref() == Some(label)
            || self.unlabelled.as_ref().is_some_and(|it| it.matches(label))
    }
}

/// The API server does not store an empty map, so it hashes as an absent one.
fn map(entries: Option<&BTreeMap<String, String>>) -> Value {
    json!(entries.filter(|entries| !entries.is_empty()))
}

fn label_of(parts: [&Value; 3]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        // Upstream calls every Composition that it cannot write as YAML "unknown", and so cannot
        // tell one edit from the next. Any text that follows the content does better.
        hasher.update(yaml::marshal(part).unwrap_or_else(|_| part.to_string()));
    }
    let mut hash = hex::encode(hasher.finalize());
    hash.truncate(LABEL_LENGTH);
    hash
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::recorded::{cases, typed};

    use super::*;

    const V1: &str = include_str!("../testdata/composition-hash-v1.20.11.jsonl");
    const V2: &str = include_str!("../testdata/composition-hash-v2.3.4.jsonl");

    fn hashes(composition: &Value) -> Hashes {
        Hashes::of(&typed(composition))
    }

    fn without(composition: &Value, field: &str) -> Value {
        let mut composition = composition.clone();
        composition["spec"].as_object_mut().unwrap().remove(field);
        composition
    }

    #[test]
    fn hashes_the_bytes_that_upstream_does() {
        for case in cases(V1).chain(cases(V2)) {
            let (name, expected) = (&case["name"], &case["output"]);
            let composition: Composition = typed(&case["input"]);
            for (part, value) in [
                ("labels", map(composition.metadata.labels.as_ref())),
                (
                    "annotations",
                    map(composition.metadata.annotations.as_ref()),
                ),
                ("spec", json!(composition.spec)),
            ] {
                let yaml = yaml::marshal(&value).ok();
                assert_eq!(
                    yaml.as_deref(),
                    expected["yaml"][part].as_str(),
                    "{name}: {part}"
                );
            }
            let hashes = Hashes::of(&composition);
            if expected["hash"] == "unknown" {
                // A deliberate difference: such a Composition gets a real hash.
                assert_eq!(hashes.label().len(), LABEL_LENGTH, "{name}");
                assert!(!hashes.matches("unknown"), "{name}");
            } else {
                assert_eq!(
                    hashes.label(),
                    &expected["hash"].as_str().unwrap()[..63],
                    "{name}"
                );
                assert_eq!(hashes.revision_name(), expected["revisionName"], "{name}");
            }
        }
    }

    #[test]
    fn a_revision_made_by_either_release_stands() {
        let [v1, v2] = [V1, V2].map(|table| cases(table).next().unwrap()["input"].take());
        assert_eq!(without(&v1, STORE_REF)["spec"], v2["spec"]);
        let (v1, v2) = (hashes(&v1), hashes(&v2));
        assert_ne!(v1.label(), v2.label());
        assert!(v1.matches(v2.label()) && v2.matches(v1.label()));
    }

    #[test]
    fn defaults_that_our_schema_lacks_do_not_change_a_legacy_hash() {
        let case = cases(V1).find(|case| case["name"] == "patch sets").unwrap();
        let bare = without(&without(&case["input"], "mode"), STORE_REF);
        assert_eq!(
            hashes(&bare).revision_name(),
            case["output"]["revisionName"]
        );
    }

    #[test]
    fn no_edit_matches_the_revision_before_it() {
        for case in cases(V1).chain(cases(V2)) {
            let before = hashes(&case["input"]);
            for (field, value) in [
                (STORE_REF, json!({"name": "another"})),
                ("resources", json!([{"base": {"kind": "Another"}}])),
                ("writeConnectionSecretsToNamespace", json!("another")),
            ] {
                let mut edited = case["input"].clone();
                edited["spec"][field] = value;
                let after = hashes(&edited);
                let confused = after.matches(before.label()) || before.matches(after.label());
                assert!(!confused, "{}: {field}", case["name"]);
            }
        }
    }
}
