//! The definition of a kind that is left out holds its schemas compressed, and gets them back without its package.

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Rig};
use crossplane_testkit::Registry;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    GROUP, QUICK, crd_named, including, install, managed, mrd_named, named, provider, set_lists,
    thing, until_counts, until_creatable,
};
use crate::support::set_paused;

const PACKED: &str = "/metadata/annotations/pkg.crossplane.io~1packed-versions";

async fn until_packed(cluster: &Cluster, plural: &str) -> Result<Value> {
    let is_packed = |it: &Value| {
        let mut versions = it.items("/spec/versions").iter();
        !it.text(PACKED).is_empty() && versions.all(|it| it["schema"].is_null())
    };
    (cluster.until(&mrd_named(&named(plural)), "to be packed", is_packed)).await
}

/// Waits until a kind's definition and its CRD have the versions that are in its package.
async fn until_whole(cluster: &Cluster, kind: &str) -> Result<()> {
    let packaged = managed(GROUP, kind);
    let is_whole = |it: &Value| {
        it["spec"]["versions"] == packaged["spec"]["versions"] && it.text(PACKED).is_empty()
    };
    for target in [mrd_named, crd_named].map(|of| of(packaged.text("/metadata/name"))) {
        cluster.until(&target, "to be whole", is_whole).await?;
    }
    until_creatable(cluster, &thing(kind, "late"))
        .await
        .map(drop)
}

#[tokio::test]
async fn a_kind_that_was_left_out_comes_back_whole_while_its_registry_is_away() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let first = rig.leader(&QUICK).await?;
    let package = provider(&["Bucket", "Disk", "Queue"], &["safe-start"]);
    let target = install(
        &rig,
        &registry,
        "cloud:v1",
        &package,
        including(&["buckets"]),
    )
    .await?;
    until_counts(&rig, &target, [3, 2, 0]).await?;
    let revision = rig.until_established(&target).await?;
    until_packed(&rig, "disks").await?;
    // A kind that has been served is packed once its CRD has gone.
    set_lists(&rig, &target, including(&["none"])).await?;
    until_packed(&rig, "buckets").await?;
    let untouched = until_packed(&rig, "queues").await?;
    assert_eq!(untouched["status"], Value::Null);

    // The next leader has neither the registry nor a copy of the package.
    registry.set_down(true);
    first.process.signal(Signal::TERM)?;
    let _second = rig.leader(&QUICK).await?;
    rig.until_warning(&revision, &["unreachable"]).await?;
    set_lists(&rig, &target, including(&["buckets", "disks"])).await?;
    until_whole(&rig, "Bucket").await?;
    until_whole(&rig, "Disk").await?;
    assert_eq!(rig.get(&mrd_named(&named("queues"))).await?, untouched);

    // Upstream prunes the verdict, and its policy may activate the kind before it has the package.
    set_paused(&rig, &revision, true).await?;
    rig.until_condition(&revision, "Synced", "False/ReconcilePaused")
        .await?;
    let returned = json!({"spec": {"filter": null, "state": "Active"}});
    rig.patch(&mrd_named(&named("queues")), returned).await?;
    until_whole(&rig, "Queue").await
}

#[tokio::test]
async fn a_damaged_packed_definition_is_written_anew_from_its_package() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let _leader = rig.leader(&QUICK).await?;
    let package = provider(&["Disk"], &["safe-start"]);
    let target = install(&rig, &registry, "cloud:v1", &package, including(&["none"])).await?;
    let (sound, definition) = (
        until_packed(&rig, "disks").await?,
        mrd_named(&named("disks")),
    );
    for damage in [json!("AAAA"), Value::Null] {
        let annotations = json!({"pkg.crossplane.io/packed-versions": damage});
        rig.patch(
            &definition,
            json!({"metadata": {"annotations": annotations}}),
        )
        .await?;
        rig.until_field(&definition, PACKED, sound.text(PACKED))
            .await?;
    }
    set_lists(&rig, &target, including(&["disks"])).await?;
    until_whole(&rig, "Disk").await
}
