//! The verdict of a provider's lists about one kind, as its definition's `spec.filter` has it.

use crossplane_api::pkg::apis::{ApiFilter, FilterReason};
use serde::Deserialize;
use serde_json::Value;

use super::api::Api;

/// What the lists say about a definition.
pub fn filter_of(mrd: &Value) -> Option<ApiFilter> {
    ApiFilter::deserialize(&mrd["spec"]["filter"]).ok()
}

/// Whether the provider's lists leave a definition out.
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
