//! The roles of a provider's revision, and the binding that gives its pods one of them.

use std::collections::BTreeSet;

use crossplane_api::names::labels;
use crossplane_object::{ControlledByAnother, Unstructured};
use serde_json::{Map, Value, json};

use super::{ALL, READ, Role, aggregating_to};
use crate::contents::{CRD, MRD, Meta};
use crate::reference::Reference;

const RBAC: &str = "rbac.authorization.k8s.io";

/// A provider never deletes its own resources.
const SYSTEM: &[&str] = &["get", "list", "watch", "update", "patch", "create"];

/// The name of a revision's own role, and of its binding.
pub fn system_name(revision: &Value) -> String {
    format!("crossplane:provider:{}:system", revision.name())
}

/// Whether two revisions may use each other's kinds. Anyone can claim a family, so they must also
/// come from one publisher.
pub fn are_related(a: &Value, b: &Value, default_registry: &str) -> bool {
    let family = |it: &Value| {
        let image = Reference::parse(it.text(&["spec", "image"])?, default_registry).ok()?;
        let (registry, publisher) = image.organisation();
        Some([it.label(labels::PROVIDER_FAMILY)?, registry, publisher].map(str::to_owned))
    };
    a.uid() != b.uid() && family(a).is_some_and(|it| Some(it) == family(b))
}

/// Whether a revision is to be given roles: whether it or its family defines any kind.
pub fn needs_roles(revision: &Value, relatives: &[Value]) -> bool {
    let defines = |reference: &Value| matches!(reference.kind(), CRD | MRD);
    revision
        .items(&["status", "objectRefs"])
        .iter()
        .any(defines)
        || !resources_by_group(relatives.iter()).is_empty()
}

/// A revision's roles: for editors and core, for viewers, and for itself. `granted` are extra rules
/// for the last.
pub fn of_revision(revision: &Value, relatives: &[Value], granted: &[Value]) -> Vec<Role> {
    let groups = resources_by_group([revision].into_iter().chain(relatives));
    let access = |verbs: &[&str]| -> Vec<Value> {
        let rule = |(group, resources): &(&str, Vec<String>)| json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        groups.iter().map(rule).collect()
    };
    let names: Vec<_> = groups.iter().map(|(group, _)| group).collect();
    let mut system = access(SYSTEM);
    if !names.is_empty() {
        system
            .push(json!({"apiGroups": names, "resources": ["*/finalizers"], "verbs": ["update"]}));
    }
    system.push(json!({"apiGroups": ["", "coordination.k8s.io"], "resources": ["secrets", "configmaps", "events", "leases"], "verbs": ALL}));
    system.push(json!({"apiGroups": ["events.k8s.io"], "resources": ["events"], "verbs": ALL}));
    if Meta::starts_safely(
        revision
            .items(&["status", "capabilities"])
            .iter()
            .filter_map(Value::as_str),
    ) {
        system.push(json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": READ}));
    }
    system.extend_from_slice(granted);

    let aggregated = |suffix, targets, verbs| Role {
        name: format!(
            "crossplane:provider:{}:aggregate-to-{suffix}",
            revision.name()
        ),
        labels: aggregating_to(targets),
        rules: access(verbs),
    };
    let mut labels = Map::new();
    labels.insert(
        "rbac.crossplane.io/system".to_owned(),
        revision.name().into(),
    );
    vec![
        aggregated("edit", &["crossplane", "admin", "edit"][..], ALL),
        aggregated("view", &["view"], READ),
        Role {
            name: system_name(revision),
            labels,
            rules: system,
        },
    ]
}

/// In upstream's order, duplicates included.
fn resources_by_group<'a>(
    revisions: impl Iterator<Item = &'a Value>,
) -> Vec<(&'a str, Vec<String>)> {
    let references = revisions.flat_map(|it| it.items(&["status", "objectRefs"]));
    let definitions =
        references.filter(|it| matches!(it.kind(), CRD | MRD) && it["filteredOut"] != true);
    let mut kinds: Vec<_> = definitions
        .filter_map(|it| it.text(&["name"])?.split_once('.'))
        .collect();
    kinds.sort_by_cached_key(|(plural, group)| format!("{plural}{group}"));

    let mut groups = Vec::<(&str, Vec<String>)>::new();
    for (plural, group) in kinds {
        let resources = [plural.to_owned(), format!("{plural}/status")];
        match groups.iter_mut().find(|(name, _)| *name == group) {
            Some((_, listed)) => listed.extend(resources),
            None => groups.push((group, resources.into())),
        }
    }
    groups
}

/// The first of the requested rules that the `allowed` rules do not cover in full.
pub fn first_uncovered<'a>(requests: &'a [Value], allowed: &[Value]) -> Option<&'a Value> {
    let lists = |rule: &Value, field, wanted: &Value| {
        rule.items(&[field])
            .iter()
            .any(|it| it == "*" || it == wanted)
    };
    let is_covered = |request: &Value, verb: &Value| {
        let rules = || allowed.iter().filter(|rule| lists(rule, "verbs", verb));
        let covers_resource = |group, resource, name: Option<&Value>| {
            rules().any(|rule| {
                let names = rule.items(&["resourceNames"]);
                lists(rule, "apiGroups", group)
                    && lists(rule, "resources", resource)
                    && (names.is_empty() || name.is_some_and(|name| names.contains(name)))
            })
        };
        let covers_names = |group, resource| match request.items(&["resourceNames"]) {
            [] => covers_resource(group, resource, None),
            names => names
                .iter()
                .all(|name| covers_resource(group, resource, Some(name))),
        };
        request
            .items(&["nonResourceURLs"])
            .iter()
            .all(|url| rules().any(|rule| lists(rule, "nonResourceURLs", url)))
            && request.items(&["apiGroups"]).iter().all(|group| {
                request
                    .items(&["resources"])
                    .iter()
                    .all(|resource| covers_names(group, resource))
            })
    };
    requests.iter().find(|request| {
        !request
            .items(&["verbs"])
            .iter()
            .all(|verb| is_covered(request, verb))
    })
}

/// The binding to store in the place of `live`, for the accounts of a revision's Deployments in
/// Crossplane's `namespace`. Elsewhere, any tenant can name the revision as a Deployment's owner.
pub fn binding(
    revision: &Value,
    deployments: &[Value],
    namespace: &str,
    live: Option<&Value>,
) -> Result<Value, ControlledByAnother> {
    let name = system_name(revision);
    let mut binding = live.cloned().unwrap_or_else(|| {
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": name}})
    });
    binding.put(
        &["roleRef"],
        json!({"apiGroup": RBAC, "kind": "ClusterRole", "name": name}),
    );
    let accounts: BTreeSet<_> = deployments
        .iter()
        .filter(|it| it.namespace() == Some(namespace))
        .filter_map(|it| it.text(&["spec", "template", "spec", "serviceAccountName"]))
        .collect();
    let subject = |name| json!({"kind": "ServiceAccount", "name": name, "namespace": namespace});
    binding.unset(&["subjects"]);
    binding.append(
        &["subjects"],
        &accounts.into_iter().map(subject).collect::<Vec<_>>(),
    );
    binding.set_controller(revision)?;
    Ok(binding)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_needs_one_name_one_registry_and_one_publisher() {
        let revision = |image: &str, family| json!({"metadata": {"uid": image, "labels": {labels::PROVIDER_FAMILY: family}}, "spec": {"image": image}});
        let own = revision("a.org/team/one:v1", "aws");
        for (image, family, expected) in [
            ("a.org/team/two:v2", "aws", true),
            ("team/two:v2", "aws", true),
            ("a.org/team/two:v2", "gcp", false),
            ("a.org/other/two:v2", "aws", false),
            ("b.org/team/two:v2", "aws", false),
            ("a.org/team/one:v1", "aws", false),
        ] {
            assert_eq!(
                are_related(&own, &revision(image, family), "a.org"),
                expected,
                "{image}"
            );
        }
        assert!(!are_related(
            &revision("a.org/t/one:v1", ""),
            &revision("a.org/t/two:v1", ""),
            ""
        ));
    }

    #[test]
    fn only_an_account_in_crossplanes_namespace_is_bound() {
        let deployments = ["tenant", "system"].map(|namespace| {
            let pod = json!({"spec": {"serviceAccountName": "provider"}});
            json!({"metadata": {"namespace": namespace}, "spec": {"template": pod}})
        });
        let revision = json!({"metadata": {"name": "r", "uid": "1"}});
        let bound = binding(&revision, &deployments, "system", None).unwrap();
        let account = json!({"kind": "ServiceAccount", "name": "provider", "namespace": "system"});
        assert_eq!(bound["subjects"], json!([account]));
    }

    #[test]
    fn a_request_is_granted_only_if_all_of_it_is_allowed() {
        let rule = |resources: &[&str], verbs: &[&str], names: &[&str]| json!({"apiGroups": [""], "resources": resources, "verbs": verbs, "resourceNames": names});
        let allowed = [
            rule(&["pods"], &["*"], &[]),
            rule(&["nodes"], &["get"], &["one"]),
        ];
        for (request, expected) in [
            (rule(&["pods"], &["get", "delete"], &[]), true),
            (rule(&["pods", "nodes"], &["get"], &["one"]), true),
            (rule(&["nodes"], &["get"], &[]), false),
            (rule(&["nodes"], &["*"], &["one"]), false),
            (rule(&["*"], &["get"], &[]), false),
            (
                json!({"nonResourceURLs": ["/metrics"], "verbs": ["get"]}),
                false,
            ),
        ] {
            assert_eq!(
                first_uncovered(std::slice::from_ref(&request), &allowed).is_none(),
                expected,
                "{request}"
            );
        }
    }
}
