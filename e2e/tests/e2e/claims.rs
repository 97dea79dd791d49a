//! Claims stand for XRs in a namespace, and get their connection details.

mod removals;
mod tenants;

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, merged, shared};
use serde_json::{Value, json};

use crate::support::{
    PAUSED, READY, SYNCED, compose_config_maps, ready_composite, report_ready, set_paused,
    set_value, until_failed, until_reconciled, widget,
};

/// Creates a claim, and waits until it is ready. Returns it with its XR.
async fn bind(cluster: &Cluster, claim: &Value) -> Result<(Ref, Ref)> {
    let claim = cluster.apply(claim).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    let composite = cluster.composite_of(&claim).await?;
    Ok((claim, composite))
}

/// Gives an XR to a claim, as an administrator does.
pub async fn offer(cluster: &Cluster, composite: &Ref, claim: &Ref) -> Result<Value> {
    let reference = json!({"apiVersion": claim.api_version, "kind": claim.kind, "namespace": claim.namespace, "name": claim.name});
    (cluster.patch(composite, json!({"spec": {"claimRef": reference}}))).await
}

/// Creates or edits the Composition `main`, which publishes the XR's value under these keys.
async fn declare(cluster: &Cluster, platform: &Platform, keys: &[&str]) -> Result<Ref> {
    let details = keys
        .iter()
        .map(|key| json!({"name": key, "fromFieldPath": "data.value"}));
    let details = json!({"connectionDetails": details.collect::<Value>()});
    let composition =
        platform.composition("main", [merged(platform.config_map("settings"), &details)]);
    let secrets = json!({"spec": {"writeConnectionSecretsToNamespace": platform.namespace()}});
    cluster.apply(&merged(composition, &secrets)).await
}

fn secret(platform: &Platform, name: &str, password: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": platform.namespace()},
        "stringData": {"password": password},
    })
}

async fn until_password(cluster: &Cluster, secret: &Ref, password: &str) -> Result<Value> {
    let has_it = |secret: &Value| secret.secret("password").as_deref() == Some(password);
    cluster
        .until(secret, &format!("to hold the password {password}"), has_it)
        .await
}

#[tokio::test]
async fn spec_and_metadata_go_down_and_status_comes_up() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("claim"));
    platform.install(&cluster).await?;
    let report = json!({"patches": [{"type": "ToCompositeFieldPath", "fromFieldPath": "status.address", "toFieldPath": "status.value"}]});
    cluster
        .apply(&platform.composition("main", [merged(widget(&cluster, "server").await?, &report)]))
        .await?;
    let labels =
        json!({"metadata": {"labels": {"team": "a", "app.kubernetes.io/name": "private"}}});
    let claim = cluster
        .apply(&merged(
            platform.claim("shop", json!({"value": "1", "note": "n"})),
            &labels,
        ))
        .await?;
    let composite = cluster.composite_of(&claim).await?;
    let server = cluster.composed(&composite, "server").await?;

    let bound = cluster.get(&composite).await?;
    assert_eq!(
        serde_json::from_value::<Ref>(bound["spec"]["claimRef"].clone())?,
        claim
    );
    assert_eq!(
        (bound.text("/spec/value"), bound.text("/spec/note")),
        ("1", "n")
    );
    let expected = json!({
        "team": "a",
        "crossplane.io/claim-name": "shop",
        "crossplane.io/claim-namespace": "claim",
        "crossplane.io/composite": composite.name,
    });
    assert_eq!(bound["metadata"]["labels"], expected);

    cluster
        .until_condition(&claim, "Ready", "False/Waiting")
        .await?;
    cluster
        .patch_status(&server, json!({"address": "db.example.org"}))
        .await?;
    cluster
        .until_field(&claim, "/status/value", "db.example.org")
        .await?;
    report_ready(&cluster, &server, true).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;

    cluster
        .patch(
            &claim,
            json!({"metadata": {"labels": {"team": null}}, "spec": {"value": "2", "note": null}}),
        )
        .await?;
    let edited = cluster.until_field(&composite, "/spec/value", "2").await?;
    assert_eq!(
        (
            edited.pointer("/spec/note"),
            edited.pointer("/metadata/labels/team")
        ),
        (None, None)
    );
    Ok(())
}

#[tokio::test]
async fn only_a_foreground_claim_outlives_its_resources() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("foreground"));
    platform.install(&cluster).await?;
    compose_config_maps(&cluster, &platform, &["disk"]).await?;
    let delete_with_held_disk = async |name: &str, policy: &str| {
        let (claim, composite) = bind(
            &cluster,
            &platform.claim(name, json!({"compositeDeletePolicy": policy})),
        )
        .await?;
        let disk = cluster.composed(&composite, "disk").await?;
        cluster
            .patch(
                &disk,
                json!({"metadata": {"finalizers": ["example.org/provider"]}}),
            )
            .await?;
        // The garbage collector orders a foreground deletion only among objects that it has seen.
        // Once it has deleted the disk of the first claim, it watches these kinds.
        cluster.delete(&claim).await?;
        cluster
            .until(&disk, "to be deleted", ObjectExt::is_deleting)
            .await?;
        anyhow::Ok([claim, composite, disk])
    };

    let [claim, composite, first_disk] = delete_with_held_disk("quick", "Background").await?;
    cluster.until_gone(&claim).await?;
    cluster.until_gone(&composite).await?;

    let [claim, composite, disk] = delete_with_held_disk("patient", "Foreground").await?;
    cluster
        .until_condition(&claim, "Ready", "False/Deleting")
        .await?;
    assert!(cluster.get(&composite).await?.is_deleting());
    for disk in [&first_disk, &disk] {
        cluster
            .patch(disk, json!({"metadata": {"finalizers": null}}))
            .await?;
    }
    for target in [disk, composite, claim] {
        cluster.until_gone(&target).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_claim_adopts_a_composite_only_once_that_names_it() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("adoption"));
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let reference = json!({"apiVersion": composite.api_version, "kind": composite.kind, "name": composite.name});
    let first = platform.claim("first", json!({"resourceRef": reference, "value": "first"}));
    let waiting = cluster.apply(&first).await?;
    until_failed(&cluster, &waiting, &["does not name this claim"]).await?;
    assert_eq!(cluster.get(&composite).await?["spec"]["value"], "1");
    offer(&cluster, &composite, &waiting).await?;
    let (_, adopted) = bind(&cluster, &first).await?;
    assert_eq!(adopted, composite);

    let second = cluster
        .apply(&platform.claim(
            "second",
            json!({"resourceRef": reference, "value": "second"}),
        ))
        .await?;
    until_failed(&cluster, &second, &["first"]).await?;
    cluster.delete(&second).await?;
    cluster.until_gone(&second).await?;
    let after = cluster.get(&composite).await?;
    assert_eq!(
        (
            after.text("/spec/claimRef/name"),
            after.text("/spec/value"),
            after.is_deleting()
        ),
        ("first", "first", false)
    );
    Ok(())
}

#[tokio::test]
async fn a_claims_deleted_composite_is_made_again_under_its_name() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("remade"));
    platform.install(&cluster).await?;
    compose_config_maps(&cluster, &platform, &["settings"]).await?;
    let (_, composite) = bind(&cluster, &platform.claim("shop", json!({"value": "1"}))).await?;
    let before = cluster.get(&composite).await?;

    cluster.delete(&composite).await?;
    let is_remade = |after: &Value| after.uid() != before.uid() && after.state("Ready") == READY;
    assert_eq!(
        cluster
            .until(&composite, "to be made again", is_remade)
            .await?["spec"]["value"],
        "1"
    );
    assert_eq!(
        cluster.list(&platform.api_version(), "XApp").await?.len(),
        1
    );
    Ok(())
}

#[tokio::test]
async fn a_paused_claim_keeps_its_edits_to_itself() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("paused-claim"));
    platform.install(&cluster).await?;
    compose_config_maps(&cluster, &platform, &["settings"]).await?;
    let (claim, composite) = bind(&cluster, &platform.claim("shop", json!({"value": "1"}))).await?;

    set_paused(&cluster, &claim, true).await?;
    set_value(&cluster, &claim, "2").await?;
    until_reconciled(&cluster, &claim, PAUSED).await?;
    let untouched = cluster.get(&composite).await?;
    assert_eq!(
        (
            untouched.text("/spec/value"),
            untouched.state("Synced").as_str()
        ),
        ("1", SYNCED)
    );
    set_paused(&cluster, &claim, false).await?;
    cluster.until_field(&composite, "/spec/value", "2").await?;
    Ok(())
}

#[tokio::test]
async fn a_deleted_namespace_loses_a_claim_without_a_composite_and_is_held_by_a_paused_one()
-> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("tenants"));
    platform.install(&cluster).await?;
    compose_config_maps(&cluster, &platform, &["settings"]).await?;
    let namespace = cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "leaving"}}))
        .await?;
    let claim = |name| {
        merged(
            platform.claim(name, json!({})),
            &json!({"metadata": {"namespace": "leaving"}}),
        )
    };
    let (paused, kept) = bind(&cluster, &claim("paused")).await?;
    let (widowed, lost) = bind(&cluster, &claim("widowed")).await?;
    for claim in [&paused, &widowed] {
        set_paused(&cluster, claim, true).await?;
        cluster.until_condition(claim, "Synced", PAUSED).await?;
    }
    // The second claim is paused only until its deletion has begun, or it would make its XR again.
    cluster.delete(&lost).await?;
    cluster.until_gone(&lost).await?;
    cluster.delete(&namespace).await?;
    cluster
        .until(&widowed, "to be deleted", ObjectExt::is_deleting)
        .await?;
    set_paused(&cluster, &widowed, false).await?;

    cluster.until_gone(&widowed).await?;
    assert_eq!(cluster.find(&lost).await?, None);
    let is_held = |claim: &Value| {
        claim.is_deleting()
            && claim.state("Synced") == PAUSED
            && claim.message("Synced").to_lowercase().contains("delet")
    };
    cluster
        .until(&paused, "to say that the pause holds its deletion", is_held)
        .await?;
    assert!(!cluster.get(&kept).await?.is_deleting());
    set_paused(&cluster, &paused, false).await?;
    cluster.until_gone(&paused).await?;
    cluster.until_gone(&kept).await
}

#[tokio::test]
async fn a_claims_secret_follows_the_source_under_a_nested_composite() -> Result<()> {
    let (cluster, outer, inner) = (
        shared().await?,
        Platform::new("secret-outer"),
        Platform::new("secret-inner"),
    );
    outer.install(&cluster).await?;
    inner.install(&cluster).await?;
    let passes_password = json!({"connectionDetails": [{"fromConnectionSecretKey": "password"}], "readinessChecks": [{"type": "None"}]});
    let source = json!({"base": {"spec": {"writeConnectionSecretToRef": {"namespace": inner.namespace(), "name": "source"}}}});
    let server = merged(widget(&cluster, "server").await?, &source);
    let child = json!({"name": "child", "base": {"apiVersion": inner.api_version(), "kind": "XApp", "spec": {}}});
    for (platform, template) in [(&inner, server), (&outer, child)] {
        let composition = platform.composition("main", [merged(template, &passes_password)]);
        cluster
            .apply(&merged(
                composition,
                &json!({"spec": {"writeConnectionSecretsToNamespace": inner.namespace()}}),
            ))
            .await?;
    }
    bind(
        &cluster,
        &outer.claim(
            "shop",
            json!({"writeConnectionSecretToRef": {"name": "access"}}),
        ),
    )
    .await?;

    let access = Ref::new("v1", "Secret", "access").within(outer.namespace());
    for password in ["first", "rotated"] {
        cluster.apply(&secret(&inner, "source", password)).await?;
        until_password(&cluster, &access, password).await?;
    }
    cluster.delete(&access).await?;
    until_password(&cluster, &access, "rotated").await?;
    Ok(())
}

#[tokio::test]
async fn a_users_own_secret_is_not_overwritten() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("own-secret"));
    platform.install(&cluster).await?;
    let details = json!({"connectionDetails": [{"name": "password", "value": "hunter2"}]});
    let composition =
        platform.composition("main", [merged(platform.config_map("settings"), &details)]);
    cluster
        .apply(&merged(
            composition,
            &json!({"spec": {"writeConnectionSecretsToNamespace": platform.namespace()}}),
        ))
        .await?;
    let own = cluster
        .apply(&secret(&platform, "precious", "mine"))
        .await?;
    let before = cluster.get(&own).await?;

    let claim = cluster
        .apply(&platform.claim(
            "shop",
            json!({"writeConnectionSecretToRef": {"name": "precious"}}),
        ))
        .await?;
    let refused = until_failed(&cluster, &claim, &["precious"]).await?;
    assert!(!refused.to_string().contains("hunter2"));
    assert_eq!(cluster.get(&own).await?, before);

    cluster.delete(&own).await?;
    until_password(&cluster, &own, "hunter2").await?;
    Ok(())
}
