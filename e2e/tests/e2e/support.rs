//! Steps that many tests begin with.

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, stand_in_crd};
use serde_json::{Value, json};

pub const READY: &str = "True/Available";
pub const CREATING: &str = "False/Creating";
pub const SYNCED: &str = "True/ReconcileSuccess";
pub const FAILED: &str = "False/ReconcileError";
pub const PAUSED: &str = "False/ReconcilePaused";

/// Installs a platform whose Composition `main` has these ConfigMaps, and waits for the XR `shop`,
/// whose value is "1".
pub async fn ready_composite(
    cluster: &Cluster,
    platform: &Platform,
    config_maps: &[&str],
) -> Result<Ref> {
    platform.install(cluster).await?;
    compose_config_maps(cluster, platform, config_maps).await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    cluster.until_condition(&composite, "Ready", READY).await?;
    Ok(composite)
}

/// Creates or edits the Composition `main`.
pub async fn compose_config_maps(
    cluster: &Cluster,
    platform: &Platform,
    names: &[&str],
) -> Result<Ref> {
    let templates = names.iter().map(|name| platform.config_map(name));
    cluster
        .apply(&platform.composition("main", templates))
        .await
}

/// Defines the kind `Widget`, which is ready only when the test says so, and returns a template for one.
pub async fn widget(cluster: &Cluster, name: &str) -> Result<Value> {
    let api_version = "provider.example.org/v1";
    let crd = cluster.apply(&stand_in_crd(api_version, "Widget")).await?;
    cluster
        .until_condition(&crd, "Established", "True/InitialNamesAccepted")
        .await?;
    Ok(json!({
        "name": name,
        "base": {"apiVersion": api_version, "kind": "Widget", "spec": {"template": name}},
        "patches": [{"fromFieldPath": "spec.value", "toFieldPath": "spec.value"}],
    }))
}

/// Sets a resource's `Ready` condition, as its provider would.
pub async fn report_ready(cluster: &Cluster, resource: &Ref, ready: bool) -> Result<Value> {
    let (status, reason) = if ready {
        ("True", "Available")
    } else {
        ("False", "Unavailable")
    };
    let condition = json!({"type": "Ready", "status": status, "reason": reason, "lastTransitionTime": "2025-01-01T00:00:00Z"});
    cluster
        .patch_status(resource, json!({"conditions": [condition]}))
        .await
}

pub async fn set_value(cluster: &Cluster, target: &Ref, value: &str) -> Result<Value> {
    cluster
        .patch(target, json!({"spec": {"value": value}}))
        .await
}

pub async fn set_paused(cluster: &Cluster, target: &Ref, paused: bool) -> Result<Value> {
    let annotations = json!({"crossplane.io/paused": paused.then_some("true")});
    cluster
        .patch(target, json!({"metadata": {"annotations": annotations}}))
        .await
}

/// Waits until `Synced` has this state for the object's present spec. What the controller has not
/// done by then, it has decided not to do.
pub async fn until_reconciled(cluster: &Cluster, target: &Ref, state: &str) -> Result<Value> {
    cluster
        .until(
            target,
            &format!("to have Synced {state} for its generation"),
            |object| {
                object.state("Synced") == state
                    && object.condition("Synced")["observedGeneration"]
                        == object["metadata"]["generation"]
            },
        )
        .await
}

/// Waits until `Synced` reports an error that has all these words.
pub async fn until_failed(cluster: &Cluster, target: &Ref, words: &[&str]) -> Result<Value> {
    cluster
        .until(target, &format!("to fail with {words:?}"), |object| {
            object.state("Synced") == FAILED
                && words
                    .iter()
                    .all(|word| object.message("Synced").contains(word))
        })
        .await
}
