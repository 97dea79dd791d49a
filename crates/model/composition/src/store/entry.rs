//! What an entry holds, and whose it is.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_api::names::labels::OWNER_UID;
use crossplane_api::names::{CONNECTION_SECRET_TYPE, field_managers};
use crossplane_object::{ANNOTATIONS, LABELS, OWNERS, Unstructured, is_crossplanes, managers};
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Destination, Place, texts};
use crate::secret;
use crate::secret::{Details, Publication};

/// An entry of any store. It is not `Debug`, since its values are secret.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Entry {
    pub data: Details,
    /// One of the labels names the entry's owner.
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
    /// The keys that others have added.
    added: BTreeSet<String>,
    /// The labels and annotations that an earlier target asked for.
    asked_labels: BTreeSet<String>,
    asked_annotations: BTreeSet<String>,
}

/// Who owns an entry, seen from an XR or a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ownership<'a> {
    /// The entry is the object's own.
    Own,
    /// The entry is also the Secret of the object's `writeConnectionSecretToRef`, which is Kubernetes' to delete.
    Shared,
    /// Published by the object with this UID.
    Held(&'a str),
    /// Something that was never published, or that another object has a reference on.
    Foreign,
}

impl Ownership<'_> {
    /// Whether the entry is the object's own, in either way.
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
        let (data, is_composed) = (secret::details(secret), secret::is_composed(secret));
        let added = (data.keys()).filter(|key| is_composed || secret::was_added(secret, key));
        let added = added.cloned().collect();
        let asked = |part: &[&str]| {
            let is_asked = |key: &String| {
                let path = [part, &[key]].concat();
                !is_composed
                    && !is_crossplanes(key)
                    && managers::has_alone(secret, field_managers::CROSSPLANE, &path)
            };
            texts(secret.at(part))
                .into_keys()
                .filter(is_asked)
                .collect()
        };
        Self {
            data,
            labels: texts(secret.at(LABELS)),
            secret: SecretFields {
                annotations: texts(secret.at(ANNOTATIONS)),
                r#type: secret.text(&["type"]).map(str::to_owned),
                owner: owner.and_then(|it| it.text(&["uid"])).map(str::to_owned),
                added,
                asked_labels: asked(LABELS),
                asked_annotations: asked(ANNOTATIONS),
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
        for (part, entries) in [
            (LABELS, &self.labels),
            (ANNOTATIONS, &self.secret.annotations),
        ] {
            secret.unset(part);
            secret.overlay(part, &json!(entries));
        }
        secret::retain(&mut secret, |key| self.data.contains_key(key));
        for (key, value) in &self.data {
            secret.put(&["data", key], json!(ByteString(value.clone())));
        }
        secret
    }

    /// Whose the entry is, seen from the object with this UID.
    pub fn ownership(&self, uid: &str) -> Ownership<'_> {
        match (&self.secret.owner, self.labels.get(OWNER_UID)) {
            (Some(owner), _) if owner == uid => Ownership::Shared,
            (None, Some(holder)) if holder == uid => Ownership::Own,
            (None, Some(holder)) if !holder.is_empty() => Ownership::Held(holder),
            _ => Ownership::Foreign,
        }
    }

    /// What the object with this UID stores in the place of `live`, or nothing if that can stay.
    ///
    /// Only a Secret records who wrote a label, so in other stores labels are never removed.
    pub fn revised(
        live: Option<&Self>,
        uid: &str,
        target: &Destination,
        publication: &Publication,
        is_secret: bool,
    ) -> Option<Self> {
        // Some stores cannot tell an empty entry from none, and would be written to for ever.
        if live.is_none() && publication.details.is_empty() && !is_secret {
            return None;
        }
        let mut entry = live.cloned().unwrap_or_default();
        let was = &mut entry.secret;
        (entry.data).retain(|key, _| {
            publication.keeps(key) || (was.added.contains(key) && publication.allows(key))
        });
        entry.data.extend(publication.details.clone());
        (entry.labels).retain(|key, _| !was.asked_labels.contains(key));
        (was.annotations).retain(|key, _| !was.asked_annotations.contains(key));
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
