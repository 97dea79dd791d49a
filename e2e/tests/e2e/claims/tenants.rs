//! What a claim's author names is only a request.

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Platform, merged, shared};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use super::bind;
use crate::support::{PAUSED, READY, compose_config_maps, set_paused, until_failed};

fn naming(platform: &Platform, name: &str) -> Value {
    json!({"resourceRef": {"apiVersion": platform.api_version(), "kind": "XApp", "name": name}})
}

async fn composites(cluster: &Cluster, platform: &Platform) -> Result<Vec<String>> {
    let all = cluster.list(&platform.api_version(), "XApp").await?;
    Ok(all.iter().map(|it| it.uid().to_owned()).collect())
}

#[tokio::test]
async fn a_claim_gets_neither_a_nested_composite_nor_a_name_of_its_choice() -> Result<()> {
    let cluster = shared().await?;
    let [outer, inner] = ["victim-outer", "victim-inner"].map(Platform::new);
    outer.install(&cluster).await?;
    inner.install(&cluster).await?;
    compose_config_maps(&cluster, &inner, &["disk"]).await?;
    let child = json!({"name": "child", "base": {"apiVersion": inner.api_version(), "kind": "XApp", "spec": {"value": "theirs"}}});
    cluster.apply(&outer.composition("main", [child])).await?;
    let (_, parent) = bind(&cluster, &outer.claim("shop", json!({}))).await?;
    let child = cluster.composed(&parent, "child").await?;
    let before = composites(&cluster, &inner).await?;

    let refused = async |name: &str, cause: &str| {
        let spec = merged(naming(&inner, name), &json!({"value": "mine"}));
        let claim = cluster.apply(&inner.claim("thief", spec)).await?;
        until_failed(&cluster, &claim, &[cause]).await?;
        cluster.delete(&claim).await?;
        cluster.until_gone(&claim).await
    };
    refused(&child.name, &format!("belongs to XApp {}", parent.name)).await?;
    refused("shop-database", "cannot choose the name").await?;
    // A restore brings it back without its owner.
    set_paused(&cluster, &parent, true).await?;
    cluster.until_condition(&parent, "Synced", PAUSED).await?;
    let ownerless = json!({"metadata": {"ownerReferences": null}});
    cluster.patch(&child, ownerless).await?;
    refused(&child.name, "does not name this claim").await?;

    assert_eq!(composites(&cluster, &inner).await?, before);
    let after = cluster.get(&child).await?;
    assert_eq!(
        (after.text("/spec/value"), after.is_deleting()),
        ("theirs", false)
    );
    Ok(())
}

#[tokio::test]
async fn a_claim_has_one_composite_for_life() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("for-life"));
    platform.install(&cluster).await?;
    compose_config_maps(&cluster, &platform, &["disk"]).await?;
    let (claim, composite) = bind(&cluster, &platform.claim("shop", json!({}))).await?;
    let (before, reference) = (
        composites(&cluster, &platform).await?,
        naming(&platform, &composite.name)["resourceRef"].take(),
    );
    for edit in [
        json!({"name": "extra"}),
        json!({"name": "shop-x7k2p"}),
        json!({"name": "../no/name"}),
        json!({"kind": "Other", "apiVersion": "other/v1"}),
        Value::Null,
    ] {
        cluster
            .patch(&claim, json!({"spec": {"resourceRef": edit}}))
            .await?;
        cluster
            .until_field(&claim, "/spec/resourceRef", reference.clone())
            .await?;
        assert_eq!(composites(&cluster, &platform).await?, before, "{edit}");
    }
    cluster.until_condition(&claim, "Ready", READY).await?;

    // The pause keeps core from seeing the edit before the deletion.
    set_paused(&cluster, &claim, true).await?;
    cluster
        .patch(&claim, json!({"spec": {"resourceRef": null}}))
        .await?;
    cluster.delete(&claim).await?;
    set_paused(&cluster, &claim, false).await?;
    cluster.until_gone(&claim).await?;
    cluster.until_gone(&composite).await?;
    let trail = format!(
        "Deleted XApp {} of App for-life/shop, because its claim was deleted",
        composite.name
    );
    eventually("the event of the deletion", || async {
        let events = cluster.list("v1", "Event").await?;
        ensure!(events.iter().any(|it| it["message"] == trail));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_new_claim_does_not_overwrite_a_connection_secret_without_an_owner() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("orphaned-secret"));
    platform.install(&cluster).await?;
    super::declare(&cluster, &platform, &["password"]).await?;
    let r#type = json!({"type": "connection.crossplane.io/v1alpha1"});
    let orphan = merged(super::secret(&platform, "access", "theirs"), &r#type);
    let orphan = cluster.apply(&orphan).await?;
    let spec = json!({"value": "1", "writeConnectionSecretToRef": {"name": "access"}});
    let claim = cluster.apply(&platform.claim("shop", spec)).await?;
    until_failed(&cluster, &claim, &["did not write"]).await?;
    super::until_password(&cluster, &orphan, "theirs")
        .await
        .map(drop)
}
