//! Revisions, and the objects that they install.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Package, Platform, Ref, Rig, Service, crd, pkg, shared};
use crossplane_testkit::{Registry, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{crd_named, install, mrd_named, object, webhook_for};
use crate::support::{PAUSED, READY, refused, set_paused};

fn platform_of(platform: &Platform, config_maps: &[&str]) -> Package {
    let templates = config_maps.iter().map(|name| platform.config_map(name));
    Package::new("Configuration").with([platform.xrd(), platform.composition("main", templates)])
}

#[tokio::test]
async fn a_configuration_is_installed_repaired_upgraded_and_trimmed() -> Result<()> {
    let (cluster, registry, platform) = (
        shared().await?,
        Registry::start().await?,
        Platform::new("packaged"),
    );
    let package = install(
        &cluster,
        &registry,
        "Configuration",
        "packaged:v1",
        &platform_of(&platform, &["a"]),
    )
    .await?;
    let first = cluster.until_healthy(&package).await?;
    cluster
        .apply(&object(
            &Ref::new("v1", "Namespace", platform.namespace()),
            json!({}),
        ))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    cluster.until_condition(&composite, "Ready", READY).await?;

    let composition = Ref::of(&platform.composition("main", []))?;
    let drift = json!({"metadata": {"labels": {"theirs": "1"}}, "spec": {"writeConnectionSecretsToNamespace": "drift"}});
    cluster.patch(&composition, drift).await?;
    let repaired = cluster
        .until(&composition, "to be repaired", |it| {
            it["spec"]["writeConnectionSecretsToNamespace"].is_null()
        })
        .await?;
    assert_eq!(repaired["metadata"]["labels"]["theirs"], "1");
    for labels in [json!({"team": "a"}), Value::Null] {
        cluster
            .patch(&package, json!({"spec": {"commonLabels": labels}}))
            .await?;
        cluster
            .until(&composition, "to follow commonLabels", |it| {
                it["metadata"]["labels"]["team"] == labels["team"]
            })
            .await?;
    }

    set_paused(&cluster, &package, true).await?;
    install(
        &cluster,
        &registry,
        "Configuration",
        "packaged:v2",
        &platform_of(&platform, &["a", "b"]),
    )
    .await?;
    let paused = cluster
        .until(&package, "to be paused", |it| {
            it.condition("Synced")["observedGeneration"] == it["metadata"]["generation"]
        })
        .await?;
    assert_eq!(
        (
            paused.state("Synced"),
            paused.text("/status/currentRevision")
        ),
        (PAUSED.to_owned(), &*first.name)
    );
    set_paused(&cluster, &package, false).await?;
    cluster.composed(&composite, "b").await?;

    // The last version holds nothing, and both revisions that did are then past the history limit.
    for tagged in ["packaged:v3", "packaged:v4"] {
        install(
            &cluster,
            &registry,
            "Configuration",
            tagged,
            &Package::new("Configuration"),
        )
        .await?;
        cluster.until_healthy(&package).await?;
    }
    cluster.until_gone(&first).await?;
    let kept = cluster
        .until(&composition, "to have one owner", |it| {
            it.items("/metadata/ownerReferences").len() == 1
        })
        .await?;
    assert_eq!(
        (kept.uid(), kept.text("/metadata/ownerReferences/0/kind")),
        (repaired.uid(), "Configuration")
    );

    cluster.let_go(&Ref::of(&platform.xrd())?, true).await?;
    cluster.delete_in_use(&package).await?;
    cluster.until_gone(&composite).await
}

#[tokio::test]
async fn control_of_crds_passes_on_while_the_old_revision_is_deleted_and_recreated() -> Result<()> {
    const GROUP: &str = "handover.example.org";
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let provider =
        Package::new("Provider").with([crd(GROUP, "Disk"), crd(GROUP, "ProviderConfig")]);
    let package = install(&cluster, &registry, "Provider", "handover:v0", &provider).await?;
    cluster
        .until_false(&package, "Healthy", &["cannot run", "no kubelet"])
        .await?;
    let mut resources = Vec::new();
    for kind in ["Disk", "ProviderConfig"] {
        let resource = cluster
            .apply(&object(
                &Ref::new(&format!("{GROUP}/v1"), kind, "precious"),
                json!({}),
            ))
            .await?;
        resources.push((cluster.get(&resource).await?.uid().to_owned(), resource));
    }

    for (version, propagation) in [(1, "Background"), (2, "Foreground"), (3, "Background")] {
        let old = cluster.until_established(&package).await?;
        let uid = cluster.get(&old).await?.uid().to_owned();
        cluster
            .delete_with(&old, &json!({"propagationPolicy": propagation}))
            .await?;
        if version > 1 {
            cluster
                .until(&old, "to be made anew", |it| it.uid() != uid)
                .await?;
        }
        install(
            &cluster,
            &registry,
            "Provider",
            &format!("handover:v{version}"),
            &provider,
        )
        .await?;
        let new = cluster.until_established(&package).await?;
        for plural in ["disks", "providerconfigs"] {
            let is_controller =
                |owner: &Value| owner["controller"] == true && owner["name"] == *new.name;
            let definition = crd_named(&format!("{plural}.{GROUP}"));
            cluster
                .until(&definition, "to pass on", |it| {
                    it.items("/metadata/ownerReferences")
                        .iter()
                        .any(is_controller)
                })
                .await?;
        }
    }
    for (uid, resource) in resources {
        assert_eq!(cluster.get(&resource).await?.uid(), uid);
    }
    Ok(())
}

#[tokio::test]
async fn a_revision_waits_for_its_user_for_crossplane_and_for_objects_that_another_controls()
-> Result<()> {
    const GROUP: &str = "waiting.example.org";
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let demanding =
        Package::new("Provider").describing(&json!({"spec": {"crossplane": {"version": ">=v9"}}}));
    let reference = demanding
        .with([crd(GROUP, "Disk")])
        .push(&registry.address(), "acme/waiting:v1")
        .await?;
    let (package, disks) = (
        pkg("Provider", "waiting"),
        mrd_named(&format!("disks.{GROUP}")),
    );
    cluster
        .install_package(
            &package,
            &reference,
            json!({"revisionActivationPolicy": "Manual"}),
        )
        .await?;
    cluster
        .until_false(&package, "Healthy", &[">=v9", "v2.5.0"])
        .await?;
    cluster
        .patch(
            &package,
            json!({"spec": {"ignoreCrossplaneConstraints": true}}),
        )
        .await?;
    let revision = cluster.until_established(&package).await?;
    assert_eq!(
        cluster.get(&package).await?.state("Installed"),
        "False/InactivePackageRevision"
    );
    assert_eq!(cluster.find(&disks).await?, None);
    cluster
        .patch(&revision, json!({"spec": {"desiredState": "Active"}}))
        .await?;
    cluster
        .until_condition(&disks, "Established", "True/EstablishedManagedResource")
        .await?;

    let rival = Package::new("Provider").with([crd(GROUP, "Cable"), crd(GROUP, "Disk")]);
    let rival = install(&cluster, &registry, "Provider", "rival:v1", &rival).await?;
    cluster
        .until_false(
            &rival,
            "Healthy",
            &["disks", "controlled by", &revision.name],
        )
        .await?;
    assert_eq!(
        cluster.find(&mrd_named(&format!("cables.{GROUP}"))).await?,
        None
    );
    Ok(())
}

#[tokio::test]
async fn what_was_installed_is_restored_and_a_new_leader_writes_nothing() -> Result<()> {
    const GROUP: &str = "steady.example.org";
    let (rig, registry, platform) = (
        Rig::start().await?,
        Registry::start().await?,
        Platform::new("steady"),
    );
    let provider = Package::new("Provider").with([
        crd(GROUP, "Disk"),
        crd(GROUP, "ProviderConfig"),
        webhook_for(GROUP, "Ignore"),
    ]);
    let function = Package::new("Function");
    let mut flags = vec!["--activation=*".to_owned()];
    for (kind, package) in [
        ("provider", provider),
        ("function", function),
        ("configuration", platform_of(&platform, &["a"])),
    ] {
        flags.push(format!(
            "--{kind}={}",
            package
                .push(&registry.address(), &format!("acme/{kind}:v1"))
                .await?
        ));
    }
    rig.init(&flags.iter().map(String::as_str).collect::<Vec<_>>())
        .await?;
    let first = rig.leader(&[]).await?;
    let packages = ["Provider", "Function", "Configuration"]
        .map(|it| pkg(it, &format!("acme-{}", it.to_lowercase())));
    for package in &packages[..2] {
        rig.stand_in_for_pods(&rig.revision_of(package).await?)
            .await?;
    }

    let (disks, hooks) = (
        crd_named(&format!("disks.{GROUP}")),
        Ref::webhooks("crossplane-provider-acme-provider"),
    );
    let schema = "/spec/versions/0/schema/openAPIV3Schema/x-kubernetes-preserve-unknown-fields";
    for target in [
        disks.clone(),
        mrd_named(&disks.name),
        crd_named(&format!("providerconfigs.{GROUP}")),
    ] {
        rig.until_present(&target).await?;
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]);
        rig.patch(&target, json!({"spec": {"versions": versions}}))
            .await?;
        rig.until_field(&target, schema, true).await?;
        rig.until_field(&disks, schema, true).await?;
    }
    rig.until_present(&hooks).await?;
    rig.delete(&hooks).await?;
    rig.until_field(
        &hooks,
        "/webhooks/0/clientConfig/service/name",
        "acme-provider",
    )
    .await?;
    for package in &packages {
        rig.until_healthy(package).await?;
    }
    rig.until_condition(
        &Ref::of(&platform.xrd())?,
        "Offered",
        "True/WatchingCompositeResourceClaim",
    )
    .await?;
    let is_current = |condition| {
        move |it: &Value| {
            it.condition(condition)["observedGeneration"] == it["metadata"]["generation"]
        }
    };
    rig.until(
        &mrd_named(&disks.name),
        "to settle",
        is_current("Established"),
    )
    .await?;
    rig.until(&pkg("Lock", "lock"), "to settle", is_current("Resolved"))
        .await?;

    let second = rig.replica(&["--sync-interval=200ms"]).await?;
    first.process.signal(Signal::TERM)?;
    eventually("the successor to resync", || async {
        let metrics = second.endpoints.metrics().await?;
        for kind in [
            "providerrevision",
            "functionrevision",
            "configurationrevision",
            "provider",
            "lock",
        ] {
            ensure!(metrics.reconciles(&format!("packages/{kind}.pkg.crossplane.io")) > 5.0);
        }
        Ok(())
    })
    .await?;
    assert!(second.writes().is_empty(), "{:#?}", second.writes());
    Ok(())
}

#[tokio::test]
async fn init_moves_the_package_of_a_source_whatever_its_name() -> Result<()> {
    let rig = Rig::start().await?;
    rig.install_package(
        &pkg("Function", "renamed"),
        "a.invalid/acme/other:v1",
        json!({}),
    )
    .await?;
    let (new, other) = ("a.invalid/acme/function:v2", "a.invalid/acme/other:v2");
    rig.init(&[&format!("--function={new},{other}")]).await?;
    let functions = rig.list("pkg.crossplane.io/v1", "Function").await?;
    assert_eq!(
        functions
            .iter()
            .map(|it| it.text("/spec/package"))
            .collect::<Vec<_>>(),
        [new, other]
    );
    Ok(())
}

#[tokio::test]
async fn a_provider_that_has_resources_cannot_be_deleted() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let service = Service::start(&rig).await?;
    let replica = service
        .backend(&rig, &["--enable-provider-deletion-protection"])
        .await?;
    service.select([&replica]);
    let provider = Package::new("Provider").with([crd("guarded.example.org", "Disk")]);
    let package = install(&rig, &registry, "Provider", "guarded:v1", &provider).await?;
    let disk = rig
        .apply(&object(
            &Ref::new("guarded.example.org/v1", "Disk", "d"),
            json!({}),
        ))
        .await?;

    let is_in_use = |it: &Value| it["metadata"]["labels"]["crossplane.io/in-use"] == "true";
    rig.until(&package, "to be protected", is_in_use).await?;
    rig.let_go(&package, true).await?;
    assert!(
        refused(&rig, &package)
            .await?
            .contains("Disk.guarded.example.org")
    );
    rig.delete(&disk).await?;
    rig.until(&package, "to be free", |it| !is_in_use(it))
        .await?;
    rig.delete(&package).await.map(drop)
}
