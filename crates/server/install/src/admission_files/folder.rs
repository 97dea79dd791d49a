//! A folder of manifests, as an API server reads it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::admission_files::yaml;

/// The contents of the manifests by name, which is the order in which they are read.
pub(crate) type Folder = BTreeMap<OsString, Vec<u8>>;

/// Whether an API server reads a file of this name.
pub(crate) fn is_manifest(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes().to_ascii_lowercase();
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|end| name.ends_with(end.as_bytes()))
}

/// What an API server reports once it has loaded the folder.
pub(crate) fn hash(folder: &Folder) -> String {
    let mut digest = Sha256::new();
    for contents in folder.values().filter(|contents| !contents.is_empty()) {
        digest.update(contents);
        digest.update([0]);
    }
    format!("sha256:{}", hex::encode(digest.finalize()))
}

/// Why somebody else's manifest would keep an API server from starting, if it shared a folder with
/// our configurations, which have the names `ours`.
pub(crate) fn objection(contents: &[u8], ours: &[&str]) -> Option<String> {
    match yaml::documents(contents) {
        Ok(objects) => objects.iter().find_map(|object| objection_to(object, ours)),
        Err(error) => Some(error.to_string()),
    }
}

fn objection_to(object: &Value, ours: &[&str]) -> Option<String> {
    if let Some(items) = object["items"].as_array() {
        return items.iter().find_map(|item| objection_to(item, ours));
    }
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    // The items of a typed list need not repeat their kind.
    if object["kind"]
        .as_str()
        .is_some_and(|kind| !kind.starts_with("ValidatingWebhookConfiguration"))
    {
        Some(
            "an API server refuses a folder with anything but ValidatingWebhookConfigurations"
                .into(),
        )
    } else {
        ours.contains(&name)
            .then(|| format!("it has a {name} too, and an API server refuses a repeated name"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The digest is that of `printf 'B\0a\0' | sha256sum`.
    #[test]
    fn the_hash_takes_files_in_byte_order_and_skips_empty_ones() {
        let files = [("a.yaml", "a"), ("empty.json", ""), ("B.yml", "B")];
        let folder = files.map(|(name, text)| (name.into(), text.into())).into();
        assert_eq!(
            hash(&folder),
            "sha256:911d2aed4c79e2437075caccd00676bd518c0301e05f73f0d5d7b0195beacbc8"
        );
    }

    #[test]
    fn a_manifest_is_known_by_its_ending_in_any_case() {
        for (name, expected) in [
            ("a.YAML", true),
            (".json", true),
            ("a.yml.7.new", false),
            ("yaml", false),
        ] {
            assert_eq!(is_manifest(name.as_ref()), expected, "{name}");
        }
    }

    #[test]
    fn a_neighbour_may_not_repeat_a_name_or_be_something_else() {
        let named =
            |name| format!("{{kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}}}}");
        for (text, expected) in [
            (named("theirs"), None),
            (String::new(), None),
            (
                format!("{}\n---\n{}", named("theirs"), named("ours")),
                Some("repeated name"),
            ),
            (
                format!("{{kind: List, items: [{}]}}", named("ours")),
                Some("repeated name"),
            ),
            ("kind: AdmissionConfiguration".into(), Some("anything but")),
            ("a: [".into(), Some("not YAML")),
        ] {
            match (objection(text.as_bytes(), &["ours"]), expected) {
                (Some(objection), Some(words)) => assert!(objection.contains(words), "{objection}"),
                (objection, words) => assert_eq!(objection.as_deref(), words, "{text}"),
            }
        }
    }
}
