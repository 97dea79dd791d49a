//! The references in an XR's spec, for a reader that does not know the XR's scope.

use crossplane_object::Reference;
use serde::Deserialize;

/// Deserializes from the `spec` of an XR of any scope.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Spec")]
pub struct SpecRefs {
    /// `spec.claimRef`, which is Crossplane's only in a cluster-scoped XR.
    pub claim: Option<Reference>,
    /// `spec.crossplane.resourceRefs`, or else `spec.resourceRefs`.
    pub resources: Vec<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    claim_ref: Option<Lenient<Reference>>,
    resource_refs: Option<Lenient<Vec<Reference>>>,
    crossplane: Option<Lenient<Box<Spec>>>,
}

/// A field that is Crossplane's in one scope may be the user's, with any type, in another.
#[derive(Deserialize)]
#[serde(untagged)]
enum Lenient<T> {
    Ours(T),
    Theirs(serde::de::IgnoredAny),
}

impl<T> Lenient<T> {
    fn ours(self) -> Option<T> {
        match self {
            Self::Ours(value) => Some(value),
            Self::Theirs(_) => None,
        }
    }
}

impl From<Spec> for SpecRefs {
    fn from(spec: Spec) -> Self {
        let nested = spec.crossplane.and_then(Lenient::ours);
        let resources = nested
            .and_then(|it| it.resource_refs)
            .or(spec.resource_refs);
        Self {
            claim: spec.claim_ref.and_then(Lenient::ours),
            resources: resources.and_then(Lenient::ours).unwrap_or_default(),
        }
    }
}
