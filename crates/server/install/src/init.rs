//! Prepares a cluster for the replicas: certificates, CRDs, webhooks, default objects and packages.
//!
//! Init runs before every replica, without a lock, and while a leader may be at work. So each step
//! changes only what is wrong, by a write that fails if another came first, and then reads again.
//! From then on the leader's [`InstallationReconciler`] repeats the steps for certificates and webhooks.

mod certificates;
mod crds;
mod defaults;
mod error;
pub mod losses;
mod objects;
mod packages;
mod reconciler;
mod registration;
mod rollback;
mod secrets;
mod settings;
mod stored_versions;
#[cfg(test)]
mod tests;
mod trust;
pub mod wait;
mod webhooks;

use crossplane_runtime::Kind;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::json;

pub use self::error::Error;
use self::losses::Reach;
use self::objects::Objects;
pub use self::reconciler::InstallationReconciler;
use self::registration::HeldNamespaces;
pub use self::rollback::RollbackGuard;
pub use self::settings::{SecretNames, Settings};
use self::trust::Phase;
pub use self::webhooks::Webhooks;

/// Gives the cluster whatever it lacks. Any number of processes may do so at once.
pub async fn run(client: kube::Client, settings: &Settings) -> Result<(), Error> {
    let objects = Objects::new(client);
    // This comes first, so that a takeover which stops here has changed nothing.
    let checked = losses::survey(&objects.reader, Reach::AllKinds)
        .await?
        .checked()?;
    match certificates::fill(&objects, settings, Phase::Init).await {
        // A pod has no rights over namespaces, and needs none: its own exists.
        Err(Error::Cluster(error)) if error.has_code(404) => {
            let kind = Kind::cluster::<Namespace>();
            objects
                .create_if_absent(&kind, &settings.namespace, json!({}))
                .await?;
            certificates::fill(&objects, settings, Phase::Init).await?;
        }
        outcome => outcome?,
    }
    let installed = crds::install(&objects, &checked).await?;
    rollback::arm(&objects, &settings.namespace).await;
    registration::register(&objects, settings, Phase::Init, &HeldNamespaces::default()).await?;
    stored_versions::migrate(&objects, &installed).await;
    defaults::create(&objects, settings).await?;
    for (package_type, reference) in &settings.packages {
        packages::install(&objects, *package_type, reference).await?;
    }
    Ok(())
}
