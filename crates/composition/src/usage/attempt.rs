//! Deletions that a Usage refused, which it may have to carry out later.
//!
//! Any replica can refuse a deletion, but only the leader may write to users' objects. So the
//! replica leaves a record in Crossplane's own namespace, where users cannot forge one, and the
//! leader turns that into the annotation that upstream uses.

use crossplane_api::names::{annotations, labels};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::object::Unstructured;

/// What was to become of the objects that the protected one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    /// They are deleted after it.
    Background,
    /// They are deleted before it.
    Foreground,
    /// They stay.
    Orphan,
}

impl Policy {
    /// The policy that these `DeleteOptions` ask for.
    pub fn requested(options: &Value) -> Self {
        match Self::deserialize(&options["propagationPolicy"]) {
            Ok(policy) => policy,
            Err(_) if options["orphanDependents"] == true => Self::Orphan,
            Err(_) => Self::Background,
        }
    }

    /// The policy of the last refused deletion of this very object, as its annotations tell.
    pub fn noted_on(object: &Value) -> Option<Self> {
        let noted_for = object.annotation(annotations::DELETION_ATTEMPT_OF);
        let policy = object.at(&["metadata", "annotations", annotations::DELETION_ATTEMPT]);
        // Upstream notes no UID.
        let is_own = noted_for.is_none_or(|uid| uid == object.uid());
        Self::deserialize(policy).ok().filter(|_| is_own)
    }
}

/// One refused deletion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// The object's group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// How it was to be deleted.
    pub policy: Policy,
}

impl Attempt {
    /// The attempt to delete `object` with these `DeleteOptions`, unless it is noted already.
    pub fn unless_noted(object: &Value, options: &Value) -> Option<Self> {
        let policy = Policy::requested(options);
        (Policy::noted_on(object) != Some(policy)).then(|| Self {
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
            policy,
        })
    }

    /// Its record. Repeating an attempt gives the same name, so records cannot pile up.
    pub fn record(&self, own_namespace: &str) -> Value {
        let name = format!("deletion-attempt-{}-{:?}", self.uid, self.policy).to_lowercase();
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": own_namespace, "name": name, "labels": {labels::DELETION_ATTEMPT_OF: self.uid}},
            "data": self,
        })
    }

    /// Reads a record. A ConfigMap in any other namespace is none.
    pub fn in_record(record: &Value, own_namespace: &str) -> Option<Self> {
        let attempt = Self::deserialize(&record["data"]).ok();
        attempt.filter(|_| record.namespace() == Some(own_namespace))
    }

    /// `object` with this attempt noted, if it is the one that was to be deleted.
    pub fn note_on(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if object.uid() == self.uid {
            for (key, value) in [
                (annotations::DELETION_ATTEMPT, json!(self.policy)),
                (annotations::DELETION_ATTEMPT_OF, json!(self.uid)),
            ] {
                object.put(&["metadata", "annotations", key], value);
            }
        }
        object
    }
}
