//! The objects that others count on. Once they are made, they are their users' to edit.

use crossplane_api::apiextensions::managed::ManagedResourceActivationPolicy;
use crossplane_api::pkg::lock::{LOCK_NAME, Lock};
use crossplane_api::pkg::runtime::DeploymentRuntimeConfig;
use crossplane_api::secrets::StoreConfig;
use crossplane_runtime::Kind;
use serde_json::{Value, json};

use crate::init::{Error, Objects, Settings};

pub(crate) async fn create(objects: &Objects, settings: &Settings) -> Result<(), Error> {
    let lock = Kind::cluster::<Lock>();
    objects
        .create_if_absent(&lock, LOCK_NAME, json!({}))
        .await?;
    let default = async |kind: Kind, spec: Value| {
        objects
            .create_if_absent(&kind, "default", json!({ "spec": spec }))
            .await
    };
    default(Kind::cluster::<DeploymentRuntimeConfig>(), json!({})).await?;
    if !settings.activations.is_empty() {
        let policy = json!({"activate": settings.activations});
        default(Kind::cluster::<ManagedResourceActivationPolicy>(), policy).await?;
    }
    let store = json!({"defaultScope": settings.namespace});
    match default(Kind::cluster::<StoreConfig>(), store).await {
        // Upstream v2's chart gives no rights over this group, and has no use for it.
        Err(Error::Cluster(error)) if error.has_code(403) => {
            tracing::info!(%error, "Going on without a default StoreConfig");
            Ok(())
        }
        outcome => outcome,
    }
}
