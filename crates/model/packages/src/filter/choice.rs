//! The verdict about each of a provider's kinds.

use std::sync::Arc;

use crossplane_api::pkg::apis::{ApiFilter, FilterReason};
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::needs::Need;
use super::{Api, Lists, Mentions, filter_of};
use crate::kinds::MRD;
use crate::managed::{Policy, STATE, is_active};

const FILTER: &[&str] = &["spec", "filter"];

/// All that bears on the verdicts.
#[derive(Debug, Default)]
pub struct Choice {
    pub provider: String,
    pub lists: Lists,
    /// Whether the provider can start without its CRDs.
    pub starts_safely: bool,
    /// What Configurations have declared.
    pub needs: Vec<Need>,
    /// Whether something may need more than is known, as while a Configuration is between revisions.
    /// Then what was kept for a need stays, and so does every version that is served.
    pub is_unsure: bool,
    /// If the list is what other packages declare and not a user's, their policies, which add to it.
    pub policies: Option<Vec<Policy>>,
    /// What XRs and CompositionRevisions use. It matters only if the lists [name versions](Lists::name_versions).
    pub used: Vec<Arc<Mentions>>,
}

impl Choice {
    /// Writes the verdict into a definition that is to take the place of the `live` one.
    ///
    /// It never makes an active kind inactive. That is for the definition's controller, once the CRD has gone.
    pub fn mark(&self, wanted: &mut Value, live: Option<&Value>) {
        if wanted.kind() != MRD {
            return;
        }
        let (api, live) = (Api::of(wanted), live.unwrap_or(&Value::Null));
        let is_needed = self.needs.iter().any(|it| it.selectors.touch(&api));
        let filter = (self.lists.are_set()).then(|| self.judge(&api, is_needed, live));
        let is_activated = match filter.as_ref().map(|it| it.reason) {
            Some(reason) if reason.is_unwanted() => {
                wanted.put(STATE, live.text(STATE).unwrap_or("Inactive"));
                false
            }
            // Without a filter, a provider that does not start safely has all its kinds.
            None | Some(FilterReason::NotExcluded) => {
                is_needed || !self.starts_safely && filter_of(live).is_some()
            }
            Some(_) => true,
        };
        if is_activated {
            wanted.put(STATE, "Active");
        }
        let says_nothing = |it: &ApiFilter| {
            it.reason == FilterReason::NotExcluded && it.unserved_versions.is_empty()
        };
        match filter.filter(|it| !says_nothing(it)) {
            Some(filter) => wanted.put(FILTER, json!(filter)),
            None => wanted.unset(FILTER),
        }
    }

    fn judge(&self, api: &Api, is_needed: bool, live: &Value) -> ApiFilter {
        let (reason_before, hidden_before) = filter_of(live)
            .map(|it| (it.reason, it.unserved_versions))
            .unzip();
        let hidden_before = hidden_before.unwrap_or_default();
        let is_needed = is_needed || self.is_unsure && reason_before == Some(FilterReason::Needed);
        let is_added = |policies: &Vec<Policy>| {
            reason_before == Some(FilterReason::Activated)
                || policies.iter().any(|it| it.activates(&api.name()))
        };
        let reason = match self.lists.reason(api) {
            FilterReason::NotIncluded if self.policies.as_ref().is_some_and(is_added) => {
                FilterReason::Activated
            }
            reason if reason.is_unwanted() && is_needed && is_active(live) => FilterReason::Needed,
            reason => reason,
        };
        let is_left_out = |version: &String| match reason {
            FilterReason::NotManaged | FilterReason::Activated => false,
            FilterReason::Included | FilterReason::NotExcluded => {
                let was_served = is_active(live) && !hidden_before.contains(version);
                let is_named = self
                    .needs
                    .iter()
                    .any(|it| it.selectors.insist_on(api, version));
                let is_held = was_served && (is_named || self.is_unsure);
                !is_held && !self.lists.allow(api, version)
            }
            // A kind that stays in spite of the lists stays as it was.
            FilterReason::Needed | FilterReason::NotIncluded | FilterReason::Excluded => {
                hidden_before.contains(version)
            }
        };
        let is_spare = |version: &&String| {
            self.starts_safely
                && *version != api.readable_version()
                && is_left_out(version)
                && !self.used.iter().any(|it| it.has(api, version))
        };
        let unserved_versions = api.versions.iter().filter(is_spare).cloned().collect();
        ApiFilter {
            provider: self.provider.clone(),
            reason,
            stub: reason.is_unwanted() && !self.starts_safely,
            unserved_versions,
        }
    }
}
