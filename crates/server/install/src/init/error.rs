//! The errors of init, and of the reconcilers that repeat its steps.

use std::time::Duration;

use crossplane_migration::replacement::Losses;
use crossplane_runtime::{Key, Kind};

/// Why a cluster could not be prepared. What was done until then stays, and does no harm.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Cluster(#[from] crossplane_runtime::Error),
    /// The authority's Secret holds something else than an authority.
    #[error(
        "cannot use the certificate authority in Secret {0}; repair it, or empty it to get a new one"
    )]
    Authority(Key, #[source] crossplane_pki::Error),
    /// The authority that somebody else keeps cannot sign.
    #[error("Secret {0} needs a certificate authority in tls.crt, and its key in tls.key")]
    SuppliedAuthority(Key, #[source] crossplane_pki::Error),
    #[error("cannot issue a certificate for Secret {0}")]
    Certificate(Key, #[source] crossplane_pki::Error),
    /// An object does not have the shape of its kind.
    #[error("cannot convert an object to or from JSON")]
    Json(#[from] serde_json::Error),
    /// An object that somebody else makes is not there.
    #[error("{0} {1} does not exist")]
    Missing(Kind, Key),
    /// The API server would not accept the certificate that somebody else keeps.
    #[error("Secret {0} needs a certificate for the name {1} in tls.crt")]
    Uncovered(Key, String),
    /// A package is named by something that is no reference.
    #[error(transparent)]
    Reference(#[from] crossplane_packages::reference::Malformed),
    /// Objects use what the cluster's CRDs have and ours lack.
    #[error("no CRD was replaced, since this release lacks what objects in the cluster use. {0}")]
    WouldLose(Losses),
    /// Another core's init runs at the same time.
    #[error("the CRD {0} has just gained something that this release lacks, and was not replaced")]
    Overtaken(String),
    /// A wait has timed out.
    #[error("waited {1:?} in vain for {0}")]
    Waited(String, Duration),
}
