//! One of a provider's kinds, as its definition shows it.

use std::borrow::Borrow;

use crossplane_api::condition::types;
use crossplane_api::pkg::apis::{ApiCounts, ApiFilter, FilterReason};
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use super::api::Api;
use super::lists::Lists;
use super::seal::Phase;
use super::verdict::filter_of;
use crate::kinds::MRD;
use crate::managed::is_active;

/// Whether a provider's kind is in the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// The kind is wanted, and has a CRD or is getting one.
    Installed,
    /// The kind waits for an activation policy.
    Inactive,
    /// The kind is left out, and has no CRD.
    FilteredOut,
    /// The kind is left out, and has a CRD that refuses new objects.
    Stub,
    /// The kind is left out, and stays all the same.
    Kept,
    /// The kind is left out, and its CRD is being removed.
    Removing,
}

/// What a provider's package installs for a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// A ManagedResourceDefinition, which gets a CRD when it is activated.
    Definition,
    Crd,
    /// A CRD whose objects the API server converts by calling the provider.
    ConvertedCrd,
}

/// One of a provider's kinds, and whether it is in the cluster.
#[derive(Clone, Debug)]
pub struct Offer {
    pub api: Api,
    /// What the lists say about the kind.
    pub filter: Option<ApiFilter>,
    pub state: State,
    /// Whether the cluster is not about to follow a new verdict.
    pub is_settled: bool,
    pub source: Source,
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
            source: match definition["spec"]["conversion"]["strategy"].as_str() {
                _ if definition.kind() == MRD => Source::Definition,
                Some("Webhook") => Source::ConvertedCrd,
                _ => Source::Crd,
            },
            is_established: established.is_true(),
            filter,
            state,
        }
    }

    /// The versions in which the kind can have objects, or soon can.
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

    /// Why the kind is in its state.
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
