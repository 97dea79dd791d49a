//! Whether a Composition's labels give a selector that is in use more than one answer.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_composition::composite::{Selector, spec_path};
use crossplane_composition::state::State;
use crossplane_object::status::enumerate;
use crossplane_object::{LABELS, Reference, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use crate::cohort::package_of;
use crate::deletion::Dependents;

/// As much of a Composition as a selector sees.
#[derive(Clone, Debug, PartialEq)]
pub struct Offered {
    name: String,
    composite_type: Value,
    package: Option<String>,
    labels: BTreeMap<String, String>,
}

impl Offered {
    /// Reads a Composition. Null is one with no labels.
    pub fn of(composition: &Value) -> Self {
        Self {
            name: composition.name().to_owned(),
            composite_type: composition["spec"]["compositeTypeRef"].clone(),
            package: package_of(composition),
            labels: BTreeMap::deserialize(composition.at(LABELS)).unwrap_or_default(),
        }
    }

    /// Whether some selector could match both Compositions. Two of one package do not count: that is the
    /// author's choice, and an upgrade that renames a Composition leaves the old one in place.
    pub fn competes_with(&self, other: &Self) -> bool {
        let shares_a_label = || {
            self.labels
                .iter()
                .any(|(key, value)| other.labels.get(key) == Some(value))
        };
        let is_sibling = self.package.is_some() && self.package == other.package;
        !is_sibling
            && self.name != other.name
            && self.composite_type == other.composite_type
            && shares_a_label()
    }
}

/// How a composite resource comes by its Composition.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// The composite resource's kind and name.
    pub composite: String,
    /// The name of the selected Composition.
    pub composition: Option<String>,
    /// The name of the selected revision.
    pub revision: Option<String>,
    /// Whether it will not be composed again: it is being deleted, and not by its pipeline.
    pub is_finished: bool,
    selector: Selector,
}

impl Choice {
    /// Reads a composite resource whose XRD has this scope.
    pub fn of(composite: &Value, scope: Scope) -> Self {
        let crossplane_spec = composite.at(spec_path(scope));
        Self {
            composite: Reference::to(composite).to_string(),
            composition: (crossplane_spec.text(&["compositionRef", "name"])).map(str::to_owned),
            revision: (crossplane_spec.text(&["compositionRevisionRef", "name"]))
                .map(str::to_owned),
            is_finished: composite.is_deleting()
                && State::of(&composite["status"]).deletion_policy
                    != Some(DeletionPolicy::Pipeline),
            selector: Selector::deserialize(&crossplane_spec["compositionSelector"])
                .unwrap_or_default(),
        }
    }
}

/// Objects if `new` matches a selector that `old` did not, and that one of its `competitors` matches
/// too.
pub fn objection<'a>(
    new: &Offered,
    old: &Offered,
    competitors: &[&Offered],
    choices: impl IntoIterator<Item = &'a Choice>,
) -> Option<String> {
    let mut users = BTreeMap::<_, (&Selector, Vec<&str>)>::new();
    for Choice {
        composite,
        selector,
        ..
    } in choices
    {
        if selector.matches(&new.labels) && !selector.matches(&old.labels) {
            users
                .entry(&selector.match_labels)
                .or_insert((selector, Vec::new()))
                .1
                .push(composite);
        }
    }
    users.into_values().find_map(|(selector, composites)| {
        let matching = competitors.iter().filter(|it| selector.matches(&it.labels));
        let others: Vec<_> = matching.map(|it| it.name.as_str()).collect();
        (!others.is_empty()).then(|| {
            format!(
                "Composition {:?} would not be the only one{selector}: so is {}. That selector is used by {}. \
                 They keep what they have, but a new one would get the first by name",
                new.name,
                enumerate(others),
                Dependents::all(composites.into_iter().map(str::to_owned).collect()).listed(),
            )
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::composition;

    #[test]
    fn a_deleted_composite_needs_its_composition_only_if_its_pipeline_goes_on() {
        for (deleted, policy, expected) in [
            (None, None, false),
            (Some("2025-01-01T00:00:00Z"), None, true),
            (Some("2025-01-01T00:00:00Z"), Some("Foreground"), true),
            (Some("2025-01-01T00:00:00Z"), Some("Pipeline"), false),
        ] {
            let xr = json!({"metadata": {"deletionTimestamp": deleted}, "status": {"crossplane": {"deletionPolicy": policy}}});
            assert_eq!(
                Choice::of(&xr, Scope::Cluster).is_finished,
                expected,
                "{xr}"
            );
        }
    }

    #[test]
    fn only_a_selector_that_gains_a_second_match_is_objected_to() {
        let (aws, gcp) = (json!({"cloud": "aws"}), json!({"cloud": "gcp"}));
        let both = json!({"cloud": "aws", "tier": "gold"});
        let competitor = Offered::of(&composition("other", &aws));
        for (new, old, selected, objects) in [
            (&aws, &Value::Null, &aws, true),
            (&both, &gcp, &aws, true),
            (&both, &aws, &aws, false),
            (&both, &Value::Null, &both, false),
            (&aws, &Value::Null, &gcp, false),
            (&aws, &Value::Null, &json!({}), false),
        ] {
            let crossplane_spec = json!({"compositionSelector": {"matchLabels": selected}});
            for (scope, spec) in [
                (Scope::Cluster, json!({"crossplane": crossplane_spec})),
                (Scope::LegacyCluster, crossplane_spec),
            ] {
                let composite = json!({"kind": "XDb", "metadata": {"name": "a"}, "spec": spec});
                let choice = Choice::of(&composite, scope);
                let [new, old] = [new, old].map(|labels| Offered::of(&composition("new", labels)));
                let found = objection(&new, &old, &[&competitor], [&choice]);
                assert_eq!(found.is_some(), objects, "{new:?} {old:?} {spec}");
                assert!(found.is_none_or(|it| {
                    it.contains("cloud=aws: so is other. That selector is used by XDb a.")
                }));
            }
        }
    }

    #[test]
    fn a_users_own_field_is_not_taken_for_the_choice() {
        let named = |name| json!({"compositionRef": {"name": name}});
        let mut both = named("top");
        both["crossplane"] = named("nested");
        for (scope, spec, expected) in [
            (Scope::LegacyCluster, &both, Some("top")),
            (Scope::Namespaced, &both, Some("nested")),
            (Scope::Cluster, &named("top"), None),
        ] {
            let choice = Choice::of(&json!({"spec": spec}), scope);
            assert_eq!(choice.composition.as_deref(), expected, "{scope:?}");
        }
    }

    #[test]
    fn rivals_are_other_compositions_of_the_type_with_a_label_in_common() {
        let offered = |name, kind, cloud| {
            let mut object = composition(name, &json!({"cloud": cloud}));
            object["spec"]["compositeTypeRef"]["kind"] = json!(kind);
            Offered::of(&object)
        };
        let others = [
            ("b", "XDb", "aws"),
            ("a", "XDb", "aws"),
            ("b", "XNet", "aws"),
            ("b", "XDb", "gcp"),
        ];
        let found = others.map(|(name, kind, cloud)| {
            offered("a", "XDb", "aws").competes_with(&offered(name, kind, cloud))
        });
        assert_eq!(found, [true, false, false, false]);

        let packaged = |name, package: &str| Offered {
            package: Some(package.into()),
            ..offered(name, "XDb", "aws")
        };
        assert_eq!(
            ["p", "q"].map(|it| packaged("a", "p").competes_with(&packaged("b", it))),
            [false, true]
        );
    }
}
