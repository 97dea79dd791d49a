//! The guards let a whole platform go, to whoever keeps asking.

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Cluster, ObjectExt, Package, Platform, Ref, Rig, Service, crd, protect, shared, status_code,
    usage_of,
};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{namespace, until_free, until_refused};
use crate::packages::{crd_named, install, object};
use crate::support::{READY, ready_composite};

/// Asks for every deletion again until nothing is left, as Flux and Argo CD do.
async fn remove(cluster: &Cluster, all: &[Ref], propagation: &str) -> Result<()> {
    let options = json!({"propagationPolicy": propagation});
    eventually("everything to go", || async {
        let mut left = Vec::new();
        for target in all {
            match cluster.find(target).await? {
                None => {}
                Some(it) if it.is_deleting() => left.push(format!("{target} is going")),
                Some(_) => {
                    let refusal = cluster.delete_with(target, &options).await.err();
                    let refusal = refusal.filter(|it| status_code(it) != Some(404));
                    left.push(format!("{target}: {refusal:?}"));
                }
            }
        }
        ensure!(left.is_empty(), "{left:#?}");
        Ok(())
    })
    .await
}

async fn hold(cluster: &Cluster, target: &Ref, is_held: bool) -> Result<Value> {
    let finalizers = is_held.then_some(["example.org/hold"]);
    cluster
        .patch(target, json!({"metadata": {"finalizers": finalizers}}))
        .await
}

#[tokio::test]
async fn a_platform_that_is_deleted_all_at_once_ends() -> Result<()> {
    let cluster = shared().await?;
    for propagation in ["Background", "Foreground"] {
        let platform = Platform::new(&format!("removal-{}", propagation.to_lowercase()));
        let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
        let claim = cluster.apply(&platform.claim("claimed", json!({}))).await?;
        cluster.until_condition(&claim, "Ready", READY).await?;
        let secret = protect(&cluster, platform.namespace(), "key").await?;
        let composition = Ref::of(&platform.composition("main", []))?;
        // What is guarded comes first, as it does in a file that can be applied.
        let all = [
            namespace(platform.namespace()),
            Ref::of(&platform.xrd())?,
            composition.clone(),
            secret.clone(),
            Ref::of(&usage_of(&secret, "key"))?,
            composite,
            claim,
        ];
        remove(&cluster, &all, propagation).await?;
        eventually("the revisions to go", || async {
            let all = cluster
                .list("apiextensions.crossplane.io/v1", "CompositionRevision")
                .await?;
            let owner = "/metadata/ownerReferences/0/name";
            ensure!(all.iter().all(|it| it.text(owner) != composition.name));
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_composite_that_is_going_holds_nothing_and_a_composition_takes_its_revisions()
-> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("removal-going"));
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let (xrd, composition) = (
        Ref::of(&platform.xrd())?,
        Ref::of(&platform.composition("main", []))?,
    );

    // More than a first page of them, with one that stays behind it.
    let mut going = Vec::new();
    for name in ["a", "b", "c", "d"] {
        let mut held = platform.composite(name, json!({}));
        held["metadata"]["finalizers"] = json!(["example.org/hold"]);
        let held = cluster.apply(&held).await?;
        cluster.until_condition(&held, "Ready", READY).await?;
        cluster.delete(&held).await?;
        going.push(held);
    }
    for target in [&xrd, &composition] {
        until_refused(&cluster, target, &format!(": XApp {}. ", composite.name)).await?;
    }

    let pinned = json!({"spec": {"compositionUpdatePolicy": "Manual"}});
    let pinned = cluster.patch(&composite, pinned).await?;
    let revision = pinned.text("/spec/compositionRevisionRef/name");
    let revision = Ref::new(
        "apiextensions.crossplane.io/v1",
        "CompositionRevision",
        revision,
    );
    until_refused(&cluster, &revision, "is used by 1 object").await?;
    cluster.delete_in_use(&composition).await?;
    cluster.until_gone(&revision).await?;

    cluster.delete(&composite).await?;
    until_free(&cluster, &xrd).await?;
    cluster.delete(&xrd).await?;
    for held in &going {
        hold(&cluster, held, false).await?;
    }
    cluster.until_gone(&xrd).await
}

#[tokio::test]
async fn packages_go_once_nothing_needs_them() -> Result<()> {
    const GROUP: &str = "removal.example.org";
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let platform = Platform::new("removal-unused");
    let composition = platform.composition("main", [platform.config_map("one")]);
    let contents = Package::new("Configuration").with([platform.xrd(), composition.clone()]);
    let unused = install(&cluster, &registry, "Configuration", "unused:v1", &contents).await?;
    let kinds = ["ProviderConfig", "ProviderConfigUsage"];
    let contents = Package::new("Provider").with(kinds.map(|kind| crd(GROUP, kind)));
    let provider = install(&cluster, &registry, "Provider", "removal:v1", &contents).await?;
    cluster.until_established(&unused).await?;
    cluster.until_established(&provider).await?;
    let [config, leftover] = kinds.map(|kind| Ref::new(&format!("{GROUP}/v1"), kind, "default"));
    for target in [&config, &leftover] {
        cluster.apply(&object(target, json!({}))).await?;
    }

    cluster.delete(&unused).await?;
    // Only its provider can remove a ProviderConfig's finalizer, so that has to stay until it has.
    hold(&cluster, &config, true).await?;
    cluster.delete(&config).await?;
    until_refused(&cluster, &provider, ": ProviderConfig default. ").await?;
    hold(&cluster, &config, false).await?;
    cluster.delete(&provider).await?;
    for target in [
        Ref::of(&platform.xrd())?,
        Ref::of(&composition)?,
        crd_named(&format!("providerconfigusages.{GROUP}")),
    ] {
        cluster.until_gone(&target).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_uninstall_leaves_no_guard_that_fails_closed() -> Result<()> {
    const CHART: [&str; 2] = [
        "--webhook-service-name=crossplane-webhooks",
        "--own-webhook-owner=chart",
    ];
    // These see only objects with an annotation that anybody can remove.
    const FOR_MARKS: [&str; 2] = [
        "preventdestroy.lifecycle.crossplane.io",
        "keep.lifecycle.crossplane.io",
    ];
    let rig = Rig::start().await?;
    let ours = [Ref::webhooks("crossplane-guards"), Ref::owners_webhooks()];
    let fails_closed = |it: &Value| {
        it.items("/webhooks")
            .iter()
            .filter(|it| !FOR_MARKS.contains(&it.text("/name")))
            .any(|it| it["failurePolicy"] == "Fail")
    };

    // Upstream's chart has nothing that they could belong to.
    rig.init(&CHART[..1]).await?;
    for target in &ours {
        let stored = rig.get(target).await?;
        assert!(!stored.items("/webhooks").is_empty() && !fails_closed(&stored));
    }
    let role = Ref::new("rbac.authorization.k8s.io/v1", "ClusterRole", "chart");
    let role = rig.apply_now(&object(&role, json!({}))).await?;
    rig.init(&CHART).await?;
    for target in &ours {
        let stored = rig.get(target).await?;
        assert!(fails_closed(&stored));
        assert_eq!(stored.text("/metadata/ownerReferences/0/uid"), role.uid());
    }
    Ok(())
}

#[tokio::test]
async fn the_crds_of_an_empty_control_plane_can_be_deleted() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let replica = service.backend(&rig, &["--webhooks-only"]).await?;
    service.select([&replica]);
    rig.apply(&Platform::new("empty").xrd()).await?;
    let all = rig
        .list("apiextensions.k8s.io/v1", "CustomResourceDefinition")
        .await?;
    let all = all.iter().map(Ref::of).collect::<Result<Vec<_>>>()?;
    remove(&rig, &all, "Background").await
}
