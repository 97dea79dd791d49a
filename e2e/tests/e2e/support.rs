//! Steps that many tests begin with.

use anyhow::{Context, Result};
use crossplane_e2e::{Cluster, Endpoints, ObjectExt, Platform, Ref, stand_in_crd, webhook_client};
use crossplane_pki::Authority;
use crossplane_testkit::eventually;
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

/// The authority that signs at present.
pub async fn authority(cluster: &Cluster) -> Result<Authority> {
    let secret = cluster.get(&Ref::own_secret("crossplane-root-ca")).await?;
    let [certificate, key] =
        ["tls.crt", "tls.key"].map(|key| secret.secret(key).unwrap_or_default());
    Ok(Authority::from_pem(&certificate, &key)?)
}

/// Waits until a replica's webhooks answer a client that trusts only `authority`.
pub async fn until_served_under(authority: &Authority, replica: &Endpoints) -> Result<()> {
    let address = replica.webhooks.context("webhooks are off")?;
    let client = webhook_client(address, "localhost", authority.cert_pem())?;
    let call = || async {
        Ok(client
            .send(http::Request::new(kube::client::Body::empty()))
            .await?)
    };
    eventually("a handshake", call).await.map(drop)
}

/// What the API server trusts when it asks about a deletion.
pub async fn ca_bundle(cluster: &Cluster) -> Result<String> {
    let registered = cluster.get(&Ref::webhooks("crossplane-no-usages")).await?;
    let bundle =
        serde_json::json!({"data": {"pem": registered["webhooks"][0]["clientConfig"]["caBundle"]}});
    bundle.secret("pem").context("there is no caBundle")
}

/// Asks for a new authority.
pub async fn rotate(cluster: &Cluster) -> Result<Value> {
    let request = json!({"metadata": {"annotations": {"crossplane.io/rotate": "true"}}});
    cluster
        .patch(&Ref::own_secret("crossplane-root-ca"), request)
        .await
}

/// Waits until an authority other than `old` signs, and the API server trusts no other.
pub async fn until_rotated(cluster: &Cluster, old: &Authority) -> Result<Authority> {
    eventually("the rotation to end", || async {
        let new = authority(cluster).await?;
        anyhow::ensure!(
            new.cert_pem() != old.cert_pem() && ca_bundle(cluster).await? == new.cert_pem()
        );
        Ok(new)
    })
    .await
}

/// Tries to delete an object, and expects to be told that it is in use.
pub async fn refused(cluster: &Cluster, target: &Ref) -> Result<String> {
    let error = cluster
        .delete(target)
        .await
        .err()
        .context("it was deleted")?;
    anyhow::ensure!(
        crossplane_e2e::status_code(&error) == Some(409),
        "{error:#}"
    );
    Ok(format!("{error:#}"))
}

/// The value of an environment variable without which a test cannot run, and so must not pass.
pub fn needed(variable: &str) -> Result<String> {
    std::env::var(variable)
        .with_context(|| format!("this test needs {variable}; see docs/reference/testing.md"))
}
