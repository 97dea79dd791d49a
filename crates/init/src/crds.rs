//! Installing the core CRDs.
//!
//! No stored object is migrated: these CRDs serve every version that either upstream release does.

use std::time::Duration;

use crossplane_cluster::{Key, Kind};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use tokio::time::{Instant, sleep};

use crate::{Error, Objects};

/// An API server with peers waits 5 s before it establishes a CRD.
const ESTABLISH_TIMEOUT: Duration = Duration::from_mins(1);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Creates or updates every core CRD, and waits until all are served.
pub(crate) async fn install(objects: &Objects) -> Result<(), Error> {
    let crds = crossplane_api::crds::all();
    try_join_all(crds.iter().map(|crd| install_one(objects, crd)))
        .await
        .map(drop)
}

async fn install_one(objects: &Objects, crd: &CustomResourceDefinition) -> Result<(), Error> {
    let (kind, key) = (
        Kind::cluster::<CustomResourceDefinition>(),
        Key::cluster(&crd.name_any()),
    );
    let mut stored = Some(
        objects
            .settle(&kind, &key, |_| Ok(Some(crd.clone())))
            .await?,
    );
    let deadline = Instant::now() + ESTABLISH_TIMEOUT;
    while !stored.as_ref().is_some_and(is_established) {
        if Instant::now() >= deadline {
            return Err(Error::NotEstablished(crd.name_any(), ESTABLISH_TIMEOUT));
        }
        sleep(POLL_INTERVAL).await;
        stored = objects.reader.get(&kind, &key).await?;
    }
    Ok(())
}

fn is_established(crd: &CustomResourceDefinition) -> bool {
    let mut conditions = crd
        .status
        .iter()
        .flat_map(|status| &status.conditions)
        .flatten();
    conditions.any(|condition| condition.type_ == "Established" && condition.status == "True")
}
