//! The role that lets the guards count the objects of a kind for as long as its CRD is there.
//!
//! The other roles go with their revision or XRD, which is just when the garbage collector asks to
//! delete the CRDs. So this one only grows. It is our chart's, and is never created here.

use std::collections::{BTreeMap, BTreeSet};

use crossplane_object::Unstructured;
use crossplane_schema::definition::Api;
use serde_json::{Value, json};

use crate::kinds::{CRD, MRD};

/// The ClusterRole's name, as the chart has it.
pub const NAME: &str = "crossplane:known-kinds";

/// The names of the CRDs that a provider's revision or an XRD stands for.
fn crds_of(owner: &Value) -> Vec<String> {
    if owner.kind() == "CompositeResourceDefinition" {
        return [Api::Composite, Api::Claim]
            .iter()
            .filter_map(|it| it.crd_name(owner))
            .collect();
    }
    let references = owner.items(&["status", "objectRefs"]).iter();
    let definitions = references.filter(|it| matches!(it.kind(), CRD | MRD));
    definitions
        .filter_map(|it| it.text(&["name"]))
        .map(str::to_owned)
        .collect()
}

/// The role with the right to list the kinds of `owner` too, unless it has that already.
pub fn with_kinds_of(role: &Value, owner: &Value) -> Option<Value> {
    let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
    for rule in role.items(&["rules"]) {
        let plurals = rule.items(&["resources"]).iter().filter_map(Value::as_str);
        groups
            .entry(rule["apiGroups"][0].as_str().unwrap_or_default())
            .or_default()
            .extend(plurals);
    }
    let (names, mut has_grown) = (crds_of(owner), false);
    for (plural, group) in names.iter().filter_map(|it| it.split_once('.')) {
        has_grown |= groups.entry(group).or_default().insert(plural);
    }
    has_grown.then(|| {
        let listing = |(group, plurals)| json!({"apiGroups": [group], "resources": plurals, "verbs": ["list"]});
        let mut grown = role.clone();
        grown.put(&["rules"], groups.iter().map(listing).collect::<Value>());
        grown
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_added_once_and_never_dropped() {
        let references = [
            (MRD, "pots.a.org"),
            (CRD, "pans.b.org"),
            ("ValidatingWebhookConfiguration", "x.a.org"),
        ];
        let references = references.map(|(kind, name)| json!({"kind": kind, "name": name}));
        let revision = json!({"kind": "ProviderRevision", "status": {"objectRefs": references}});
        let xrd = json!({
            "kind": "CompositeResourceDefinition", "metadata": {"name": "xapps.a.org"},
            "spec": {"group": "a.org", "claimNames": {"plural": "apps"}},
        });

        let role = with_kinds_of(&json!({"rules": null}), &revision).unwrap();
        let role = with_kinds_of(&role, &xrd).unwrap();
        assert_eq!(
            role["rules"],
            json!([
                {"apiGroups": ["a.org"], "resources": ["apps", "pots", "xapps"], "verbs": ["list"]},
                {"apiGroups": ["b.org"], "resources": ["pans"], "verbs": ["list"]},
            ])
        );
        assert_eq!(
            [&revision, &xrd].map(|it| with_kinds_of(&role, it)),
            [None, None]
        );
    }
}
