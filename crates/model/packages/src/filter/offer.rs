//! One of a provider's kinds, as its definition shows it.

use std::borrow::Borrow;

use crossplane_api::condition::types;
use crossplane_api::pkg::apis::{ApiCounts, ApiFilter, FilterReason};
use crossplane_object::{Unstructured, status};
use serde::Deserialize;
use serde_json::Value;

use super::Lists;
use super::seal::Phase;
use crate::contents::MRD;
use crate::managed::is_active;

/// What the lists are matched against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Api {
    /// Its group.
    pub group: String,
    /// Its plural.
    pub plural: String,
    /// Its kind.
    pub kind: String,
    /// The versions that its package serves.
    pub versions: Vec<String>,
    /// The one that is stored.
    pub storage: String,
    /// Whether it is a managed resource with a definition. No other can be left out.
    pub is_managed: bool,
}

impl Api {
    /// Reads a ManagedResourceDefinition or a CRD, whole or abridged.
    pub fn of(definition: &Value) -> Self {
        let text = |path| definition.text(path).unwrap_or_default().to_owned();
        let named = |flag: &'static str| {
            let versions = definition.items(&["spec", "versions"]).iter();
            versions
                .filter(move |it| it[flag] == true)
                .filter_map(|it| it.text(&["name"]).map(str::to_owned))
        };
        let categories = definition.items(&["spec", "names", "categories"]);
        Self {
            group: text(&["spec", "group"]),
            plural: text(&["spec", "names", "plural"]),
            kind: text(&["spec", "names", "kind"]),
            versions: named("served").collect(),
            storage: named("storage").next().unwrap_or_default(),
            is_managed: definition.kind() == MRD && categories.iter().any(|it| it == "managed"),
        }
    }

    /// The name of its definition.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The version in which to look for its objects.
    pub fn readable_version(&self) -> &str {
        let stored = self.versions.iter().find(|it| **it == self.storage);
        stored.or(self.versions.first()).unwrap_or(&self.storage)
    }
}

/// Where a kind stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// It is wanted, and has a CRD or is getting one.
    Installed,
    /// It waits for an activation policy.
    Inactive,
    /// It is left out, and has no CRD.
    FilteredOut,
    /// It is left out, and has a CRD that refuses new objects.
    Stub,
    /// It is left out, and stays all the same.
    Kept,
    /// It is left out, and on its way.
    Removing,
}

/// A kind, and where it stands.
#[derive(Clone, Debug)]
pub struct Offer {
    /// The kind.
    pub api: Api,
    /// What the lists say about it.
    pub filter: Option<ApiFilter>,
    /// Where it stands.
    pub state: State,
    /// Whether the cluster is not about to follow a new verdict.
    pub is_settled: bool,
    is_established: bool,
}

impl Offer {
    /// Reads a ManagedResourceDefinition or a CRD, whole or abridged.
    pub fn of(definition: &Value) -> Self {
        let filter = filter_of(definition);
        let is_there = definition.kind() != MRD || is_active(definition);
        let established =
            status::find(&definition["status"], types::ESTABLISHED).unwrap_or_default();
        let is_seen =
            established.observed_generation == definition["metadata"]["generation"].as_i64();
        let phase = Phase::reported(&definition["status"]).filter(|_| is_seen);
        let state = match &filter {
            Some(filter) if filter.reason.is_unwanted() => match (is_there, phase) {
                (true, Some(Phase::InUse | Phase::Failed | Phase::Held))
                | (_, Some(Phase::Foreign)) => State::Kept,
                (true, _) => State::Removing,
                (false, _) if filter.stub => State::Stub,
                (false, _) => State::FilteredOut,
            },
            Some(filter) if filter.reason == FilterReason::Needed => State::Kept,
            _ if is_there => State::Installed,
            _ => State::Inactive,
        };
        let is_followed = is_seen || filter.is_none() || !is_there || definition.is_paused();
        Self {
            api: Api::of(definition),
            is_settled: is_followed
                && (state != State::Removing
                    || phase == Some(Phase::Stuck)
                    || definition.is_paused()),
            is_established: established.is_true(),
            filter,
            state,
        }
    }

    /// The versions in which it can have objects, or soon can.
    pub fn enabled(&self) -> impl Iterator<Item = &str> {
        let is_enabled = |version: &&String| {
            matches!(self.state, State::Installed | State::Kept | State::Removing)
                && !self
                    .filter
                    .iter()
                    .any(|it| it.unserved_versions.contains(version))
        };
        self.api
            .versions
            .iter()
            .filter(is_enabled)
            .map(String::as_str)
    }

    /// Whether objects can be created in a version now.
    pub fn serves(&self, version: &str) -> bool {
        self.is_established
            && self.state != State::Removing
            && self.enabled().any(|it| it == version)
    }

    /// Why it stands there.
    pub fn explanation(&self) -> String {
        let reason = self.filter.as_ref().map(|it| it.reason);
        let cause = match reason {
            _ if !self.api.is_managed && self.state == State::Installed => "not a managed resource",
            None | Some(FilterReason::NotExcluded | FilterReason::NotManaged)
                if self.state == State::Inactive =>
            {
                "left to activation policies"
            }
            None => "no list filters it",
            Some(FilterReason::NotExcluded | FilterReason::NotManaged) => "not in excludedAPIs",
            Some(FilterReason::Included) => "in includedAPIs",
            Some(FilterReason::Activated) => "activated by a Configuration's policy",
            Some(FilterReason::Needed) => "left out, but needed by a Configuration",
            Some(FilterReason::NotIncluded) => "not in includedAPIs",
            Some(FilterReason::Excluded) => "in excludedAPIs",
        };
        let unserved = self
            .filter
            .as_ref()
            .map(|it| it.unserved_versions.join(", "));
        match (self.state, unserved.unwrap_or_default()) {
            (State::Kept, _) if reason != Some(FilterReason::Needed) => {
                format!("{cause}, but has objects or may have")
            }
            (State::Stub, _) => format!("{cause}; the provider lacks safe-start"),
            (State::Installed, unserved) if !unserved.is_empty() => {
                format!("{cause}; not served: {unserved}")
            }
            _ => cause.to_owned(),
        }
    }
}

/// What the lists say about a definition.
pub fn filter_of(mrd: &Value) -> Option<ApiFilter> {
    ApiFilter::deserialize(&mrd["spec"]["filter"]).ok()
}

/// Whether they leave it out.
pub fn is_unwanted(mrd: &Value) -> bool {
    filter_of(mrd).is_some_and(|it| it.reason.is_unwanted())
}

/// What to change so that a kind, or a `version` of it, is served. `None` if no list is in the way.
pub fn remedy(mrd: &Value, version: Option<&str>) -> Option<String> {
    let (
        ApiFilter {
            provider,
            reason,
            unserved_versions,
            ..
        },
        api,
    ) = (filter_of(mrd)?, Api::of(mrd));
    let (name, entry) = (
        api.name(),
        format!("{{group: {}, resources: [{}]}}", api.group, api.plural),
    );
    let version = version.filter(|wanted| unserved_versions.iter().any(|it| it == wanted));
    Some(match (reason, version) {
        (FilterReason::NotIncluded, _) => {
            format!("Provider {provider} leaves out {name}; add {entry} to its spec.includedAPIs")
        }
        (FilterReason::Excluded, _) => {
            format!("Provider {provider} leaves out {name}; take it out of its spec.excludedAPIs")
        }
        (_, version) => format!(
            "Provider {provider} leaves out the version {} of {name}; see apiVersions in its spec.includedAPIs and spec.excludedAPIs",
            version?
        ),
    })
}

/// The summary for a provider's status.
pub fn count(lists: &Lists, offers: &[impl Borrow<Offer>]) -> ApiCounts {
    let mut counts = ApiCounts::default();
    for offer in offers {
        match offer.borrow().state {
            State::Installed => counts.installed += 1,
            State::FilteredOut | State::Stub => counts.filtered_out += 1,
            State::Kept => counts.kept_in_use += 1,
            State::Removing => counts.removing += 1,
            State::Inactive => {}
        }
    }
    let apis: Vec<_> = offers.iter().map(|it| &it.borrow().api).collect();
    counts.unmatched_patterns = lists.unmatched(&apis);
    counts
}
