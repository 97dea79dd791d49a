//! The APIs that packages declare on their provider dependencies.

use std::borrow::Borrow;

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::annotations::DECLARED_APIS;
use crossplane_api::pkg::apis::ApiSelector;
use crossplane_api::pkg::lock::{Dependency, LockedPackage, PackageType};
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Lists, Offer, Selectors};
use crate::dependencies::is_entry_of;
use crate::reference::Source;

const INCLUDED: &[&str] = &["spec", "includedAPIs"];

/// What one package needs of a provider.
#[derive(Debug)]
pub struct Need {
    /// The package's source.
    pub by: String,
    /// The APIs that the package declares.
    pub selectors: Selectors,
}

impl Need {
    /// What the package with the source `by` declares on a dependency, if anything.
    pub fn of(by: &str, dependency: &Dependency) -> Option<Self> {
        // A package with a malformed list is refused before it gets this far.
        let selectors = Selectors::read("includedAPIs", dependency.included_apis.as_ref()?).ok()?;
        Some(Self {
            by: by.to_owned(),
            selectors,
        })
    }

    /// All that is declared on the provider with this source.
    pub fn all_on(source: &Source, entries: &[LockedPackage]) -> Vec<Self> {
        (dependents(source, entries).filter_map(|(by, dependency)| Self::of(by, dependency)))
            .collect()
    }

    /// What the provider's lists shut out of it, in a sentence for both packages.
    pub fn conflict(
        &self,
        provider: &str,
        lists: &Lists,
        offers: &[impl Borrow<Offer>],
    ) -> Option<String> {
        let names = self.lacking(offers, |offer, version| lists.allow(&offer.api, version))?;
        Some(format!(
            "{} needs {names}, which Provider {provider} leaves out by its spec.includedAPIs or spec.excludedAPIs",
            self.by
        ))
    }

    /// What the provider does not serve of it, in a sentence for the package that waits.
    pub fn shortfall(&self, provider: &str, offers: &[impl Borrow<Offer>]) -> Option<String> {
        let apis: Vec<_> = offers.iter().map(|it| &it.borrow().api).collect();
        let unmatched = self.selectors.unmatched(&apis);
        if !unmatched.is_empty() {
            return Some(format!(
                "Provider {provider} has no API for {}",
                unmatched.join(", ")
            ));
        }
        let names = self.lacking(offers, Offer::serves)?;
        Some(format!("Provider {provider} does not serve {names}"))
    }

    fn lacking(
        &self,
        offers: &[impl Borrow<Offer>],
        has: impl Fn(&Offer, &str) -> bool,
    ) -> Option<String> {
        let offers = offers.iter().map(Borrow::borrow);
        let lacking = offers.filter(|it| {
            !self
                .selectors
                .are_content(&it.api, |version| has(it, version))
        });
        let names: Vec<_> = lacking.map(|it| it.api.name()).collect();
        (!names.is_empty()).then(|| enumerate(names.iter().map(String::as_str).collect()))
    }
}

/// The condition that both packages have while there are conflicts.
pub fn warning(conflicts: &[String]) -> Option<Condition> {
    let condition = Condition::new(types::APIS_ALLOWED, false, "NeededAPIFilteredOut");
    (!conflicts.is_empty()).then(|| condition.with_message(conflicts.join("; ")))
}

/// Whether a Configuration that has had a revision is out of the Lock, as it is during an upgrade.
pub fn are_unknown(configuration: &Value, entries: &[LockedPackage]) -> bool {
    let is_missing = |revision| {
        !entries
            .iter()
            .any(|it| is_entry_of(it, PackageType::Configuration, revision))
    };
    configuration["spec"]["skipDependencyResolution"] != true
        && configuration
            .text(&["status", "currentRevision"])
            .is_some_and(is_missing)
}

/// Whether the `includedAPIs` of a provider or its revision are as they were written for its dependents.
pub fn is_declared(provider: &Value) -> bool {
    provider
        .annotation(DECLARED_APIS)
        .is_some_and(|it| it == digest(provider.at(INCLUDED)))
}

/// Gives a provider that is about to be installed for its dependents what they declare, if any does.
pub fn declare(provider: &mut Value, source: &Source, entries: &[LockedPackage]) {
    if dependents(source, entries).any(|(_, it)| it.included_apis.is_some()) {
        add(provider, source, entries);
    }
}

/// Adds what has been declared since, unless a user has edited the list. Nothing is ever taken out.
pub fn widen(provider: &mut Value, source: &Source, entries: &[LockedPackage]) {
    if is_declared(provider) {
        add(provider, source, entries);
    }
}

fn add(provider: &mut Value, source: &Source, entries: &[LockedPackage]) {
    let everything = [ApiSelector {
        group: Some("*".to_owned()),
        ..ApiSelector::default()
    }];
    for (_, dependency) in dependents(source, entries) {
        for selector in dependency.included_apis.as_deref().unwrap_or(&everything) {
            if !provider.items(INCLUDED).contains(&json!(selector)) {
                provider.append(INCLUDED, &[json!(selector)]);
            }
        }
    }
    let mark = digest(provider.at(INCLUDED));
    provider.put(&["metadata", "annotations", DECLARED_APIS], mark);
}

fn digest(list: &Value) -> String {
    hex::encode(&Sha256::digest(list.to_string())[..8])
}

fn dependents<'a>(
    source: &Source,
    entries: &'a [LockedPackage],
) -> impl Iterator<Item = (&'a str, &'a Dependency)> {
    let all = entries
        .iter()
        .flat_map(|by| by.dependencies.iter().map(|it| (&*by.source, it)));
    all.filter(move |(_, it)| source.has(&it.package))
}
