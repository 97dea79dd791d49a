//! Writing down what upstream has made of the estate, and bringing that into another cluster.

use std::fmt::Write;
use std::fs;

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Ref, merged};
use crossplane_pki::Profile;
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use super::estate;
use super::estate::{FOLDER, is_tls_secret};
use crate::support::authority;

/// Stands for the address of the packages' registry.
pub const REGISTRY: &str = "registry.example.org";

fn path(release: &str) -> String {
    format!("{FOLDER}/{release}.jsonl")
}

pub async fn write(cluster: &Cluster, release: &str, registry: &str) -> Result<()> {
    let mut lines = String::new();
    for object in estate::objects(cluster).await? {
        let metadata = json!({"resourceVersion": null, "creationTimestamp": null});
        let mut object = merged(object, &json!({"metadata": metadata}));
        if is_tls_secret(&object) {
            object = merged(object, &json!({"data": null}));
        }
        if object["kind"] == "Service" {
            let spec = json!({"clusterIPs": null, "clusterIP": (object["spec"]["clusterIP"] == "None").then_some("None")});
            object = merged(object, &json!({"spec": spec}));
        }
        let conditions = object.pointer_mut("/status/conditions");
        for condition in conditions
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            json_patch::merge(condition, &json!({"message": null}));
        }
        writeln!(lines, "{object}")?;
    }
    Ok(fs::write(path(release), lines.replace(registry, REGISTRY))?)
}

pub fn read(release: &str) -> Result<String> {
    Ok(fs::read_to_string(path(release))?)
}

/// Stores the objects as they were, with their owners, field managers and status.
pub async fn load(cluster: &Cluster, recording: &str) -> Result<()> {
    let mut uids: Vec<(String, String)> = Vec::new();
    for line in recording.lines() {
        let line = (uids.iter()).fold(line.to_owned(), |line, (old, new)| refer(&line, old, new));
        let recorded: Value = serde_json::from_str(&line)?;
        let target = Ref::of(&recorded)?;
        let unplaced = json!({"metadata": {"uid": null, "managedFields": null}, "status": null});
        let mut object = merged(recorded.clone(), &unplaced);
        if is_tls_secret(&object) {
            object["stringData"] = leaf(cluster, &target).await?;
        }
        if target.kind == "Lock" {
            cluster.delete(&target).await?;
        }
        let created = eventually("its kind", || cluster.create(&object, "")).await?;
        uids.push((recorded.uid().to_owned(), created.uid().to_owned()));

        if recorded["status"].is_object() && target.kind != "CustomResourceDefinition" {
            let status = recorded["status"].clone();
            cluster.patch_status(&target, status).await?;
        }
        let managers = json!({"managedFields": recorded["metadata"]["managedFields"]});
        cluster
            .patch(&target, json!({"metadata": managers}))
            .await?;
    }
    Ok(())
}

/// Replaces a UID, but not as the name of the Secret that was named after it.
fn refer(line: &str, old: &str, new: &str) -> String {
    let name = |uid| format!(r#""name":"{uid}""#);
    line.replace(old, new).replace(&name(new), &name(old))
}

/// A certificate for the names that upstream gives one, from the cluster's own authority.
async fn leaf(cluster: &Cluster, secret: &Ref) -> Result<Value> {
    let (package, side) = secret.name.split_once("-tls-").unwrap_or_default();
    let profile = if side == "server" {
        let suffixes = ["", ".crossplane-system", ".crossplane-system.svc"];
        Profile::server(suffixes.map(|suffix| format!("{package}{suffix}")))
    } else {
        Profile::client([package])
    };
    let authority = authority(cluster).await?;
    let leaf = authority.issue(&profile)?;
    Ok(json!({"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": authority.cert_pem()}))
}
