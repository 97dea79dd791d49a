//! One change of a watched object, and the Operation that is made for it.

use crossplane_api::names::annotations::WATCHED_RESOURCE_PREFIX;
use crossplane_api::names::labels::WATCH_OPERATION;
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::children::from_template;

/// The name under which each step finds the object that changed.
pub(super) const REQUIREMENT: &str = "ops.crossplane.io/watched-resource";
/// The version that a function sees of an object that has gone.
pub(super) const GONE: &str = "ops.crossplane.io/synthetic-deleted";
const HASH_LENGTH: usize = 7;

/// One version of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub uid: String,
    /// The object's `resourceVersion`.
    pub number: String,
}

impl Version {
    pub fn of(object: &Value) -> Self {
        let number = object.text(&["metadata", "resourceVersion"]);
        Self {
            uid: object.uid().to_owned(),
            number: number.unwrap_or_default().to_owned(),
        }
    }
}

/// A state of a watched object, or its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub(super) object: Reference,
    pub(super) version: Version,
    deletion: Option<String>,
    pub(super) is_gone: bool,
    pub(super) is_watched: bool,
}

impl Change {
    /// An object was created or updated.
    pub fn to(object: &Value) -> Self {
        Self {
            object: Reference::to(object),
            version: Version::of(object),
            deletion: object
                .text(&["metadata", "deletionTimestamp"])
                .map(str::to_owned),
            is_gone: false,
            is_watched: true,
        }
    }

    /// An object was updated so that the watch no longer selects it.
    pub fn out_to(object: &Value) -> Self {
        Self {
            is_watched: false,
            ..Self::to(object)
        }
    }

    /// An object that was `last` seen in this version has gone.
    pub fn end_of(object: Reference, last: Version) -> Self {
        Self {
            object,
            version: last,
            deletion: None,
            is_gone: true,
            is_watched: false,
        }
    }

    /// The Operation for this change. Its name keeps it from being made twice.
    pub fn child(&self, parent: &Value) -> Value {
        let Reference {
            api_version,
            kind,
            name,
            namespace,
        } = &self.object;
        let version = if self.is_gone {
            GONE
        } else {
            &self.version.number
        };
        let group = if api_version.contains('/') { "" } else { "/" };
        let r#type = format!("{group}{api_version}, Kind={kind}");
        let mut parts = vec![&*r#type, namespace, name, &self.version.uid, version];
        parts.extend(self.deletion.as_deref());
        let hash = hex::encode(Sha256::digest(parts.join("/")));

        let mut child = from_template(parent, WATCH_OPERATION, &hash[..HASH_LENGTH]);
        let facts = [
            ("apiversion", &**api_version),
            ("kind", kind),
            ("name", name),
            ("namespace", namespace),
            ("resourceversion", version),
            ("uid", if self.is_gone { &self.version.uid } else { "" }),
        ];
        for (fact, value) in facts.into_iter().filter(|(_, value)| !value.is_empty()) {
            let key = format!("{WATCHED_RESOURCE_PREFIX}{fact}");
            child.put(&["metadata", "annotations", &key], value);
        }
        let mut selector = json!(self.object);
        selector["requirementName"] = REQUIREMENT.into();
        let steps = child
            .pointer_mut("/spec/pipeline")
            .and_then(Value::as_array_mut);
        for step in steps.into_iter().flatten() {
            step.append(&["requirements", "requiredResources"], &[selector.clone()]);
        }
        child
    }
}
