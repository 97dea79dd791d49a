//! What a registry holds about an image, and where.

use std::collections::BTreeMap;

use crate::signature::claim::Claim;

/// Where cosign puts things.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Layers under the tag `sha256-<hex>.sig`.
    SignatureTag,
    /// Layers under the tag `sha256-<hex>.att`.
    AttestationTag,
    /// Sigstore bundles that refer to the image.
    Referrers,
}

impl Place {
    pub(crate) const ALL: [Self; 3] = [Self::SignatureTag, Self::AttestationTag, Self::Referrers];

    pub(crate) fn can_hold(self, claim: &Claim) -> bool {
        match self {
            Self::SignatureTag => *claim == Claim::Signature,
            Self::AttestationTag => *claim != Claim::Signature,
            Self::Referrers => true,
        }
    }
}

/// One layer, as it was fetched.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub(crate) place: Place,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) content: Vec<u8>,
}
