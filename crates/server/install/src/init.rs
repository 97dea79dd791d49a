//! Prepares a cluster for the replicas: certificates, CRDs, webhooks, default objects and packages.
//!
//! It runs before every replica, without a lock, and while a leader may be at work. So each step
//! changes only what is wrong, by a write that fails if another came first, and then looks again.
//! From then on the leader's [`InstallationReconciler`] repeats the steps for certificates and webhooks.

mod certificates;
mod crds;
mod defaults;
mod objects;
mod packages;
mod reconciler;
mod registration;
mod rollback;
mod secrets;
mod stored_versions;
#[cfg(test)]
mod tests;
mod trust;
pub mod wait;
mod webhooks;

use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_runtime::{Key, Kind};
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

use self::objects::Objects;
pub use self::reconciler::InstallationReconciler;
pub use self::rollback::RollbackGuard;
use self::trust::Turn;
pub use self::webhooks::Webhooks;

/// How Crossplane is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The namespace of the Secrets. It is created if it is missing.
    pub namespace: String,
    /// The service account that the client certificate names.
    pub service_account: String,
    /// The names of the Secrets.
    pub secrets: SecretNames,
    /// How the API server reaches the webhooks.
    pub webhooks: Webhooks,
    /// Further names for the webhooks' certificate, at which files on the API servers register them.
    pub more_hosts: Vec<String>,
    /// The Secret of an authority that somebody else keeps, and that signs the webhooks' certificate
    /// in the place of ours.
    pub webhook_authority: Option<String>,
    /// Whether this is said by the installation's own pods, and not from outside the cluster.
    pub in_cluster: bool,
    /// Whether somebody else keeps the Secret of the webhooks' certificate, which is then only read.
    pub external_certificate: bool,
    /// The ClusterRole that owns the webhook configurations, so that they go with an uninstall.
    pub owner: Option<String>,
    /// The same for those that upstream does not serve. Only our chart has this one.
    pub own_owner: Option<String>,
    /// What a new default activation policy activates. Without any, none is made.
    pub activations: Vec<String>,
    /// The packages to install, or to set to these references.
    pub packages: Vec<(PackageType, String)>,
}

/// The names of the TLS Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretNames {
    /// The certificate authority.
    pub authority: String,
    /// The webhooks' certificate.
    pub server: String,
    /// The certificate that is shown to functions.
    pub client: String,
    /// The certificate for the plugins of secret stores, if one is wanted.
    pub plugins: Option<String>,
}

/// Why a cluster could not be prepared. What was done until then stays, and does no harm.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed.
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
    /// A certificate could not be made.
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
    /// Something did not come about.
    #[error("waited {1:?} in vain for {0}")]
    Waited(String, Duration),
}

/// Gives the cluster whatever it lacks. Any number of processes may do so at once.
pub async fn run(client: kube::Client, settings: &Settings) -> Result<(), Error> {
    let objects = Objects::new(client);
    match certificates::fill(&objects, settings, Turn::Init).await {
        // A pod has no rights over namespaces, and needs none: its own exists.
        Err(Error::Cluster(error)) if error.has_code(404) => {
            let kind = Kind::cluster::<Namespace>();
            objects
                .create_if_absent(&kind, &settings.namespace, json!({}))
                .await?;
            certificates::fill(&objects, settings, Turn::Init).await?;
        }
        outcome => outcome?,
    }
    let installed = crds::install(&objects).await?;
    rollback::arm(&objects, &settings.namespace).await;
    registration::register(&objects, settings, Turn::Init, None).await?;
    stored_versions::migrate(&objects, &installed).await;
    defaults::create(&objects, settings).await?;
    for (package_type, reference) in &settings.packages {
        packages::install(&objects, *package_type, reference).await?;
    }
    Ok(())
}
