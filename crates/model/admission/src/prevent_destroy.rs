//! What `crossplane.io/prevent-destroy` keeps from being deleted.
//!
//! This is no [rule](crate::rule): neither an AdmissionRollout nor `allow-deletion` lifts a mark.

use crossplane_api::names::annotations::PREVENT_DESTROY;
use crossplane_api::names::{finalizers, is_dns_label};
use crossplane_composition::lifecycle::{is_protected, protected_within};
use crossplane_composition::state::State;
use crossplane_object::{Reference, Unstructured, group_of};
use serde_json::Value;

/// The groups and kinds of revisions, which get a copy of all annotations of a controller in the same
/// group. The copy of a mark would keep that controller from pruning its history.
pub(crate) const REVISIONS: [(&str, &str); 3] = [
    ("apps", "ReplicaSet"),
    ("apps", "ControllerRevision"),
    ("apiextensions.crossplane.io", "CompositionRevision"),
];

/// Why `object` may not be deleted with these `DeleteOptions`, if a mark forbids it.
pub fn refusal(object: &Value, options: &Value) -> Option<String> {
    let deleted = Reference::to(object);
    if is_protected(object) && !is_revision(object) {
        return Some(format!(
            "{deleted} is marked {PREVENT_DESTROY}. {}",
            remedy(&deleted)
        ));
    }
    // A claim deletes its composite resource whatever the policy.
    if options["propagationPolicy"] == "Orphan" && !object.has_finalizer(finalizers::CLAIM) {
        return None;
    }
    let mut below = protected_within(object).into_iter();
    let marked = below.find(|it| *it != deleted)?;
    Some(taking_along(&deleted, &marked))
}

fn is_revision(object: &Value) -> bool {
    let group = group_of(object.api_version());
    let controller = object.controller().map(|it| group_of(it.api_version()));
    REVISIONS.contains(&(group, object.kind())) && controller == Some(group)
}

fn taking_along(deleted: &Reference, marked: &Reference) -> String {
    format!(
        "deleting {deleted} would also delete {marked}, which is marked {PREVENT_DESTROY}. {}",
        remedy(marked)
    )
}

fn remedy(marked: &Reference) -> String {
    format!(
        "To lift the mark, set that annotation to \"false\" on the {}, or in the Composition or claim that it comes from",
        marked.kind
    )
}

/// A marked object that would go with a namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub namespace: String,
    marked: Reference,
}

impl Hold {
    /// The namespaces that an XR or a claim holds.
    ///
    /// One in a namespace holds only that, since a tenant may be able to write its status. Whatever
    /// it reports elsewhere is reported by a cluster-scoped XR too.
    pub fn all_of(instance: &Value) -> Vec<Self> {
        let kept = State::of(&instance["status"]).protected_kept_resources;
        let marked = protected_within(instance).into_iter().chain(kept);
        let within = |namespace: String, marked| Self { namespace, marked };
        match instance.namespace() {
            Some(own) => marked.take(1).map(|it| within(own.into(), it)).collect(),
            // The name goes into a label selector, which the API server validates.
            None => marked
                .filter(|it| is_dns_label(&it.namespace))
                .map(|it| within(it.namespace.clone(), it))
                .collect(),
        }
    }
}

/// Why `namespace` may not be deleted, if any of `holds` is on it. Every replica names the same object.
pub fn namespace_refusal<'a>(
    namespace: &Value,
    holds: impl IntoIterator<Item = &'a Hold>,
) -> Option<String> {
    let on_it = holds
        .into_iter()
        .filter(|it| it.namespace == namespace.name());
    let first = on_it.min_by_key(|it| it.marked.identity())?;
    Some(taking_along(&Reference::to(namespace), &first.marked))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(api_version: &str, kind: &str, mark: Option<&str>) -> Value {
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        if let Some(mark) = mark {
            object.put(&["metadata", "annotations", PREVENT_DESTROY], mark);
        }
        object
    }

    /// An XR or a claim that reports a marked `Db` in each of these namespaces.
    fn above(finalizer: &str, mark: Option<&str>, namespaces: &[&str]) -> Value {
        let mut above = object("example.org/v1", "App", mark);
        above.add_finalizer(finalizer);
        let entry = |namespace| json!({"kind": "Db", "namespace": namespace, "name": "db"});
        let entries: Vec<_> = namespaces.iter().map(entry).collect();
        above.put(&["status", "crossplane", "protectedResources"], entries);
        above
    }

    #[test]
    fn a_refusal_names_the_marked_object() {
        let secret = |mark| object("v1", "Secret", mark);
        let mut let_go = secret(Some("true"));
        let_go["metadata"]["annotations"]["crossplane.io/allow-deletion"] = json!("true");
        let xr = |mark, namespaces| above(finalizers::COMPOSITE, mark, namespaces);
        let claim = above(finalizers::CLAIM, None, &["x"]);
        let (itself, below) = (Some("Secret a is marked"), Some("also delete Db x/db,"));
        for (object, policy, expected) in [
            (secret(None), "Background", None),
            (secret(Some("false")), "Background", None),
            (secret(Some("true")), "Orphan", itself),
            (secret(Some("False")), "Background", itself),
            (secret(Some("")), "Background", itself),
            (let_go, "Background", itself),
            (xr(None, &[]), "Background", None),
            (xr(None, &["x"]), "Foreground", below),
            (xr(Some("false"), &["x"]), "Background", below),
            (xr(None, &["x"]), "Orphan", None),
            (xr(Some("true"), &["x"]), "Orphan", Some("App a is marked")),
            (claim, "Orphan", below),
            (above("example.org/other", None, &["x"]), "Background", None),
        ] {
            let found = refusal(&object, &json!({"propagationPolicy": policy}));
            assert_eq!(found.is_some(), expected.is_some(), "{object} {policy}");
            let found = found.unwrap_or_default();
            assert!(found.contains(expected.unwrap_or_default()), "{found}");
        }
    }

    #[test]
    fn only_a_revision_is_taken_to_have_inherited_its_mark() {
        for (api_version, kind, controller, is_refused) in [
            ("apps/v1", "ReplicaSet", Some("apps/v1"), false),
            ("apps/v1", "ControllerRevision", Some("apps/v1"), false),
            ("apps/v1", "ReplicaSet", Some("example.org/v1"), true),
            ("apps/v1", "ReplicaSet", None, true),
            ("v1", "PersistentVolumeClaim", Some("apps/v1"), true),
        ] {
            let mut object = object(api_version, kind, Some("true"));
            if let Some(api_version) = controller {
                object.add_owner(json!({"apiVersion": api_version, "controller": true}));
            }
            let found = refusal(&object, &Value::Null);
            assert_eq!(found.is_some(), is_refused, "{object}");
        }
    }

    #[test]
    fn only_a_cluster_scoped_xr_holds_a_namespace_that_it_is_not_in() {
        for (own, mark, reported, expected) in [
            (Some("own"), None, &[][..], &[][..]),
            (Some("own"), Some("true"), &[], &["own"]),
            (Some("own"), None, &["x", ""], &["own"]),
            (None, Some("true"), &[], &[]),
            (None, None, &["x", "", "a b!", "y"], &["x", "y"]),
        ] {
            let mut xr = above(finalizers::COMPOSITE, mark, reported);
            xr.put(&["metadata", "namespace"], own);
            let holds = Hold::all_of(&xr);
            let held: Vec<_> = holds.iter().map(|it| it.namespace.as_str()).collect();
            assert_eq!(held, expected, "{xr}");
        }
    }

    #[test]
    fn a_marked_resource_that_is_kept_holds_its_namespace_and_not_its_xr() {
        let mut xr = above(finalizers::COMPOSITE, None, &["x"]);
        let state = &mut xr["status"]["crossplane"];
        *state = json!({"protectedKeptResources": state["protectedResources"]});
        assert_eq!(refusal(&xr, &json!({})), None);
        assert_eq!(Hold::all_of(&xr)[0].namespace, "x");
    }

    #[test]
    fn a_namespace_answers_only_for_its_own_holds() {
        let namespace = object("v1", "Namespace", None);
        let holds = Hold::all_of(&above(finalizers::COMPOSITE, None, &["b", "a"]));
        assert_eq!(namespace_refusal(&namespace, &holds[..1]), None);
        let refusal = namespace_refusal(&namespace, &holds).unwrap();
        assert!(refusal.starts_with("deleting Namespace a would also delete Db a/db,"));
    }
}
