//! What a revision writes to the objects of its package.

#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use crossplane_api::apiextensions::composition::HISTORY_LIMIT;
use crossplane_api::names::{annotations, field_managers, label_value, labels};
use crossplane_object::{ANNOTATIONS, LABELS, OWNERS, Unstructured, managers, owner_reference};
use serde_json::{Value, json};

use crate::contents::Meta;
use crate::kinds::{MRD, is_webhook_configuration};
use crate::managed::STATE;
use crate::reference::{Malformed, Reference};
use crate::revision::number;
use crate::webhooks::webhooks_of;

/// What other controllers of ours put on any object, under the same field manager.
const NOT_FROM_PACKAGES: [&str; 4] = [
    labels::IN_USE,
    annotations::DELETION_ATTEMPT,
    annotations::DELETION_ATTEMPT_OF,
    annotations::WITHDRAWN_CLAIMS,
];

/// AKS adds these to every webhook's namespace selector, and would add them again for ever.
const ENFORCED_SELECTOR_KEYS: [&str; 2] = ["control-plane", "kubernetes.azure.com/managedby"];

/// A revision, as the owner of objects.
#[derive(Debug)]
pub struct Installer<'a>(pub &'a Value);

impl Installer<'_> {
    /// The package's name. Only the owner reference has the whole of a long name.
    pub fn package(&self) -> &str {
        let owner = self.0.controller().and_then(|it| it.text(&["name"]));
        let label = self.package_label();
        owner.filter(|it| label_value(it) == label).unwrap_or(label)
    }

    /// What stands for the package in labels, and within other names.
    pub fn package_label(&self) -> &str {
        self.0.label(labels::PACKAGE).unwrap_or(self.0.name())
    }

    /// The revision's image as it was written, which is how the Lock knows it.
    pub fn image(&self) -> Result<Reference, Malformed> {
        Reference::parse(self.0.text(&["spec", "image"]).unwrap_or_default(), "")
    }

    /// Gives an object from the package its name, common metadata and first state.
    pub fn adapt(&self, object: &mut Value, is_converted: bool, meta: &Meta) {
        if is_webhook_configuration(object) {
            object.put(
                &["metadata", "name"],
                format!("crossplane-provider-{}", self.package_label()),
            );
        }
        object.overlay(LABELS, &self.0["spec"]["commonLabels"]);
        object.overlay(ANNOTATIONS, &self.0["spec"]["commonAnnotations"]);
        if is_converted && !Meta::starts_safely(meta.capabilities.iter().map(String::as_str)) {
            object.put(STATE, "Active");
        }
    }

    /// The object under this revision's control. Any other controller stays, as a plain owner.
    pub fn controlling(&self, desired: &Value, live: Option<&Value>) -> Value {
        let mut object = desired.clone();
        if let Some(live) = live {
            keep_what_is_not_the_packages(&mut object, live);
            object["metadata"] = updated_metadata(desired, live);
            object.copy_from(live, &["status"]);
        }
        let owners = object
            .pointer_mut("/metadata/ownerReferences")
            .and_then(Value::as_array_mut);
        for owner in owners
            .into_iter()
            .flatten()
            .filter(|it| it["controller"] == true)
        {
            owner.put(&["controller"], false);
        }
        object.add_owner(owner_reference(self.0, true));
        self.add_package(&mut object);
        object
    }

    /// Whether `live` is what an entry of `status.objectRefs` means, and not a user's later namesake.
    pub fn has_installed(&self, reference: &Value, live: &Value) -> bool {
        reference["uid"] == live.uid()
            || live
                .items(OWNERS)
                .iter()
                .any(|it| it["uid"] == self.0.uid())
    }

    /// The object with this revision as an owner, but not as its controller.
    pub fn sharing(&self, live: &Value) -> Value {
        let mut object = live.clone();
        let is_ours = |owner: &Value| owner["uid"] == self.0.uid();
        // Crossplane 1 leaves out `controller: false`, which is no reason for a write.
        let is_sharing = live.items(OWNERS).iter().any(is_ours) && !live.is_controlled_by(self.0);
        if !is_sharing {
            object.add_owner(owner_reference(self.0, false));
        }
        self.add_package(&mut object);
        object
    }

    /// Whether `live` is the package's alone, and no revision controls it.
    pub fn is_abandoned(&self, live: &Value, revisions: &[Value]) -> bool {
        let is_ours = |owner: &Value| {
            self.0
                .controller()
                .is_some_and(|it| it["uid"] == owner["uid"])
                || revisions.iter().any(|it| owner["uid"] == it.uid())
        };
        let owners = live.items(OWNERS);
        !owners.is_empty()
            && owners.iter().all(is_ours)
            && live.controller().is_none()
            && !live.is_deleting()
    }

    /// The package owns each object too, so that one which a later version drops outlives its revision.
    fn add_package(&self, object: &mut Value) {
        if let Some(package) = self.0.controller() {
            let mut package = package.clone();
            package.put(&["controller"], false);
            object.add_owner(package);
        }
    }
}

fn keep_what_is_not_the_packages(object: &mut Value, live: &Value) {
    if object.kind() == MRD && live.text(STATE) == Some("Active") {
        object.put(STATE, "Active");
    }
    if object.kind() == "Composition" {
        // Upstream's schemas gave these defaults. Taking one off is a write, and may change the hash.
        let has = |field| !object.items(&["spec", field]).is_empty();
        let implied = if has("pipeline") {
            "Pipeline"
        } else {
            "Resources"
        };
        let store = json!({"name": "default"});
        for (field, default) in [
            ("mode", json!(implied)),
            ("publishConnectionDetailsWithStoreConfigRef", store),
            (HISTORY_LIMIT, json!(1)),
        ] {
            if live["spec"][field] == default {
                object.put_default(&["spec", field], default);
            }
        }
    }
    let expressions = &["namespaceSelector", "matchExpressions"];
    for (webhook, stored) in webhooks_of(object).zip(live.items(&["webhooks"])) {
        let mut enforced = stored.items(expressions).to_vec();
        enforced.retain(|it| {
            ENFORCED_SELECTOR_KEYS.iter().any(|key| it["key"] == *key)
                && !webhook.items(expressions).contains(it)
        });
        webhook.append(expressions, &enforced);
    }
}

/// Labels and annotations that we wrote and that are no longer wanted go. Those of others stay.
fn updated_metadata(desired: &Value, live: &Value) -> Value {
    let mut metadata = live["metadata"].clone();
    for map in ["labels", "annotations"] {
        let wanted = &desired["metadata"][map];
        let is_stale = |key: &str| {
            wanted.get(key).is_none()
                && !NOT_FROM_PACKAGES.contains(&key)
                && managers::has(live, field_managers::CROSSPLANE, &["metadata", map, key])
        };
        if let Some(Value::Object(entries)) = metadata.get_mut(map) {
            entries.retain(|key, _| !is_stale(key));
        }
        metadata.overlay(&[map], wanted);
    }
    metadata
}

/// The entries of the `revisions` before the `active` one for objects that act by themselves, and
/// that are not among the `present` ones. Such an object holds no data, and would go on calling or
/// running what was withdrawn.
///
/// A later revision has yet to be activated, so what it lists may be a user's object of the same name.
pub fn withdrawn<'a>(active: &Value, revisions: &'a [Value], present: &[Value]) -> Vec<&'a Value> {
    let acts = |it: &&Value| {
        is_webhook_configuration(it) || matches!(it.kind(), "CronOperation" | "WatchOperation")
    };
    let is_same = |a: &Value, b: &Value| a.kind() == b.kind() && a["name"] == b["name"];
    let mut withdrawn: Vec<&Value> = Vec::new();
    let earlier = revisions.iter().filter(|it| number(it) < number(active));
    let entries = earlier.flat_map(|it| it.items(&["status", "objectRefs"]));
    for entry in entries.filter(acts) {
        if !(present.iter().chain(withdrawn.iter().copied())).any(|it| is_same(it, entry)) {
            withdrawn.push(entry);
        }
    }
    withdrawn
}

/// An entry of a revision's `status.objectRefs`.
pub fn reference_to(object: &Value) -> Value {
    let mut reference =
        json!({"apiVersion": object.api_version(), "kind": object.kind(), "name": object.name()});
    if !object.uid().is_empty() {
        reference.put(&["uid"], object.uid());
    }
    reference
}

/// Puts such entries in upstream's order, so that taking over rewrites no status.
pub fn sort_references(references: &mut [Value]) {
    references.sort_by_cached_key(|it| {
        let name = it.text(&["name"]).unwrap_or_default();
        Reverse(format!("{}, Kind={}/{name}", it.api_version(), it.kind()))
    });
}
