//! Installing the core CRDs.

use crossplane_migration::{guard, replacement};
use crossplane_object::Unstructured;
use crossplane_runtime::{Key, Kind};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::init::losses::Checked;
use crate::init::{Error, Objects, wait};

pub(crate) fn kind() -> Kind {
    Kind::cluster::<CustomResourceDefinition>()
}

/// Creates or updates every core CRD, waits until all are served, and returns them as they were stored.
pub(crate) async fn install(objects: &Objects, crds: &[Checked]) -> Result<Vec<Value>, Error> {
    try_join_all(crds.iter().map(|crd| install_one(objects, crd))).await
}

async fn install_one(objects: &Objects, crd: &Checked) -> Result<Value, Error> {
    let name = crd.ours.name();
    let decide = |present: &Value| {
        if crd.holds_for(present) {
            Ok(Some(merged(present, &crd.ours)))
        } else {
            Err(Error::Overtaken(name.to_owned()))
        }
    };
    let stored = objects
        .create_or_update(&kind(), &Key::cluster(name), decide)
        .await?;
    if !wait::is_established(&stored) {
        wait::for_crd(&objects.reader, name).await?;
    }
    Ok(stored)
}

fn merged(present: &Value, ours: &Value) -> Value {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut wanted = present.clone();
    json_patch::merge(&mut wanted, ours);

    // The API server refuses to drop a version in which objects may be stored.
    let mut versions = items(&ours["spec"]["versions"]);
    let stored = items(&present["status"]["storedVersions"]);
    for mut version in items(&present["spec"]["versions"]) {
        let name = &version["name"];
        if stored.contains(name) && !versions.iter().any(|it| it["name"] == *name) {
            version["storage"] = false.into();
            versions.push(version);
        }
    }
    wanted["spec"]["versions"] = versions.into();

    // The guard was lifted, or a loss allowed, for one move and not for every later one.
    if wanted["spec"]["versions"] != present["spec"]["versions"] {
        guard::rearm(&mut wanted);
        replacement::withdraw_consent(&mut wanted);
    }
    wanted
}
