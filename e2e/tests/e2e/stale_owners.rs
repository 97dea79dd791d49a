//! A restore that keeps owner references, whose UIDs are those of another cluster.

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Service, merged, shared, usage_of};
use serde_json::{Value, json};

use crate::packages::object;
use crate::support::{READY, ready_composite, set_paused};

const OWNERS: &str = "/metadata/ownerReferences";
const STALE: &str = "11111111-2222-3333-4444-555555555555";

fn owner(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": STALE, "controller": true})
}

fn owned(kind: &str, name: &str, owner: &Value, more: &Value) -> Value {
    let target = Ref::new("v1", kind, name).within("default");
    merged(
        object(&target, json!({"metadata": {"ownerReferences": [owner]}})),
        more,
    )
}

/// How many owners an object would be created with.
async fn owners_kept(cluster: &Cluster, object: &Value, manager: &str) -> Result<usize> {
    let query = format!("dryRun=All&fieldManager={manager}");
    Ok(cluster.create(object, &query).await?.items(OWNERS).len())
}

#[tokio::test]
async fn only_crossplanes_objects_lose_them_and_no_other_needs_a_replica() -> Result<()> {
    let (rig, platform) = (Rig::start().await?, Platform::new("stale"));
    let service = Service::start(&rig).await?;
    let unserved = owner(&platform.api_version(), "XApp", "shop");
    let revision = owner("pkg.crossplane.io/v1", "ProviderRevision", "cloud");
    let operator = owner(
        "apiextensions.crossplane.io/v1beta1",
        "EnvironmentConfig",
        "operator",
    );
    let labelled = json!({"metadata": {"labels": {"crossplane.io/composite": "shop"}}});
    let named = json!({"metadata": {"annotations": {"crossplane.io/external-name": "db-1"}}});
    let managed = owned(
        "ConfigMap",
        "managed",
        &unserved,
        &merged(labelled.clone(), &named),
    );
    let finalized = json!({
        "apiVersion": "apiextensions.crossplane.io/v1beta1",
        "metadata": {"namespace": null, "finalizers": ["composite.apiextensions.crossplane.io"]},
    });
    let finalized = merged(
        owned("EnvironmentConfig", "nested", &operator, &labelled),
        &finalized,
    );
    let user = json!({"metadata": {"ownerReferences": [owner("v1", "Secret", "user")]}});
    let usage = usage_of(&Ref::new("v1", "Secret", "used").within("default"), "usage");
    let connection = json!({"type": "connection.crossplane.io/v1alpha1"});
    let crossplanes = [
        managed.clone(),
        finalized,
        owned("ConfigMap", "composed", &unserved, &labelled),
        owned("Secret", "connection", &unserved, &connection),
        owned("Secret", "tls", &revision, &json!({})),
        merged(usage, &user),
        merged(
            platform.xrd(),
            &json!({"metadata": {"ownerReferences": [revision]}}),
        ),
    ];
    let others = [
        owned("ConfigMap", "plain", &unserved, &json!({})),
        owned("Secret", "plain", &unserved, &json!({})),
        owned(
            "ConfigMap",
            "templated",
            &owner("apps/v1", "ReplicaSet", "web"),
            &labelled,
        ),
        owned("ConfigMap", "inherited", &operator, &labelled),
    ];

    let replica = service.backend(&rig, &["--webhooks-only"]).await?;
    service.select([&replica]);
    for object in &crossplanes {
        assert_eq!(owners_kept(&rig, object, "restore").await?, 0, "{object}");
    }
    for object in &others {
        assert_eq!(owners_kept(&rig, object, "restore").await?, 1, "{object}");
    }

    drop(replica);
    for object in &others {
        assert_eq!(owners_kept(&rig, object, "restore").await?, 1, "{object}");
    }
    assert_eq!(owners_kept(&rig, &managed, "crossplane").await?, 1);
    let failure = owners_kept(&rig, &managed, "restore").await.unwrap_err();
    assert!(
        format!("{failure:#}").contains("failed calling webhook"),
        "{failure:#}"
    );
    Ok(())
}

#[tokio::test]
async fn a_resource_is_adopted_whether_it_comes_before_its_composite_or_over_itself() -> Result<()>
{
    let (cluster, platform) = (shared().await?, Platform::new("stale-owners"));
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let resource = cluster.composed(&composite, "settings").await?;
    let unplaced =
        json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}});
    let saved_composite = merged(cluster.get(&composite).await?, &unplaced);
    let saved_resource = merged(cluster.get(&resource).await?, &unplaced);
    cluster.delete(&composite).await?;
    cluster.until_gone(&resource).await?;

    let restored = cluster.create(&saved_resource, "").await?;
    assert!(restored.items(OWNERS).is_empty());
    let successor = cluster.create(&saved_composite, "").await?;
    let until_adopted = async || {
        let controller = format!("{OWNERS}/0/uid");
        let adopted = cluster
            .until_field(&resource, &controller, successor.uid())
            .await?;
        assert_eq!(adopted.uid(), restored.uid());
        anyhow::Ok(adopted)
    };
    let adopted = until_adopted().await?;
    cluster.until_condition(&composite, "Ready", READY).await?;

    let mut copy = merged(adopted.clone(), &unplaced);
    copy["metadata"]["name"] = "copy".into();
    assert_eq!(owners_kept(&cluster, &copy, "restore").await?, 1);

    set_paused(&cluster, &composite, true).await?;
    let stale = json!({"metadata": {"ownerReferences": saved_resource.items(OWNERS)}});
    assert!(
        cluster
            .patch(&resource, stale)
            .await?
            .items(OWNERS)
            .is_empty()
    );
    set_paused(&cluster, &composite, false).await?;
    until_adopted().await.map(drop)
}
