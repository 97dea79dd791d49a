//! The keys of a managed kind: those that are declared, and those that its resources have.

use std::collections::BTreeMap;

use crossplane_object::Unstructured;
use serde_json::Value;

use super::section::{Entry, Section};
use crate::explain::facts::{Facts, Lookup, reference};
use crate::explain::keys::outlet::Outlet;

pub(super) const MRD: &str = "ManagedResourceDefinition";
/// Each Secret takes a request, and resources of one kind mostly have the same keys.
const SAMPLE: usize = 100;

pub(super) fn mrd<'a>(facts: &'a Facts, name: &str) -> Lookup<'a> {
    facts.get(&reference(
        "apiextensions.crossplane.io/v1alpha1",
        MRD,
        "",
        name,
    ))
}

/// The keys that a ManagedResourceDefinition declares, with their descriptions.
pub(super) fn declarations(mrd: &Value) -> BTreeMap<&str, &str> {
    let details = mrd.items(&["spec", "connectionDetails"]).iter();
    details
        .filter_map(|it| {
            Some((
                it.text(&["name"])?,
                it.text(&["description"]).unwrap_or_default(),
            ))
        })
        .collect()
}

pub(super) fn managed(facts: &Facts, api_version: &str, kind: &str, full_name: &str) -> Section {
    let mrd = mrd(facts, full_name);
    let declared = mrd.found().map(declarations).unwrap_or_default();
    let resources = facts.list(api_version, kind, "", &[]).unwrap_or_default();
    let publishing: Vec<_> = (resources.iter().filter(|it| Outlet::is_named_by(it))).collect();
    let read: Vec<_> = (publishing.iter().take(SAMPLE))
        .map(|it| Outlet::of(facts, it))
        .filter(|it| it.main().found().is_some())
        .collect();

    let mut counts: BTreeMap<_, _> = declared.keys().map(|key| (*key, 0)).collect();
    for key in read.iter().copied().flat_map(Outlet::keys) {
        *counts.entry(key).or_default() += 1;
    }
    let entry = |(name, seen_on): (&str, usize)| Entry::Managed {
        name: name.to_owned(),
        description: declared.get(name).map(|it| (*it).to_owned()),
        seen_on,
    };
    let about_definition = match mrd {
        Lookup::Found(_) if declared.is_empty() => {
            Some("Its ManagedResourceDefinition declares no keys")
        }
        Lookup::Absent => Some("It has no ManagedResourceDefinition to declare keys"),
        _ => None,
    };
    let sample = format!(
        "Resources seen: {}. Of those, naming a Secret: {}. Secrets read: {}",
        resources.len(),
        publishing.len(),
        read.len()
    );
    Section {
        subject: full_name.to_owned(),
        keys: counts.into_iter().map(entry).collect(),
        notes: about_definition
            .map(String::from)
            .into_iter()
            .chain([sample])
            .collect(),
    }
}
