//! Waiting for what another process makes.

use std::path::Path;
use std::time::Duration;

use crossplane_runtime::{Key, Kind, Reader};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::init::secrets::{AUTHORITY, CERTIFICATE};
use crate::init::{Error, registration};

/// Another pod may have an image to pull, or a node to wait for.
const TIMEOUT: Duration = Duration::from_mins(5);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// Waits until the API server serves a CRD.
pub async fn for_crd(reader: &Reader, name: &str) -> Result<(), Error> {
    let kind = Kind::cluster::<CustomResourceDefinition>();
    until(
        reader,
        &kind,
        &Key::cluster(name),
        "established",
        is_established,
    )
    .await
}

/// Waits until a Deployment has a pod that is available.
pub async fn for_deployment(reader: &Reader, key: &Key) -> Result<(), Error> {
    let is_available = |it: &Value| it["status"]["availableReplicas"].as_u64() > Some(0);
    until(
        reader,
        &Kind::namespaced::<Deployment>(),
        key,
        "available",
        is_available,
    )
    .await
}

/// Waits until the webhooks are registered, and trusted with the certificate in `folder` if it has one.
pub async fn for_trust(reader: &Reader, folder: &Path) -> Result<(), Error> {
    let trusts = |stored: &Value| {
        let read = |key| std::fs::read_to_string(folder.join(key)).unwrap_or_default();
        let wanted = registration::to_trust(&read(AUTHORITY), &read(CERTIFICATE));
        registration::bundle_of(stored).includes(&wanted)
    };
    let key = Key::cluster(crossplane_admission::configuration::USAGE_NAME);
    until(
        reader,
        &registration::kind(),
        &key,
        "trusting this pod's certificate",
        trusts,
    )
    .await
}

pub(crate) fn is_established(crd: &Value) -> bool {
    let mut conditions = crd["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Established" && condition["status"] == "True")
}

async fn until(
    reader: &Reader,
    kind: &Kind,
    key: &Key,
    state: &str,
    holds: impl Fn(&Value) -> bool,
) -> Result<(), Error> {
    let deadline = Instant::now() + TIMEOUT;
    while !reader.get(kind, key).await?.as_ref().is_some_and(&holds) {
        if Instant::now() >= deadline {
            return Err(Error::Waited(
                format!("{kind} {key} to be {state}"),
                TIMEOUT,
            ));
        }
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}
