//! What uses the fields that the [guard](crate::guard) keeps.
//!
//! A Composition or an XRD counts from its creation, so the guard stands before the first composite
//! resource. Old revisions may stay for ever, so one counts only while a composite resource refers to it.
//!
//! Each outline is deserialized from a whole object, so a long list is never held as JSON trees.

use std::collections::BTreeSet;

use crossplane_object::{Unstructured, group_of};
use serde::Deserialize;
use serde_json::Value;

use crate::guard::{COMPOSITION_CRD, Field, Use};

/// What matters of an XRD.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub struct Definition {
    pub name: String,
    /// The `apiVersion` in which its composite resources are reconciled.
    pub api_version: String,
    /// The kind of its composite resources.
    pub kind: String,
    /// The guarded fields that the XRD needs.
    pub fields: Vec<Field>,
}

impl Definition {
    /// Reads an XRD, as `v1`.
    pub fn of(xrd: &Value) -> Self {
        let spec = &xrd["spec"];
        let text = |path| spec.text(path).unwrap_or_default();
        let mut versions = spec.items(&["versions"]).iter();
        let version = versions.find(|it| it["referenceable"] == true);
        let version = version.and_then(|it| it.text(&["name"]));
        let needs = |field: &Field| match field {
            Field::Resources | Field::Function | Field::DeletionPolicy => false,
            Field::Scope => !matches!(text(&["scope"]), "" | "LegacyCluster"),
            Field::VersionMappings => !spec.items(&["versionMappings"]).is_empty(),
        };
        Self {
            name: xrd.name().to_owned(),
            api_version: format!("{}/{}", text(&["group"]), version.unwrap_or_default()),
            kind: text(&["names", "kind"]).to_owned(),
            fields: Field::ALL.into_iter().filter(needs).collect(),
        }
    }
}

impl From<Value> for Definition {
    fn from(xrd: Value) -> Self {
        Self::of(&xrd)
    }
}

/// What matters of a Composition or a revision.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub struct CompositionOutline {
    pub name: String,
    /// The guarded fields that it needs.
    pub fields: Vec<Field>,
    group: String,
    kind: String,
}

impl CompositionOutline {
    /// Reads a Composition or a CompositionRevision.
    pub fn of(object: &Value) -> Self {
        let spec = &object["spec"];
        let steps = spec.items(&["pipeline"]);
        let needs = |field: &Field| match field {
            // Upstream v2 reads nothing but the steps. Without any it deletes everything, even where
            // we only report an error.
            Field::Resources => spec["mode"] == "Resources" || steps.is_empty(),
            Field::Function => steps.iter().any(is_pinned),
            // `Foreground` only waits for deletions that happen without it too.
            Field::DeletionPolicy => spec["deletionPolicy"] == "Pipeline",
            Field::Scope | Field::VersionMappings => false,
        };
        Self {
            name: object.name().to_owned(),
            fields: Field::ALL.into_iter().filter(needs).collect(),
            group: group_of(spec["compositeTypeRef"].api_version()).to_owned(),
            kind: spec["compositeTypeRef"].kind().to_owned(),
        }
    }
}

/// Whether a step names its function by a digest.
pub(crate) fn is_pinned(step: &Value) -> bool {
    step.text(&["function"]).is_some_and(|it| !it.is_empty())
}

impl From<Value> for CompositionOutline {
    fn from(object: Value) -> Self {
        Self::of(&object)
    }
}

/// The revision that a composite resource refers to.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Value")]
pub struct RevisionRef(pub Option<String>);

impl RevisionRef {
    /// Reads a composite resource of any scope.
    pub fn of(composite: &Value) -> Self {
        let spec = &composite["spec"];
        let name = spec
            .text(&["crossplane", "compositionRevisionRef", "name"])
            .or(spec.text(&["compositionRevisionRef", "name"]));
        Self(name.map(str::to_owned))
    }
}

impl From<Value> for RevisionRef {
    fn from(composite: Value) -> Self {
        Self::of(&composite)
    }
}

/// The uses that show without a look at any composite resource, each with its first user by name.
pub fn declared(definitions: &[Definition], compositions: &[CompositionOutline]) -> Vec<Use> {
    let first_use = |field: Field| {
        let by = if field.crds().contains(&COMPOSITION_CRD) {
            let users = compositions.iter().filter(|it| it.fields.contains(&field));
            format!("Composition {}", users.map(|it| &it.name).min()?)
        } else {
            let users = definitions.iter().filter(|it| it.fields.contains(&field));
            format!("XRD {}", users.map(|it| &it.name).min()?)
        };
        Some(Use { field, by })
    };
    Field::ALL.into_iter().filter_map(first_use).collect()
}

/// The revisions that need a field, and to which one kind of composite resource could refer.
#[derive(Debug)]
pub struct RevisionsUsing<'a> {
    /// The XRD of that kind of composite resource.
    pub definition: &'a Definition,
    field: Field,
    revisions: BTreeSet<&'a str>,
}

impl<'a> RevisionsUsing<'a> {
    /// One for each kind that has such revisions, in the order of their XRDs' names.
    pub fn all(
        field: Field,
        definitions: &'a [Definition],
        revisions: &'a [CompositionOutline],
    ) -> Vec<Self> {
        let of = |definition: &'a Definition| {
            let kind = (group_of(&definition.api_version), definition.kind.as_str());
            let fits = |it: &&CompositionOutline| {
                it.fields.contains(&field) && (&*it.group, &*it.kind) == kind
            };
            let revisions = revisions.iter().filter(fits).map(|it| it.name.as_str());
            Self {
                definition,
                field,
                revisions: revisions.collect(),
            }
        };
        let mut all: Vec<_> = definitions.iter().map(of).collect();
        all.retain(|it| !it.revisions.is_empty());
        all.sort_by_key(|it| &it.definition.name);
        all
    }

    /// The use that the kind's composite resources make of these revisions. If the resources could not be
    /// listed, any revision may be in use.
    pub fn used_by(&self, references: Option<&[RevisionRef]>) -> Option<Use> {
        let kind = &self.definition.kind;
        let by = if let Some(references) = references {
            let pinned = references.iter().filter_map(|it| it.0.as_deref());
            let revision = pinned.filter(|it| self.revisions.contains(it)).min()?;
            format!(
                "CompositionRevision {revision}, to which a composite resource of kind {kind} refers"
            )
        } else {
            let revision = self.revisions.first()?;
            format!(
                "CompositionRevision {revision}, as far as is known: the objects of kind {kind} cannot be listed"
            )
        };
        Some(Use {
            field: self.field,
            by,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn definition(name: &str, more: &Value) -> Definition {
        let mut xrd = json!({"metadata": {"name": name}, "spec": {
            "group": "example.org", "names": {"kind": "XApp"},
            "versions": [{"name": "v1"}, {"name": "v2", "referenceable": true}],
        }});
        xrd.overlay(&["spec"], more);
        Definition::of(&xrd)
    }

    fn outline(name: &str, mut spec: Value) -> CompositionOutline {
        let composite = json!({"apiVersion": "example.org/v1", "kind": "XApp"});
        spec.put_default(&["compositeTypeRef"], composite);
        CompositionOutline::of(&json!({"metadata": {"name": name}, "spec": spec}))
    }

    #[test]
    fn a_field_is_used_only_where_it_has_an_effect() {
        let (resources, piped) = (Some(Field::Resources), || json!({"pipeline": [{}]}));
        for (xrd, composition, expected) in [
            (json!({}), piped(), None),
            (json!({"scope": "LegacyCluster"}), piped(), None),
            (json!({"versionMappings": []}), piped(), None),
            (
                json!({}),
                json!({"mode": "Pipeline", "pipeline": [{}], "resources": [{}]}),
                None,
            ),
            (
                json!({}),
                json!({"mode": "Pipeline", "resources": [{}]}),
                resources,
            ),
            (
                json!({}),
                json!({"mode": "Resources", "pipeline": [{}]}),
                resources,
            ),
            (json!({}), json!({"resources": [{}]}), resources),
            (json!({}), json!({}), resources),
            (
                json!({}),
                json!({"pipeline": [{}, {"function": "a.org/b@sha256:0"}]}),
                Some(Field::Function),
            ),
            (
                json!({}),
                json!({"pipeline": [{}], "deletionPolicy": "Pipeline"}),
                Some(Field::DeletionPolicy),
            ),
            (
                json!({}),
                json!({"pipeline": [{}], "deletionPolicy": "Foreground"}),
                None,
            ),
            (json!({"scope": "Cluster"}), piped(), Some(Field::Scope)),
            (
                json!({"versionMappings": [{}]}),
                piped(),
                Some(Field::VersionMappings),
            ),
        ] {
            let uses = declared(&[definition("a", &xrd)], &[outline("a", composition)]);
            let fields: Vec<_> = uses.iter().map(|it| it.field).collect();
            assert_eq!(fields, Vec::from_iter(expected), "{xrd}");
        }
    }

    #[test]
    fn the_order_of_a_list_never_changes_the_guard() {
        let mut rng = fastrand::Rng::with_seed(1);
        let unsorted = ["c", "a", "b"];
        let mut definitions = unsorted.map(|it| definition(it, &json!({"scope": "Cluster"})));
        let mut compositions = unsorted.map(|it| outline(it, json!({"mode": "Resources"})));
        for _ in 0..20 {
            rng.shuffle(&mut definitions);
            rng.shuffle(&mut compositions);
            let uses = declared(&definitions, &compositions);
            let named: Vec<_> = uses.iter().map(|it| it.by.as_str()).collect();
            assert_eq!(named, ["Composition a", "XRD a"]);
        }
    }

    #[test]
    fn an_old_revision_counts_while_it_is_referred_to_or_may_be() {
        let definitions = [definition("a", &json!({}))];
        let foreign = json!({"apiVersion": "other.org/v1", "kind": "XApp"});
        let revisions = [
            outline("old", json!({"mode": "Resources"})),
            outline("new", json!({"mode": "Pipeline", "pipeline": [{}]})),
            outline(
                "foreign",
                json!({"mode": "Resources", "compositeTypeRef": foreign}),
            ),
        ];
        assert!(RevisionsUsing::all(Field::Resources, &definitions, &revisions[1..]).is_empty());
        let using = RevisionsUsing::all(Field::Resources, &definitions, &revisions).remove(0);
        assert_eq!(using.definition.api_version, "example.org/v2");

        let to = |name| json!({"compositionRevisionRef": {"name": name}});
        for (spec, is_used) in [
            (json!({}), false),
            (to("new"), false),
            (to("old"), true),
            (json!({"crossplane": to("old")}), true),
        ] {
            let references = [RevisionRef::of(&json!({ "spec": spec }))];
            assert_eq!(
                using.used_by(Some(&references)).is_some(),
                is_used,
                "{spec}"
            );
        }
        assert!(using.used_by(None).is_some());
    }
}
