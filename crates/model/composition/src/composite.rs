//! What every composite resource (XR) has, whatever its Composition's mode.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::time::Duration;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::{CompositeResourceScope as Scope, UpdatePolicy};
use crossplane_api::common::NameReference;
use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_object::{Reference, Unstructured};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::order::{Entry, Order};

/// The fields of an XR's spec that are Crossplane's and not its user's schema's.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CrossplaneSpec {
    pub composition_ref: Option<NameReference>,
    pub composition_selector: Option<Selector>,
    pub composition_revision_ref: Option<NameReference>,
    pub composition_revision_selector: Option<Selector>,
    pub composition_update_policy: Option<UpdatePolicy>,
    pub resource_refs: Vec<Reference>,
}

/// The fields of an XR's or a claim's spec that core fills in, in any scope.
pub(crate) const WRITTEN_BY_CORE: [&str; 9] = [
    "claimRef",
    "compositionRef",
    "compositionRevisionRef",
    "compositionRevisionSelector",
    "crossplane",
    "publishConnectionDetailsTo",
    "resourceRef",
    "resourceRefs",
    "writeConnectionSecretToRef",
];

/// Labels that an object must all have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    pub match_labels: BTreeMap<String, String>,
}

impl Selector {
    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
    }
}

/// Reads as the end of a sentence about what was looked for.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = " with the labels ";
        for (key, value) in &self.match_labels {
            write!(f, "{separator}{key}={value}")?;
            separator = ",";
        }
        Ok(())
    }
}

/// Each entry of `resourceRefs` can cost a request, and each kind a watch.
const MOST_REFERENCES: usize = 5_000;
const MOST_KINDS: usize = 200;
/// As many as core itself puts into a status.
const MOST_UNLISTED: usize = 200;

/// An XR refers, or would refer, to more than core reads for one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "resourceRefs comes to {entries} entries of {kinds} kinds, and the limit is {MOST_REFERENCES} of {MOST_KINDS}"
)]
pub struct TooMany {
    entries: usize,
    kinds: usize,
}

/// Fails if these are too many for one XR's `resourceRefs`.
pub fn check_count<'a>(
    references: impl ExactSizeIterator<Item = &'a Reference>,
) -> Result<(), TooMany> {
    let kinds = references.map(|it| (&it.api_version, &it.kind));
    let (entries, kinds) = (kinds.len(), kinds.collect::<HashSet<_>>().len());
    if entries > MOST_REFERENCES || kinds > MOST_KINDS {
        return Err(TooMany { entries, kinds });
    }
    Ok(())
}

/// An XR on its way through a reconcile: the object, and the edits that are yet to be stored.
#[derive(Clone, Debug)]
pub struct Composite {
    object: Value,
    scope: Scope,
}

impl Composite {
    /// Takes up an XR, and gives it the finalizer and the label that its resources inherit.
    pub fn new(mut object: Value, scope: Scope) -> Self {
        object.add_finalizer(finalizers::COMPOSITE);
        // A nested XR has the label from its parent, so that all of a tree bears its root's name.
        if object.label(labels::COMPOSITE).is_none() {
            let name = object.name().to_owned();
            object.put(&["metadata", "labels", labels::COMPOSITE], name);
        }
        Self { object, scope }
    }

    /// Takes up an XR as it is. Its deletion must not depend on its XRD, so its scope is told from its shape.
    pub fn as_stored(object: Value) -> Self {
        let scope = match object.namespace() {
            Some(_) => Scope::Namespaced,
            None if object
                .at(&["spec", "crossplane", "resourceRefs"])
                .is_array() =>
            {
                Scope::Cluster
            }
            None => Scope::LegacyCluster,
        };
        Self { object, scope }
    }

    /// Drops the edits, and starts again from the XR as it is `stored`.
    pub fn reload(&mut self, stored: &Value) {
        self.object.clone_from(stored);
    }

    /// Takes back the finalizer that [`Self::new`] adds.
    pub fn remove_finalizer(&mut self) {
        self.object.remove_finalizer(finalizers::COMPOSITE);
        let finalizers = self.object.items(&["metadata", "finalizers"]).to_vec();
        self.object
            .put_unless_empty(&["metadata", "finalizers"], finalizers);
    }

    /// Gives the XR the generation that it will have once its edits replace what is `stored`.
    pub fn anticipate_generation(&mut self, stored: &Value) {
        if let Some(generation) = stored.generation()
            && self.object["spec"] != stored["spec"]
        {
            self.object
                .put(&["metadata", "generation"], generation.saturating_add(1));
        }
    }

    /// The XR with its edits.
    pub fn object(&self) -> &Value {
        &self.object
    }

    /// Whether the XR can have claims and a connection Secret.
    pub fn is_legacy(&self) -> bool {
        self.scope == Scope::LegacyCluster
    }

    /// The XR's group, version and kind.
    pub fn type_reference(&self) -> TypeReference {
        TypeReference {
            api_version: self.object.api_version().to_owned(),
            kind: self.object.kind().to_owned(),
        }
    }

    /// The revision that the XR refers to. Its user can write any name there.
    pub fn revision(&self) -> Option<&str> {
        self.own_fields().text(&["compositionRevisionRef", "name"])
    }

    /// The part of the spec that has Crossplane's own fields.
    pub(crate) fn own_fields(&self) -> &Value {
        self.object.at(spec_path(self.scope))
    }

    /// Crossplane's own fields. The references of a namespaced XR are to its own namespace, whatever they say.
    pub fn crossplane_spec(&self) -> Result<CrossplaneSpec, serde_json::Error> {
        let mut crossplane_spec =
            Option::<CrossplaneSpec>::deserialize(self.own_fields())?.unwrap_or_default();
        if let Some(namespace) = self.object.namespace() {
            for reference in &mut crossplane_spec.resource_refs {
                namespace.clone_into(&mut reference.namespace);
            }
        }
        Ok(crossplane_spec)
    }

    /// The entries of `resourceRefs`, but for any that cannot be read. Like [`Self::crossplane_spec`],
    /// this overrules their namespaces.
    pub fn entries(&self) -> Vec<Entry> {
        let stored = self.own_fields().items(&["resourceRefs"]);
        let mut entries: Vec<_> = stored.iter().flat_map(Entry::deserialize).collect();
        if let Some(namespace) = self.object.namespace() {
            for entry in &mut entries {
                namespace.clone_into(&mut entry.reference.namespace);
            }
        }
        entries
    }

    /// Those of `known` that the `listed` entries lack. `kubectl replace` empties `resourceRefs` and
    /// leaves the status, which is then all that leads to a held or a kept resource.
    pub fn unlisted<'a>(
        &self,
        listed: impl IntoIterator<Item = &'a Reference>,
        known: impl IntoIterator<Item = &'a Reference>,
    ) -> Vec<Reference> {
        let namespace = self.object.namespace();
        let is_in_reach = |it: &&Reference| {
            !it.name.is_empty() && namespace.is_none_or(|own| it.namespace == own)
        };
        let mut known: Vec<_> = known
            .into_iter()
            .filter(is_in_reach)
            .take(MOST_UNLISTED)
            .cloned()
            .collect();
        if !known.is_empty() {
            let mut seen: HashSet<_> = listed.into_iter().map(Reference::id).collect();
            known.retain(|it| seen.insert(it.id()));
        }
        known
    }

    /// Whether the XR's resources have an order, or had one when its teardown began.
    pub fn has_order(&self) -> bool {
        let stored = self.own_fields().items(&["resourceRefs"]);
        stored.iter().any(|it| !it["resourceName"].is_null())
    }

    /// The order in `resourceRefs`.
    pub fn order(&self) -> Order {
        let stored = self.own_fields().items(&["resourceRefs"]);
        if stored.iter().all(|it| it["dependsOn"].is_null()) {
            return Order::default();
        }
        Order::stored(&self.entries())
    }

    /// Sets one of Crossplane's own fields.
    pub(crate) fn set(&mut self, field: &str, value: Value) {
        self.object
            .put(&[spec_path(self.scope), &[field]].concat(), value);
    }

    /// Records the XR's Composition.
    pub fn set_composition(&mut self, name: &str) {
        self.set("compositionRef", json!({"name": name}));
    }

    /// Records what the XR has composed, or is about to.
    pub fn set_references(&mut self, mut entries: Vec<Entry>) {
        if self.scope == Scope::Namespaced {
            for entry in &mut entries {
                entry.reference.namespace.clear();
            }
        }
        self.set("resourceRefs", json!(entries));
    }

    /// The XR's `resourceRefs`, alone in an object of their own.
    pub fn references_alone(&self) -> Value {
        let mut alone = json!({});
        let path = [spec_path(self.scope), &["resourceRefs"]].concat();
        alone.copy_from(&self.object, &path);
        alone
    }

    /// Merges in what patches may change in a copy of the XR, so a patched map keeps its other keys.
    ///
    /// Its identity is not among that, nor the name by which a parent XR knows it.
    pub(crate) fn take_edits(&mut self, patched: &Value) {
        let mut edits = json!({});
        for path in [
            &["spec"][..],
            crossplane_object::LABELS,
            crossplane_object::ANNOTATIONS,
        ] {
            edits.copy_from(patched, path);
        }
        edits.unset(&[
            "metadata",
            "annotations",
            annotations::COMPOSITION_RESOURCE_NAME,
        ]);
        json_patch::merge(&mut self.object, &edits);
    }

    /// The interval that the XR's annotation asks for, if that is a positive duration.
    pub fn poll_interval(&self) -> Option<Duration> {
        let interval = crossplane_gocompat::duration::parse(
            self.object.annotation(annotations::POLL_INTERVAL)?,
        )
        .ok()?;
        interval.is_positive().then(|| interval.unsigned_abs())
    }
}

/// Where an XR keeps its [`CrossplaneSpec`].
pub fn spec_path(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::LegacyCluster => &["spec"],
        Scope::Cluster | Scope::Namespaced => &["spec", "crossplane"],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespaced_composite_refers_only_to_its_own_namespace() {
        let stored = json!([{"apiVersion": "v1", "kind": "Secret", "name": "a", "namespace": "kube-system"}]);
        let object = json!({"metadata": {"name": "x", "namespace": "team"}, "spec": {"crossplane": {"resourceRefs": stored}}});
        let mut composite = Composite::new(object, Scope::Namespaced);
        let references = composite.crossplane_spec().unwrap().resource_refs;
        assert_eq!(references[0].to_string(), "Secret team/a");
        composite.set_references(references.into_iter().map(Entry::from).collect());
        let stored = &composite.object()["spec"]["crossplane"]["resourceRefs"];
        assert_eq!(
            *stored,
            json!([{"apiVersion": "v1", "kind": "Secret", "name": "a"}])
        );
    }

    #[test]
    fn references_are_limited_in_number_and_in_kinds() {
        for (entries, kinds, fits) in [(5_000, 200, true), (5_001, 1, false), (201, 201, false)] {
            let reference = |it: usize| Reference {
                kind: (it % kinds).to_string(),
                ..Reference::default()
            };
            let references: Vec<_> = (0..entries).map(reference).collect();
            let expected = (!fits).then_some(TooMany { entries, kinds });
            assert_eq!(check_count(references.iter()).err(), expected);
        }
    }

    #[test]
    fn only_a_positive_duration_is_a_poll_interval() {
        for (text, seconds) in [
            ("1m30s", Some(90)),
            ("0", None),
            ("-5s", None),
            ("soon", None),
        ] {
            let object = json!({"metadata": {"annotations": {annotations::POLL_INTERVAL: text}}});
            assert_eq!(
                Composite::new(object, Scope::Cluster).poll_interval(),
                seconds.map(Duration::from_secs),
                "{text}"
            );
        }
    }
}
