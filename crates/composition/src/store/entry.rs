//! What an entry holds, and whose it is.

use std::collections::BTreeMap;

use crossplane_api::names::{CONNECTION_SECRET_TYPE, labels::OWNER_UID};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Place, Target, texts};
use crate::object::{ANNOTATIONS, LABELS, OWNERS, Unstructured};
use crate::secret::{self, Details};

/// An entry of any store. It is not `Debug`, since its values are secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Entry {
    /// The connection details.
    pub data: Details,
    /// Its labels, of which one names its owner.
    pub labels: BTreeMap<String, String>,
    /// What only a Kubernetes store has.
    secret: SecretFields,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct SecretFields {
    annotations: BTreeMap<String, String>,
    r#type: Option<String>,
    /// The UID in its owner reference, which counts before the label.
    owner: Option<String>,
}

/// Whose an entry is, seen from an XR or a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing<'a> {
    /// Its own.
    Own,
    /// Its own, as the Secret of its `writeConnectionSecretToRef`. That is Kubernetes' to delete.
    Shared,
    /// Published by the object with this UID.
    Held(&'a str),
    /// Something that was never published, or that another object has a reference on.
    Foreign,
}

impl Standing<'_> {
    /// Whether it is the object's own, in either way.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Own | Self::Shared)
    }
}

impl Entry {
    /// One of a store that has only labels.
    pub fn new(data: Details, labels: BTreeMap<String, String>) -> Self {
        Self {
            data,
            labels,
            secret: SecretFields::default(),
        }
    }

    /// One of a Kubernetes store.
    pub fn of_secret(secret: &Value) -> Self {
        let owner = secret.controller().or(secret.items(OWNERS).first());
        Self {
            data: secret::details(secret),
            labels: texts(secret.at(LABELS)),
            secret: SecretFields {
                annotations: texts(secret.at(ANNOTATIONS)),
                r#type: secret.text(&["type"]).map(str::to_owned),
                owner: owner.and_then(|it| it.text(&["uid"])).map(str::to_owned),
            },
        }
    }

    /// The Secret that holds this, made from the `live` one if there is one.
    pub fn to_secret(&self, place: &Place, live: Option<&Value>) -> Value {
        let mut secret = live.cloned().unwrap_or_else(|| {
            json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"namespace": place.scope, "name": place.name},
                "type": self.secret.r#type.as_deref().unwrap_or(CONNECTION_SECRET_TYPE),
            })
        });
        secret.overlay(LABELS, &json!(self.labels));
        secret.overlay(ANNOTATIONS, &json!(self.secret.annotations));
        for (key, value) in &self.data {
            secret.put(&["data", key], json!(ByteString(value.clone())));
        }
        secret
    }

    /// Whose it is, seen from the object with this UID.
    pub fn standing(&self, uid: &str) -> Standing<'_> {
        match (&self.secret.owner, self.labels.get(OWNER_UID)) {
            (Some(owner), _) if owner == uid => Standing::Shared,
            (None, Some(holder)) if holder == uid => Standing::Own,
            (None, Some(holder)) if !holder.is_empty() => Standing::Held(holder),
            _ => Standing::Foreign,
        }
    }

    /// What the object with this UID stores in the place of `live`, or nothing if that can stay.
    ///
    /// Keys and labels are only ever added or changed, so a source that is missing for a moment takes
    /// nothing from running workloads.
    pub fn revised(
        live: Option<&Self>,
        uid: &str,
        target: &Target,
        data: &Details,
        is_secret: bool,
    ) -> Option<Self> {
        // Some stores cannot tell an empty entry from none, and would be written to for ever.
        if live.is_none() && data.is_empty() && !is_secret {
            return None;
        }
        let mut entry = live.cloned().unwrap_or_default();
        entry.data.extend(data.clone());
        entry.labels.extend(target.labels.clone());
        if entry.secret.owner.is_none() || entry.labels.contains_key(OWNER_UID) {
            entry.labels.insert(OWNER_UID.to_owned(), uid.to_owned());
        }
        if is_secret {
            entry.secret.annotations.extend(target.annotations.clone());
            // A Secret's type cannot change.
            if live.is_none() {
                entry.secret.r#type.clone_from(&target.secret_type);
            }
        }
        (live != Some(&entry)).then_some(entry)
    }
}
