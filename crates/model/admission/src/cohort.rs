//! Which objects a rule reaches first.
//!
//! The answer follows from the rule and the object alone, so every replica, API server and retry has the same.

use std::collections::BTreeMap;

use crossplane_api::names::labels;
use crossplane_object::{LABELS, OWNERS, Unstructured, group_of};
use crossplane_rollout::cohort::{Tier, Tiers, lot};
use serde::Deserialize;
use serde_json::Value;

use crate::{Rule, rule};

/// As much of an object as decides its place in a rollout.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The object's kind and name, for messages.
    pub object: String,
    root: String,
    labels: BTreeMap<String, String>,
}

impl Member {
    pub fn of(object: &Value) -> Self {
        Self {
            object: title(object),
            root: root(object),
            labels: BTreeMap::deserialize(object.at(LABELS)).unwrap_or_default(),
        }
    }

    /// Gives a CRD the place of the XRD or MRD that it was made from, whose labels and package it lacks.
    #[must_use]
    pub fn in_the_place_of(self, origin: &Self) -> Self {
        Self {
            object: self.object,
            ..origin.clone()
        }
    }
}

fn title(object: &Value) -> String {
    format!("{}/{}", object.kind(), object.name())
}

/// What belongs together moves together. Names are used, since a UID does not outlive a restore and
/// a revision does not outlive an upgrade.
fn root(object: &Value) -> String {
    if let Some(composite) = object.label(labels::COMPOSITE) {
        return format!("composite/{composite}");
    }
    package_of(object)
        .or_else(|| object.controller().map(owner))
        .unwrap_or_else(|| title(object))
}

fn owner(reference: &Value) -> String {
    format!(
        "{}/{}",
        reference.kind(),
        reference.text(&["name"]).unwrap_or_default()
    )
}

/// The kind and name of the package that installed an object.
pub(crate) fn package_of(object: &Value) -> Option<String> {
    let packages = object.items(OWNERS).iter().filter(|it| {
        group_of(it.api_version()) == "pkg.crossplane.io" && !it.kind().ends_with("Revision")
    });
    packages.map(owner).min()
}

/// The order in which one rule reaches objects.
#[derive(Clone, Debug)]
pub(crate) struct Order {
    pub rule: Rule,
    pub tiers: Tiers,
}

impl Order {
    /// The lowest percentage at which `member` is in the cohort.
    pub fn joins_at(&self, member: &Member) -> i32 {
        match self.tiers.of(&member.labels) {
            Tier::First => 0,
            Tier::Last => 100,
            Tier::Other => {
                // The whole lot as a big-endian number, modulo 100.
                let lot = lot(rule::name(self.rule), &member.root).into_iter();
                1 + lot.fold(0, |rest, byte| (rest * 256 + i32::from(byte)) % 100)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::composition;

    fn joins_at(rule: Rule, name: &str) -> i32 {
        let tiers = Tiers::default();
        Order { rule, tiers }.joins_at(&Member::of(&composition(name, &Value::Null)))
    }

    /// An upgrade that changed these would move objects in and out of every cohort.
    #[test]
    fn the_hash_is_fixed() {
        let places = |rule| ["a", "b", "c"].map(|name| joins_at(rule, name));
        assert_eq!(places(Rule::CompositionStructure), [90, 59, 65]);
        assert_eq!(places(Rule::CompositionDeletion), [69, 34, 89]);
    }

    #[test]
    fn a_percentage_is_about_that_share_of_objects() {
        let places: Vec<_> = (0..5000)
            .map(|n| joins_at(Rule::CompositionSchemas, &format!("composition-{n}")))
            .collect();
        for (percentage, expected) in [
            (0, 0..1),
            (10, 430..570),
            (50, 2380..2620),
            (100, 5000..5001),
        ] {
            let count = places.iter().filter(|at| **at <= percentage).count();
            assert!(expected.contains(&count), "{count} at {percentage}");
        }
    }

    #[test]
    fn the_root_is_the_composite_then_the_package_then_the_controller() {
        let pkg = "pkg.crossplane.io/v1";
        let revision = json!({"apiVersion": pkg, "kind": "ConfigurationRevision", "name": "p-1", "controller": true});
        let package = json!({"apiVersion": pkg, "kind": "Configuration", "name": "p"});
        let foreign = json!({"apiVersion": "example.org/v1", "kind": "Configuration", "name": "a"});
        for (labels, owners, expected) in [
            (json!({}), json!([foreign]), "Composition/own"),
            (json!({}), json!([revision]), "ConfigurationRevision/p-1"),
            (
                json!({}),
                json!([revision, foreign, package]),
                "Configuration/p",
            ),
            (
                json!({"crossplane.io/composite": "top"}),
                json!([package]),
                "composite/top",
            ),
        ] {
            let mut object = composition("own", &labels);
            object["metadata"]["ownerReferences"] = owners;
            assert_eq!(root(&object), expected);
        }
    }
}
