//! How a CRD is made to call us for conversions.
//!
//! The CRD carries the mappings, and its webhook's path ends in a digest of them and of its schemas.
//! Each call so says which mappings fit the schemas that the caller prunes by.

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec, CompositeResourceScope, VersionMapping,
};
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::marks::digest;

/// The annotation of a CRD that holds its XRD's mappings.
pub const MAPPINGS: &str = "crossplane.io/version-mappings";
/// What the path of every conversion starts with. The CRD's name and a digest follow.
pub const PATH: &str = "/convert";
/// The ValidatingWebhookConfiguration that says how the API server reaches us.
pub const CONFIGURATION: &str = "crossplane";

const XRD_WEBHOOK: &str = "compositeresourcedefinitions.apiextensions.crossplane.io";
const CLIENT_CONFIG: &[&str] = &["spec", "conversion", "webhook", "clientConfig"];
/// A client configuration has one of these.
const ADDRESSES: [&[&str]; 2] = [&["url"], &["service", "path"]];

/// How the API server reaches the replicas, and what it trusts.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(Value);

impl Endpoint {
    /// The endpoint at which XRDs are reviewed, so that conversions follow a new authority or address
    /// too.
    pub fn of(configuration: &Value) -> Option<Self> {
        let mut webhooks = configuration.items(&["webhooks"]).iter();
        let client = &webhooks.find(|it| it["name"] == XRD_WEBHOOK)?["clientConfig"];
        client.is_object().then(|| Self(client.clone()))
    }

    /// A CRD that we convert for, calling this endpoint. `None` if it is another CRD, or does so already.
    pub fn take_over(&self, crd: &Value) -> Option<Value> {
        let wanted = self.client_config(path(crd)?);
        (*crd.at(CLIENT_CONFIG) != wanted).then(|| {
            let mut crd = crd.clone();
            crd.put(CLIENT_CONFIG, wanted);
            crd
        })
    }

    /// Makes a new rendering of a CRD call this endpoint, to be converted by `mappings`.
    pub(crate) fn serve(&self, crd: &mut Value, mappings: &[VersionMapping]) {
        let text = json!(mappings).to_string();
        let versions = crd.items(&["spec", "versions"]).iter();
        let schemas: Value = versions
            .map(|it| json!([it["name"], it["schema"]]))
            .collect();
        let path = format!(
            "{PATH}/{}/{}",
            crd.name(),
            digest(&format!("{text}{schemas}"))
        );
        let webhook =
            json!({"clientConfig": self.client_config(&path), "conversionReviewVersions": ["v1"]});
        crd.put(
            &["spec", "conversion"],
            json!({"strategy": "Webhook", "webhook": webhook}),
        );
        crd.put(&["metadata", "annotations", MAPPINGS], text);
    }

    fn client_config(&self, path: &str) -> Value {
        let mut config = self.0.clone();
        for address in ADDRESSES {
            if let Some((base, _)) = self.0.text(address).and_then(|it| it.rsplit_once('/')) {
                config.put(address, format!("{base}{path}"));
            }
        }
        config
    }
}

/// The path at which a CRD calls us, if it does.
pub fn path(crd: &Value) -> Option<&str> {
    crd.annotation(MAPPINGS).and(called_path(crd))
}

/// Whether fields move between the versions of an XRD that has this CRD. The CRD keeps mappings that
/// the XRD has lost for as long as their removal is held up.
pub fn is_mapped(definition: &CompositeResourceDefinitionSpec, crd: Option<&Value>) -> bool {
    !definition.version_mappings.is_empty() || crd.and_then(path).is_some()
}

/// Whether a revision for another version stops the XRs of an XRD that has this CRD. If not, they
/// are composed with it, but delete nothing.
///
/// Upstream lets all but legacy XRs get away with it. With mappings, they would be composed from
/// fields that have moved.
pub fn insists_on_type(definition: &CompositeResourceDefinitionSpec, crd: Option<&Value>) -> bool {
    definition.scope == CompositeResourceScope::LegacyCluster || is_mapped(definition, crd)
}

/// As [`path`], even if someone has taken the mappings off the CRD.
fn called_path(crd: &Value) -> Option<&str> {
    let config = crd.at(CLIENT_CONFIG);
    let address = ADDRESSES.into_iter().find_map(|it| config.text(it))?;
    address.get(address.rfind(&format!("{PATH}/{}/", crd.name()))?..)
}

/// The name of the CRD that calls at a path.
pub fn name_in(path: &str) -> Option<&str> {
    let (name, _digest) = path
        .strip_prefix(PATH)?
        .strip_prefix('/')?
        .split_once('/')?;
    Some(name)
}

/// Why a CRD cannot lose its mappings, or take them up, without harm to its objects.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stranded {
    /// Without mappings, the objects that are stored in another version would be pruned.
    #[error(
        "spec.versionMappings cannot be removed while objects may be stored as {version}: write each of them again, then take {version} out of status.storedVersions of CRD {crd}"
    )]
    Stored { crd: String, version: String },
    /// Without mappings, a write in this version would wipe the fields that it lacks.
    #[error(
        "spec.versionMappings cannot be removed while {0} is served, since a write in it would lose fields: set served: false on it"
    )]
    Served(String),
    /// Nothing shows that the mappings read another version as the user's webhook does.
    #[error(
        "spec.versionMappings cannot replace a conversion webhook while objects may be stored as {version}: write each of them again, then take {version} out of status.storedVersions of CRD {crd}"
    )]
    Unproven { crd: String, version: String },
}

/// Fails if `desired` would read or write another version than the stored one with no conversion at all.
pub fn check_withdrawal(live: &Value, desired: &Value) -> Result<(), Stranded> {
    if path(live).is_none() || has_webhook(desired) {
        return Ok(());
    }
    if let Some(version) = stored_besides(live, storage_version(desired)) {
        let crd = live.name().to_owned();
        return Err(Stranded::Stored { crd, version });
    }
    let mut versions = desired.items(&["spec", "versions"]).iter();
    let other = versions.find(|it| it["served"] == true && it["storage"] != true);
    match other.and_then(|it| it.text(&["name"])) {
        Some(version) => Err(Stranded::Served(version.to_owned())),
        None => Ok(()),
    }
}

/// Fails if mappings would take over from a user's webhook that stored objects may still depend on.
pub fn check_adoption(live: &Value) -> Result<(), Stranded> {
    match stored_besides(live, storage_version(live)) {
        Some(version) if has_webhook(live) && called_path(live).is_none() => {
            let crd = live.name().to_owned();
            Err(Stranded::Unproven { crd, version })
        }
        _ => Ok(()),
    }
}

pub(crate) fn has_webhook(crd: &Value) -> bool {
    crd["spec"]["conversion"]["strategy"] == "Webhook"
}

fn stored_besides(crd: &Value, version: Option<&str>) -> Option<String> {
    let stored = crd.items(&["status", "storedVersions"]).iter();
    let other = (stored.filter_map(Value::as_str)).find(|&it| Some(it) != version);
    other.map(str::to_owned)
}

pub(crate) fn storage_version(crd: &Value) -> Option<&str> {
    let mut versions = crd.items(&["spec", "versions"]).iter();
    versions.find(|it| it["storage"] == true)?.text(&["name"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_type_stops_legacy_composites_and_those_with_mappings() {
        let webhook = json!({"clientConfig": {"url": "https://core/convert/xs.g/0"}});
        let foreign =
            json!({"metadata": {"name": "xs.g"}, "spec": {"conversion": {"webhook": webhook}}});
        let mut held_up = foreign.clone();
        held_up["metadata"]["annotations"] = json!({MAPPINGS: "[]"});
        for (scope, mappings, crd, expected) in [
            (CompositeResourceScope::LegacyCluster, 0, None, true),
            (CompositeResourceScope::Cluster, 0, None, false),
            (CompositeResourceScope::Namespaced, 0, Some(&foreign), false),
            (CompositeResourceScope::Namespaced, 1, None, true),
            (CompositeResourceScope::Namespaced, 0, Some(&held_up), true),
        ] {
            let definition = CompositeResourceDefinitionSpec {
                scope,
                version_mappings: vec![VersionMapping::default(); mappings],
                ..CompositeResourceDefinitionSpec::default()
            };
            assert_eq!(
                insists_on_type(&definition, crd),
                expected,
                "{scope:?} {mappings} {crd:?}"
            );
        }
    }
}
