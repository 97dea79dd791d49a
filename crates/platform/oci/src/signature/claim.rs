//! What a signer says about an image.

use std::fmt;

/// In a bundle, cosign writes a plain signature as a statement of this type.
const SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    Signature,
    /// An in-toto statement with this predicate type.
    Attestation(String),
}

impl Claim {
    /// Reads a predicate type in a statement, where short names have no meaning.
    pub(crate) fn stated(predicate_type: &str) -> Self {
        match predicate_type {
            SIGNATURE => Self::Signature,
            other => Self::Attestation(other.to_owned()),
        }
    }

    /// Reads a predicate type as a user gives it to `cosign attest --type`.
    pub(crate) fn requested(name: &str) -> Self {
        Self::stated(match name {
            "custom" => "https://cosign.sigstore.dev/attestation/v1",
            "cyclonedx" => "https://cyclonedx.org/bom",
            "link" => "https://in-toto.io/Link/v1",
            "openvex" => "https://openvex.dev/ns",
            "slsaprovenance" | "slsaprovenance02" => "https://slsa.dev/provenance/v0.2",
            "slsaprovenance1" => "https://slsa.dev/provenance/v1",
            "spdx" | "spdxjson" => "https://spdx.dev/Document",
            "vuln" => "https://cosign.sigstore.dev/attestation/vuln/v1",
            uri => uri,
        })
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signature => f.write_str("signature"),
            Self::Attestation(uri) => write!(f, "attestation of type {uri}"),
        }
    }
}
