//! Installing the core CRDs.

use crossplane_gocompat::json::normalize_numbers;
use crossplane_migration::guard;
use crossplane_runtime::{Key, Kind};
use futures::future::try_join_all;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use serde_json::Value;

use crate::init::{Error, Objects, wait};

pub(crate) fn kind() -> Kind {
    Kind::cluster::<CustomResourceDefinition>()
}

/// Creates or updates every core CRD, waits until all are served, and returns them as they were stored.
pub(crate) async fn install(objects: &Objects) -> Result<Vec<Value>, Error> {
    let crds = crossplane_api::crds::all();
    try_join_all(crds.iter().map(|crd| install_one(objects, crd))).await
}

async fn install_one(objects: &Objects, crd: &CustomResourceDefinition) -> Result<Value, Error> {
    let (name, mut ours) = (crd.name_any(), serde_json::to_value(crd)?);
    // A bound of 100.0 is stored as 100, and would look like a change to every init.
    normalize_numbers(&mut ours);
    let decide = |present: &Value| Ok(Some(merged(present, &ours)));
    let stored = objects
        .create_or_update(&kind(), &Key::cluster(&name), decide)
        .await?;
    if !wait::is_established(&stored) {
        wait::for_crd(&objects.reader, &name).await?;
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

    // The guard was lifted for one move, and not for every later one.
    if wanted["spec"]["versions"] != present["spec"]["versions"] {
        guard::rearm(&mut wanted);
    }
    wanted
}
