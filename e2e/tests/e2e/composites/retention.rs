//! An XR neither forgets nor copies a resource that exists.

use anyhow::Result;
use crossplane_api::protocol::function::RunFunctionResponse;
use crossplane_e2e::{ObjectExt, Platform, Ref, Role, merged, shared, stand_in_crd, usage_of};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use serde_json::json;

use crate::packages::object;
use crate::pipelines::{compose, config_maps};
use crate::support::{
    CREATING, READY, SYNCED, compose_config_maps, ready_composite, set_value, until_failed,
    until_reconciled,
};

#[tokio::test]
async fn a_resource_of_a_kind_that_is_not_served_for_a_while_is_not_composed_again() -> Result<()> {
    const API: &str = "unserved-parts.example.org/v1";
    let (cluster, platform) = (shared().await?, Platform::new("unserved"));
    let crd = cluster.apply(&stand_in_crd(API, "Disk")).await?;
    let stored = cluster
        .until_condition(&crd, "Established", "True/InitialNamesAccepted")
        .await?;
    let serve = async |served: bool| {
        let version = merged(
            stored["spec"]["versions"][0].clone(),
            &json!({"served": served}),
        );
        cluster
            .patch(&crd, json!({"spec": {"versions": [version]}}))
            .await
    };
    let disk = Ref::new(API, "Disk", "shop-x7k2q");
    let name =
        json!({"metadata": {"annotations": {"crossplane.io/composition-resource-name": "disk"}}});
    cluster.apply(&object(&disk, name)).await?;
    let role = Role::new("unserved", |request| {
        let spec = json!({"value": request.composite()["spec"]["value"]});
        Ok(request.reply().wanting(
            "disk",
            &json!({"apiVersion": API, "kind": "Disk", "spec": spec}),
        ))
    });
    platform.install(&cluster).await?;
    cluster
        .apply(&platform.pipeline("main", [role.step()]))
        .await?;
    let spec = json!({"value": "1", "resourceRefs": [{"apiVersion": API, "kind": "Disk", "name": disk.name}]});
    let composite = cluster.apply(&platform.composite("shop", spec)).await?;
    cluster.until_field(&disk, "/spec/value", "1").await?;

    serve(false).await?;
    cluster.until_gone(&disk).await?;
    set_value(&cluster, &composite, "2").await?;
    let stopped = until_failed(&cluster, &composite, &["Disk"]).await?;
    assert_eq!(stopped.resource_refs(), std::slice::from_ref(&disk));
    serve(true).await?;
    cluster.until_field(&disk, "/spec/value", "2").await?;
    assert_eq!(cluster.list(API, "Disk").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_patch_does_not_rename_a_resource() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("renaming"));
    platform.install(&cluster).await?;
    let mut template = platform.config_map("db");
    let name = json!({"fromFieldPath": "spec.value", "toFieldPath": "metadata.name"});
    template["patches"] = [template.items("/patches"), &[name]].concat().into();
    cluster
        .apply(&platform.composition("main", [template]))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "first"})))
        .await?;
    let first = cluster.composed(&composite, "db").await?;

    for name in ["Not_Valid", "second"] {
        set_value(&cluster, &composite, name).await?;
        cluster
            .until_warning(&composite, &[name, "stays ConfigMap renaming/first"])
            .await?;
        let synced = until_reconciled(&cluster, &composite, SYNCED).await?;
        assert_eq!(synced.resource_refs(), std::slice::from_ref(&first));
    }
    assert_eq!(platform.config_maps(&cluster).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_resource_that_is_wanted_again_while_it_is_being_deleted_is_not_ready() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("dying"));
    let composite = ready_composite(&cluster, &platform, &["web", "db"]).await?;
    let db = cluster.composed(&composite, "db").await?;
    let held = cluster
        .patch(
            &db,
            json!({"metadata": {"finalizers": ["example.org/slow"]}}),
        )
        .await?;
    compose_config_maps(&cluster, &platform, &["web"]).await?;
    cluster
        .until(&db, "to be deleted", ObjectExt::is_deleting)
        .await?;

    compose_config_maps(&cluster, &platform, &["web", "db"]).await?;
    let waiting = cluster
        .until_condition(&composite, "Ready", CREATING)
        .await?;
    assert!(waiting.message("Ready").ends_with("it is being deleted"));
    cluster
        .patch(&db, json!({"metadata": {"finalizers": null}}))
        .await?;
    cluster.until_condition(&composite, "Ready", READY).await?;
    assert_ne!(cluster.get(&db).await?.uid(), held.uid());
    Ok(())
}

#[tokio::test]
async fn a_step_that_returns_nothing_at_all_is_an_error() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("blank"));
    let answer = |name: &'static str, wanted: &'static [&'static str]| {
        Role::new(name, move |request| {
            let is_broken = request.composite()["spec"]["value"] == name;
            Ok(if is_broken {
                RunFunctionResponse::default()
            } else {
                config_maps(request, wanted)
            })
        })
    };
    let (first, last) = (answer("blank-first", &["db"]), answer("blank-last", &[]));
    let composite = compose(&cluster, &platform, [first.step(), last.step()]).await?;
    let db = cluster.composed(&composite, "db").await?;
    for step in ["blank-first", "blank-last"] {
        set_value(&cluster, &composite, step).await?;
        let failed = until_failed(&cluster, &composite, &[step, "no desired state"]).await?;
        assert_eq!(failed.resource_refs(), std::slice::from_ref(&db));
    }
    assert!(!cluster.get(&db).await?.is_deleting());
    Ok(())
}

#[tokio::test]
async fn a_deleted_xrd_keeps_its_crd_until_a_held_resource_has_been_collected() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("collected"));
    let composite = ready_composite(&cluster, &platform, &["held"]).await?;
    let held = cluster.composed(&composite, "held").await?;
    let usage = cluster.apply(&usage_of(&held, "hold")).await?;
    cluster.until_condition(&usage, "Ready", READY).await?;

    let xrd = Ref::of(&platform.xrd())?;
    cluster.delete_in_use(&xrd).await?;
    let waits = |it: &serde_json::Value| it.message("Established").ends_with(&held.name);
    cluster
        .until(&xrd, "to wait for the resource", waits)
        .await?;
    cluster.delete(&usage).await?;
    cluster.until_gone(&held).await?;
    cluster.until_gone(&xrd).await
}
