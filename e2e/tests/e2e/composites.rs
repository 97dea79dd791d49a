//! XRs keep their resources as their Composition describes them.

mod retention;
mod statuses;
mod tenants;
mod trail;

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Platform, Ref, Scope, merged, shared};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::support::{
    CREATING, PAUSED, READY, SYNCED, compose_config_maps, ready_composite, report_ready,
    set_paused, set_value, until_failed, until_reconciled, widget,
};

async fn composes_follows_edits_and_cascades(platform: Platform) -> Result<()> {
    let cluster = shared().await?;
    platform.install(&cluster).await?;
    let mut template = platform.config_map("settings");
    let report = json!({"type": "ToCompositeFieldPath", "fromFieldPath": "data.value", "toFieldPath": "status.value"});
    template["patches"] = [template.items("/patches"), &[report]].concat().into();
    cluster
        .apply(&platform.composition("main", [template, platform.config_map("index")]))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    let ready = cluster.until_condition(&composite, "Ready", READY).await?;
    assert_eq!(
        ready.machinery()["compositionRef"]["name"],
        format!("{}-main", platform.namespace())
    );

    let resources = ready.resource_refs();
    assert_eq!(resources.len(), 2);
    for (target, template) in resources.iter().zip(["settings", "index"]) {
        let resource = cluster.get(target).await?;
        assert_eq!(
            resource["data"],
            json!({"template": template, "value": "1"})
        );
        assert_eq!(resource["metadata"]["namespace"], platform.namespace());
        assert_eq!(
            resource["metadata"]["labels"]["crossplane.io/composite"],
            "shop"
        );
        assert_eq!(
            resource["metadata"]["ownerReferences"][0]["uid"],
            ready.uid()
        );
    }

    set_value(&cluster, &composite, "2").await?;
    cluster
        .until_field(&composite, "/status/value", "2")
        .await?;
    cluster.delete(&composite).await?;
    for target in resources.iter().chain([&composite]) {
        cluster.until_gone(target).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_legacy_composite_composes_follows_edits_and_cascades() -> Result<()> {
    composes_follows_edits_and_cascades(Platform::scoped("legacy", Scope::LegacyCluster)).await
}

#[tokio::test]
async fn a_cluster_composite_composes_follows_edits_and_cascades() -> Result<()> {
    composes_follows_edits_and_cascades(Platform::scoped("cluster", Scope::Cluster)).await
}

#[tokio::test]
async fn a_namespaced_composite_composes_follows_edits_and_cascades() -> Result<()> {
    composes_follows_edits_and_cascades(Platform::scoped("namespaced", Scope::Namespaced)).await
}

#[tokio::test]
async fn a_namespaced_composite_cannot_reach_outside_its_namespace() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("confined", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    let mut template = platform.config_map("settings");
    template["patches"] =
        json!([{"fromFieldPath": "spec.value", "toFieldPath": "metadata.namespace"}]);
    cluster
        .apply(&platform.composition("main", [template.clone()]))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "default"})))
        .await?;
    cluster.until_condition(&composite, "Ready", READY).await?;
    assert_eq!(platform.config_maps(&cluster).await?.len(), 1);

    cluster
        .apply(&platform.composition("main", [template, widget(&cluster, "outsider").await?]))
        .await?;
    until_failed(&cluster, &composite, &["outsider"]).await?;
    let widgets = cluster.list("provider.example.org/v1", "Widget").await?;
    assert!(
        widgets
            .iter()
            .all(|widget| widget["spec"]["template"] != "outsider")
    );
    Ok(())
}

#[tokio::test]
async fn drift_is_repaired_and_other_writers_fields_stay() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("drift"));
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let settings = cluster.composed(&composite, "settings").await?;

    let drifted = cluster
        .patch(
            &settings,
            json!({"data": {"value": "drifted", "extra": "kept"}}),
        )
        .await?;
    assert_eq!(
        cluster.until_field(&settings, "/data/value", "1").await?["data"]["extra"],
        "kept"
    );
    cluster.delete(&settings).await?;
    cluster
        .until(&settings, "to come back", |settings| {
            settings.uid() != drifted.uid()
        })
        .await?;
    assert_eq!(platform.config_maps(&cluster).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_dropped_template_takes_only_its_own_resource_along() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("shrinking"));
    let composite = ready_composite(&cluster, &platform, &["dropped", "kept"]).await?;
    let dropped = cluster.composed(&composite, "dropped").await?;
    let kept = cluster.composed(&composite, "kept").await?;
    let before = cluster.get(&kept).await?;

    compose_config_maps(&cluster, &platform, &["added", "kept"]).await?;
    cluster.until_gone(&dropped).await?;
    let added = cluster.composed(&composite, "added").await?;
    // A reference stays until a later reconcile has seen its object go.
    let remaining = [added, kept.clone()];
    let has_forgotten = |it: &Value| it.resource_refs() == remaining;
    cluster
        .until(&composite, "to forget the dropped one", has_forgotten)
        .await?;
    assert_eq!(cluster.get(&kept).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_dropped_reference_to_an_object_that_is_not_controlled_leaves_it_and_says_so()
-> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("stranger"));
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let stranger = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "precious", "namespace": "stranger", "annotations": {"crossplane.io/composition-resource-name": "former"}},
    });
    let stranger = cluster.apply(&stranger).await?;
    let before = cluster.get(&stranger).await?;

    let own = cluster.get(&composite).await?["spec"]["resourceRefs"][0].take();
    let references = [
        merged(own.clone(), &json!({"name": "precious"})),
        own.clone(),
    ];
    cluster
        .patch(&composite, json!({"spec": {"resourceRefs": references}}))
        .await?;
    cluster
        .until_field(&composite, "/spec/resourceRefs", json!([own]))
        .await?;
    cluster.until_warning(&composite, &["precious"]).await?;
    assert_eq!(cluster.get(&stranger).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_resource_that_another_composite_controls_is_not_taken() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("contested"));
    platform.install(&cluster).await?;
    let mut template = platform.config_map("settings");
    let name = json!({"fromFieldPath": "spec.note", "toFieldPath": "metadata.name"});
    template["patches"] = [template.items("/patches"), &[name]].concat().into();
    cluster
        .apply(&platform.composition("main", [template]))
        .await?;
    let first = cluster
        .apply(&platform.composite("first", json!({"note": "prize", "value": "1"})))
        .await?;
    let prize = cluster.composed(&first, "settings").await?;
    let before = cluster.get(&prize).await?;

    let second = cluster
        .apply(&platform.composite("second", json!({"note": "prize", "value": "2"})))
        .await?;
    until_failed(&cluster, &second, &["prize"]).await?;
    cluster.delete(&second).await?;
    cluster.until_gone(&second).await?;
    assert_eq!(cluster.get(&prize).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_composite_is_ready_only_while_every_resource_is() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("readiness", Scope::Cluster),
    );
    platform.install(&cluster).await?;
    let by_phase = json!({"readinessChecks": [{"type": "MatchString", "fieldPath": "status.phase", "matchString": "Running"}]});
    let templates = [
        widget(&cluster, "disk").await?,
        merged(widget(&cluster, "server").await?, &by_phase),
    ];
    cluster
        .apply(&platform.composition("main", templates))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({})))
        .await?;
    let (disk, server) = (
        cluster.composed(&composite, "disk").await?,
        cluster.composed(&composite, "server").await?,
    );
    let waits_for = async |unready: &str, ready: &str| {
        let says_so = |composite: &Value| {
            let message = composite.message("Ready");
            composite.state("Ready") == CREATING
                && message.contains(unready)
                && !message.contains(ready)
        };
        cluster
            .until(&composite, &format!("to wait for {unready} alone"), says_so)
            .await
    };

    report_ready(&cluster, &disk, true).await?;
    waits_for("server", "disk").await?;
    cluster
        .patch_status(&server, json!({"phase": "Running"}))
        .await?;
    cluster.until_condition(&composite, "Ready", READY).await?;
    report_ready(&cluster, &disk, false).await?;
    waits_for("disk", "server").await?;
    Ok(())
}

#[tokio::test]
async fn a_burst_of_200_ready_resources_makes_the_composite_ready() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::scoped("burst", Scope::Cluster));
    platform.install(&cluster).await?;
    let template = widget(&cluster, "part").await?;
    let templates =
        (0..200).map(|number| merged(template.clone(), &json!({"name": format!("part-{number}")})));
    cluster
        .apply(&platform.composition("main", templates))
        .await?;
    let composite = cluster
        .apply(&platform.composite("crowd", json!({})))
        .await?;
    let resources = until_reconciled(&cluster, &composite, SYNCED)
        .await?
        .resource_refs();
    assert_eq!(resources.len(), 200);

    for batch in resources.chunks(25) {
        try_join_all(
            batch
                .iter()
                .map(|resource| report_ready(&cluster, resource, true)),
        )
        .await?;
    }
    // Had the burst opened the circuit, the XR would have to wait for minutes.
    let ready = cluster.until_condition(&composite, "Ready", READY).await?;
    assert_eq!(ready.state("Responsive"), "True/WatchCircuitClosed");
    Ok(())
}

#[tokio::test]
async fn nested_composites_pass_edits_down_and_readiness_up() -> Result<()> {
    let cluster = shared().await?;
    let (outer, inner) = (
        Platform::scoped("outer", Scope::Cluster),
        Platform::scoped("inner", Scope::Cluster),
    );
    outer.install(&cluster).await?;
    inner.install(&cluster).await?;
    cluster
        .apply(&inner.composition("main", [widget(&cluster, "leaf").await?]))
        .await?;
    let child = json!({
        "name": "child",
        "base": {"apiVersion": inner.api_version(), "kind": "XApp", "spec": {}},
        "patches": [{"fromFieldPath": "spec.value"}],
    });
    cluster.apply(&outer.composition("main", [child])).await?;
    let root = cluster
        .apply(&outer.composite("root", json!({"value": "1"})))
        .await?;
    let child = cluster.composed(&root, "child").await?;
    let leaf = cluster.composed(&child, "leaf").await?;
    assert_eq!(
        cluster.get(&leaf).await?["metadata"]["labels"]["crossplane.io/composite"],
        "root"
    );

    cluster.until_condition(&root, "Ready", CREATING).await?;
    report_ready(&cluster, &leaf, true).await?;
    cluster.until_condition(&root, "Ready", READY).await?;
    set_value(&cluster, &root, "2").await?;
    cluster.until_field(&leaf, "/spec/value", "2").await?;
    cluster.delete(&root).await?;
    cluster.until_gone(&child).await?;
    cluster.until_gone(&leaf).await
}

#[tokio::test]
async fn a_paused_composite_ignores_edits_drift_and_deletion_until_it_is_unpaused() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("pause", Scope::Namespaced),
    );
    let edited = ready_composite(&cluster, &platform, &["settings"]).await?;
    let deleted = cluster
        .apply(&platform.composite("deleted", json!({})))
        .await?;
    cluster.until_condition(&deleted, "Ready", READY).await?;
    let settings = cluster.composed(&edited, "settings").await?;
    let both: [&Ref; 2] = [&edited, &deleted];
    for composite in both {
        set_paused(&cluster, composite, true).await?;
        cluster.until_condition(composite, "Synced", PAUSED).await?;
    }

    let drifted = cluster
        .patch(&settings, json!({"data": {"value": "drifted"}}))
        .await?;
    set_value(&cluster, &edited, "2").await?;
    cluster.delete(&deleted).await?;
    for composite in both {
        until_reconciled(&cluster, composite, PAUSED).await?;
    }
    assert_eq!(cluster.get(&settings).await?, drifted);

    for composite in both {
        set_paused(&cluster, composite, false).await?;
    }
    cluster.until_field(&settings, "/data/value", "2").await?;
    cluster.until_gone(&deleted).await
}

#[tokio::test]
async fn a_dropped_resource_is_deleted_in_the_version_that_is_still_served() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("moved-on"));
    let definition = cluster
        .apply(&crossplane_e2e::stand_in_crd(
            "gears.example.org/v1",
            "Gear",
        ))
        .await?;
    let stored = cluster
        .until_condition(&definition, "Established", "True/InitialNamesAccepted")
        .await?;
    platform.install(&cluster).await?;
    let template =
        json!({"name": "gear", "base": {"apiVersion": "gears.example.org/v1", "kind": "Gear"}});
    cluster
        .apply(&platform.composition("main", [template, platform.config_map("kept")]))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    let old = cluster.composed(&composite, "gear").await?;

    let version = |patch| crossplane_e2e::merged(stored["spec"]["versions"][0].clone(), &patch);
    let versions = [
        version(json!({"served": false, "storage": false})),
        version(json!({"name": "v2"})),
    ];
    cluster
        .patch(&definition, json!({"spec": {"versions": versions}}))
        .await?;
    let new = crossplane_e2e::Ref {
        api_version: "gears.example.org/v2".to_owned(),
        ..old.clone()
    };
    cluster.until_gone(&old).await?;
    cluster.until_present(&new).await?;
    compose_config_maps(&cluster, &platform, &["kept"]).await?;
    cluster.until_gone(&new).await
}
