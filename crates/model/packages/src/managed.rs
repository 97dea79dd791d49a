//! ManagedResourceDefinitions: their CRDs, their activation, and the protection of their provider.

use crossplane_api::condition::{Condition, ConditionStatus, types};
use crossplane_api::names::{annotations, field_managers, label_value, labels};
use crossplane_api::pkg::API_VERSION;
use crossplane_gocompat::glob::Glob;
use crossplane_object::{OWNERS, Unstructured};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::kinds::CRD;

/// Where a definition says whether it is served.
pub const STATE: &[&str] = &["spec", "state"];

/// Where a CRD says that it is sealed, or a stub. The cache holds no schemas that could tell.
pub(crate) const SEAL_MARK: &[&str] = &["metadata", "annotations", annotations::SEALED];

/// Whether a definition is to be served.
pub fn is_active(mrd: &Value) -> bool {
    mrd["spec"]["state"] == "Active"
}

/// A definition's CRD, as it is applied. It is abridged if the definition is.
pub fn crd_of(mrd: &Value) -> Value {
    let own = json!({"apiVersion": mrd.api_version(), "kind": mrd.kind(), "name": mrd.name(), "uid": mrd.uid()});
    let owners: Vec<_> = [&own].into_iter().chain(mrd.controller()).collect();
    let mut crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": CRD,
        "metadata": {"name": mrd.name(), "ownerReferences": owners},
    });
    for field in [
        "group",
        "names",
        "scope",
        "conversion",
        "preserveUnknownFields",
    ] {
        crd.copy_from(mrd, &["spec", field]);
    }
    crd.copy_from(mrd, &["spec", "versions"]);
    let unserved = mrd.items(&["spec", "filter", "unservedVersions"]);
    for version in versions_of(&mut crd) {
        if unserved.contains(&version["name"]) && version["storage"] != true {
            version.put(&["served"], false);
        }
    }
    sort_versions(&mut crd);
    default_crd(&mut crd);
    crd
}

/// Kubernetes' defaults for a CRD.
pub(crate) fn default_crd(crd: &mut Value) {
    let kind = crd
        .text(&["spec", "names", "kind"])
        .unwrap_or_default()
        .to_owned();
    crd.put_default(&["spec", "names", "singular"], kind.to_lowercase());
    crd.put_default(&["spec", "names", "listKind"], format!("{kind}List"));
    crd.put_default(&["spec", "conversion", "strategy"], "None");
    if crd["spec"]["preserveUnknownFields"] == false {
        crd.unset(&["spec", "preserveUnknownFields"]);
    }
}

/// The versions of a CRD or a definition.
pub(crate) fn versions_of(definition: &mut Value) -> impl Iterator<Item = &mut Value> {
    let versions = definition.pointer_mut("/spec/versions");
    versions.and_then(Value::as_array_mut).into_iter().flatten()
}

fn sort_versions(crd: &mut Value) {
    if let Some(Value::Array(versions)) = crd.pointer_mut("/spec/versions") {
        versions.sort_by(|a, b| a.text(&["name"]).cmp(&b.text(&["name"])));
    }
}

/// The write that a live CRD needs.
#[derive(Clone, Debug, PartialEq)]
pub enum CrdUpdate {
    None,
    Apply,
    /// An update to this. Crossplane 1 made the CRD, and an apply could not remove what that wrote.
    Replace(Value),
}

/// Compares a live CRD, which no other controller needs, with the one that [`crd_of`] gave.
pub fn needed_update(desired: &Value, live: &Value) -> CrdUpdate {
    let is_among = |owners: &[Value], uid: &Value| owners.iter().any(|it| it["uid"] == *uid);
    // The order of versions means nothing, and is no reason for a write.
    let mut live = live.clone();
    sort_versions(&mut live);
    let mut edited = live.clone();
    edited.copy_from(desired, &["spec"]);
    edited.copy_from(desired, SEAL_MARK);
    let mut owners = live.items(OWNERS).to_vec();
    owners.retain(|it| it["controller"] != true || is_among(desired.items(OWNERS), &it["uid"]));
    edited.put(OWNERS, owners);
    for owner in desired.items(OWNERS) {
        edited.add_owner(owner.clone());
    }
    let mut managers = live.items(&["metadata", "managedFields"]).iter();
    if edited == live {
        CrdUpdate::None
    } else if managers.any(|it| it["manager"] == field_managers::CROSSPLANE) {
        CrdUpdate::Replace(edited)
    } else {
        CrdUpdate::Apply
    }
}

/// A definition's `Established`, given its CRD. Nothing is served for an inactive one.
pub fn established(mrd: &Value, crd: Option<&Value>) -> Condition {
    let condition =
        |status: ConditionStatus, reason| Condition::new(types::ESTABLISHED, status, reason);
    let is_served = |it: &Value| it["type"] == types::ESTABLISHED && it["status"] == "True";
    match crd {
        _ if mrd.is_deleting() => condition(false.into(), "TerminatingManagedResource"),
        None => condition(false.into(), "InactiveManagedResource"),
        Some(crd) if crd.items(&["status", "conditions"]).iter().any(is_served) => {
            condition(true.into(), "EstablishedManagedResource")
        }
        Some(_) => condition(ConditionStatus::Unknown, "PendingManagedResource"),
    }
}

/// A definition's `Established` after a failure.
pub fn unestablished(message: &str) -> Condition {
    Condition::new(types::ESTABLISHED, false, "PendingManagedResource").with_message(message)
}

/// The patterns of an activation policy.
#[derive(Debug)]
pub struct Policy {
    globs: Vec<Glob>,
    /// The patterns that can match nothing.
    pub malformed: Vec<String>,
}

impl Policy {
    pub fn read(policy: &Value) -> Self {
        let (mut globs, mut malformed) = (Vec::new(), Vec::new());
        for pattern in policy
            .items(&["spec", "activate"])
            .iter()
            .filter_map(Value::as_str)
        {
            match Glob::parse(pattern) {
                Some(glob) => globs.push(glob),
                None => malformed.push(pattern.to_owned()),
            }
        }
        Self { globs, malformed }
    }

    /// Whether the policy activates the definition of this name.
    pub fn activates(&self, name: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(name))
    }

    /// A policy's `Healthy`, given what went wrong.
    pub fn health(problem: Option<&str>) -> Condition {
        match problem {
            None => Condition::new(types::HEALTHY, true, "Running"),
            Some(problem) => Condition::new(
                types::HEALTHY,
                ConditionStatus::Unknown,
                "EncounteredErrors",
            )
            .with_message(problem),
        }
    }
}

/// The ClusterUsage that keeps a definition's provider from being deleted, if it has a provider.
pub fn protection_of(mrd: &Value) -> Option<Value> {
    let provider = mrd
        .items(OWNERS)
        .iter()
        .find(|it| it["kind"] == "Provider")?
        .text(&["name"])?;
    let hash: String = hex::encode(Sha256::digest(mrd.name()))
        .chars()
        .take(52)
        .collect();
    let kind = mrd.text(&["spec", "names", "kind"])?;
    let mut usage = json!({
        "apiVersion": "protection.crossplane.io/v1beta1", "kind": "ClusterUsage",
        "metadata": {
            "name": format!("provider-protection-{hash}"),
            "labels": {"crossplane.io/provider-protection": "true", labels::PACKAGE: label_value(provider)},
            "ownerReferences": [{"apiVersion": mrd.api_version(), "kind": mrd.kind(), "name": mrd.name(), "uid": mrd.uid()}],
        },
        "spec": {
            "of": {"apiVersion": API_VERSION, "kind": "Provider", "resourceRef": {"name": provider}},
            "reason": format!("it still has resources of kind {kind}.{}", mrd.text(&["spec", "group"])?),
        },
    });
    // A longer name does not fit in a label, and must not cost the provider its protection.
    if mrd.name().len() <= 63 {
        usage.put(
            &["metadata", "labels", "apiextensions.crossplane.io/mrd"],
            mrd.name(),
        );
    }
    Some(usage)
}

#[cfg(test)]
mod tests {
    use super::*;

    const REVISION: &str = "ProviderRevision";

    fn owner(kind: &str, name: &str, is_controller: bool) -> Value {
        json!({"kind": kind, "name": name, "uid": name, "controller": is_controller})
    }

    fn mrd(owners: &[Value]) -> Value {
        json!({
            "kind": "ManagedResourceDefinition", "metadata": {"name": "disks.a.org", "uid": "mrd", "ownerReferences": owners},
            "spec": {"group": "a.org", "names": {"kind": "Disk"}, "versions": [{"name": "v1beta1"}, {"name": "v1"}]},
        })
    }

    #[test]
    fn a_crd_follows_its_definitions_controller() {
        let first = mrd(&[owner(REVISION, "a", true)]);
        let live = crd_of(&first);
        assert_eq!(
            live["spec"]["versions"],
            json!([{"name": "v1"}, {"name": "v1beta1"}])
        );
        assert_eq!(needed_update(&live, &live), CrdUpdate::None);
        for later in [
            mrd(&[owner(REVISION, "b", true)]),
            mrd(&[owner(REVISION, "a", false)]),
        ] {
            assert_eq!(needed_update(&crd_of(&later), &live), CrdUpdate::Apply);
        }
    }

    #[test]
    fn a_crd_from_version_1_is_edited_and_keeps_its_provider() {
        let mrd = mrd(&[owner(REVISION, "a", false), owner(REVISION, "b", true)]);
        let (desired, mut live) = (crd_of(&mrd), crd_of(&mrd));
        live.put(
            OWNERS,
            [owner(REVISION, "a", true), owner("Provider", "p", false)].to_vec(),
        );
        live.put(
            &["metadata", "managedFields"],
            json!([{"manager": "crossplane"}]),
        );
        let CrdUpdate::Replace(edited) = needed_update(&desired, &live) else {
            panic!("it is applied")
        };
        let owners: Vec<_> = edited.items(OWNERS).iter().map(|it| &it["uid"]).collect();
        assert_eq!(owners, ["p", "mrd", "b"]);
        assert_eq!(needed_update(&desired, &edited), CrdUpdate::None);
    }
}
