//! The kinds whose objects a guard looks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossplane_api::apiextensions::xrd::{CompositeResourceScope as Scope, Xrd};
use crossplane_api::condition::{Condition, types};
use crossplane_object::{OWNERS, Unstructured, status};
use crossplane_schema::definition::Api;
use k8s_openapi::Resource as _;
use serde::Deserialize;
use serde_json::Value;

/// As much of a CRD, an MRD or an XRD as it takes to find its objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// The definition's name, which is also that of the CRD that it stands for.
    pub name: String,
    /// The UIDs of the definition's owners.
    owners: Vec<String>,
    /// The name of the XRD that controls the definition.
    pub xrd: Option<String>,
    pub group: String,
    pub kind: String,
    pub plural: String,
    /// A version that is served: the stored one if possible, since that needs no conversion.
    pub version: Option<String>,
    /// Only an XRD tells the legacy cluster scope from the other.
    pub scope: Scope,
    /// A CRD that was never established has no objects.
    pub is_established: bool,
    /// The name of the CRD of an XRD's claims.
    claims: Option<String>,
    /// Whether an XRD leaves its composite resources no choice of Composition.
    pub enforces_composition: bool,
}

impl Definition {
    pub fn of(object: &Value) -> Self {
        let spec = &object["spec"];
        let text = |path| spec.text(path).unwrap_or_default().to_owned();
        let served = spec
            .items(&["versions"])
            .iter()
            .filter(|it| it["served"] == true);
        let version = served.max_by_key(|it| it["storage"] == true || it["referenceable"] == true);
        let owners = object
            .items(OWNERS)
            .iter()
            .filter_map(|it| it.text(&["uid"]));
        let xrd = object.controller().filter(|it| it.kind() == Xrd::KIND);
        Self {
            xrd: xrd.and_then(|it| it.text(&["name"])).map(str::to_owned),
            name: object.name().to_owned(),
            owners: owners.map(str::to_owned).collect(),
            group: text(&["group"]),
            kind: text(&["names", "kind"]),
            plural: text(&["names", "plural"]),
            version: version.and_then(|it| it.text(&["name"])).map(str::to_owned),
            scope: Scope::deserialize(&spec["scope"]).unwrap_or_default(),
            is_established: (status::find(&object["status"], types::ESTABLISHED).as_ref())
                .is_some_and(Condition::is_true),
            claims: Api::Claim.crd_name(object),
            enforces_composition: spec.text(&["enforcedCompositionRef", "name"]).is_some(),
        }
    }

    pub fn is_owned_by(&self, owner: &Value) -> bool {
        self.owners.iter().any(|uid| uid == owner.uid())
    }

    /// The names of the CRDs that this definition stands for.
    pub fn crds(&self) -> impl Iterator<Item = String> + use<> {
        [Some(self.name.clone()), self.claims.clone()]
            .into_iter()
            .flatten()
    }
}

/// The names of the CRDs that a Provider owns, itself or by way of an MRD.
pub fn crds_of_provider(
    provider: &Value,
    offered: &[Arc<Definition>],
    served: &[Arc<Definition>],
) -> BTreeSet<String> {
    let managed: BTreeSet<_> = offered
        .iter()
        .filter(|it| it.is_owned_by(provider))
        .map(|it| &it.name)
        .collect();
    let its_own = served
        .iter()
        .filter(|it| it.is_owned_by(provider) || managed.contains(&it.name));
    its_own.map(|it| it.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_are_read_in_the_stored_version_if_that_is_served() {
        for (served, expected) in [
            ([true, true, true], Some("v1")),
            ([true, false, false], Some("v0")),
            ([false; 3], None),
        ] {
            let version =
                |n: usize| json!({"name": format!("v{n}"), "served": served[n], "storage": n == 1});
            let crd = json!({"spec": {"versions": ([0, 1, 2].map(version))}});
            assert_eq!(Definition::of(&crd).version.as_deref(), expected);
        }
    }
}
