//! The Lock, and the packages that others bring with them.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Package, Rig, pkg, shared};
use crossplane_testkit::{Registry, eventually};
use futures::TryStreamExt;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, WatchEvent, WatchParams};
use serde_json::{Value, json};

use super::install;

const KIND: &str = "Configuration";

fn needing(registry: &Registry, dependencies: &[(&str, &str)]) -> Package {
    let sources: Vec<_> = dependencies
        .iter()
        .map(|(name, _)| format!("{}/acme/{name}", registry.address()))
        .collect();
    let stated: Vec<_> = sources
        .iter()
        .zip(dependencies)
        .map(|(source, (_, version))| (source.as_str(), *version))
        .collect();
    Package::new(KIND).needing(KIND, &stated)
}

async fn push_all(registry: &Registry, package: &Package, names: &[&str]) -> Result<()> {
    for name in names {
        package
            .push(&registry.address(), &format!("acme/{name}"))
            .await?;
    }
    Ok(())
}

async fn until_at(cluster: &Cluster, name: &str, version: &str) -> Result<()> {
    let package = pkg(KIND, name);
    cluster
        .until(&package, &format!("to be at {version}"), |it| {
            it.text("/spec/package").ends_with(version)
        })
        .await?;
    cluster.until_healthy(&package).await.map(drop)
}

#[tokio::test]
async fn dependencies_are_installed_transitively_by_range_and_by_digest() -> Result<()> {
    let (cluster, registry, empty) = (
        shared().await?,
        Registry::start().await?,
        Package::new(KIND),
    );
    registry.set_page_size(2);
    push_all(
        &registry,
        &empty,
        &[
            "leaf:v1.0.0",
            "leaf:v1.1.0",
            "leaf:v1.2.0",
            "leaf:v1.9.0",
            "leaf:v2.0.0",
            "pinned:v1",
        ],
    )
    .await?;
    push_all(
        &registry,
        &needing(&registry, &[("leaf", "^1")]),
        &["branch:v1.0.0"],
    )
    .await?;
    let digest = empty.image("acme/pinned:v1").digest();
    let root = install(
        &cluster,
        &registry,
        KIND,
        "root:v1",
        &needing(&registry, &[("branch", "*"), ("pinned", &digest)]),
    )
    .await?;

    let revision = cluster.get(&cluster.until_healthy(&root).await?).await?;
    assert_eq!(
        [
            &revision["status"]["foundDependencies"],
            &revision["status"]["installedDependencies"]
        ],
        [3, 3]
    );
    until_at(&cluster, "acme-leaf", ":v1.9.0").await?;
    until_at(&cluster, "acme-pinned", &format!("@{digest}")).await
}

#[tokio::test]
async fn a_conflict_a_cycle_or_a_duplicate_is_named_and_fails_only_its_own() -> Result<()> {
    let (cluster, registry, empty) = (
        shared().await?,
        Registry::start().await?,
        Package::new(KIND),
    );
    push_all(&registry, &empty, &["wanted:v1.0.0", "wanted:v2.0.0"]).await?;
    let content = install(
        &cluster,
        &registry,
        KIND,
        "content:v1",
        &needing(&registry, &[("wanted", "^1")]),
    )
    .await?;
    cluster.until_healthy(&content).await?;

    let greedy = install(
        &cluster,
        &registry,
        KIND,
        "greedy:v1",
        &needing(&registry, &[("wanted", "^2")]),
    )
    .await?;
    let words = [
        "wanted is at v1.0.0",
        r#"content needs "^1""#,
        r#"greedy needs "^2""#,
        "--enable-dependency-version-upgrades",
    ];
    cluster.until_false(&greedy, "Healthy", &words).await?;
    let lost = install(
        &cluster,
        &registry,
        KIND,
        "lost:v1",
        &needing(&registry, &[("absent", "*")]),
    )
    .await?;
    cluster
        .until_false(&lost, "Healthy", &["there is no repository", "acme/absent"])
        .await?;

    push_all(
        &registry,
        &needing(&registry, &[("hen", "*")]),
        &["egg:v1.0.0"],
    )
    .await?;
    let hen = install(
        &cluster,
        &registry,
        KIND,
        "hen:v1.0.0",
        &needing(&registry, &[("egg", "*")]),
    )
    .await?;
    for member in [hen, pkg(KIND, "acme-egg")] {
        cluster
            .until_false(
                &member,
                "Healthy",
                &["depend on each other", "acme/egg needs", "acme/hen needs"],
            )
            .await?;
    }

    let (one, other) = (
        install(&cluster, &registry, KIND, "twin:v1", &empty).await?,
        pkg(KIND, "other-twin"),
    );
    cluster
        .install_package(
            &other,
            &format!("{}/acme/twin:v1", registry.address()),
            json!({}),
        )
        .await?;
    let names = [
        cluster.revision_of(&one).await?.name,
        cluster.revision_of(&other).await?.name,
    ];
    for twin in [&one, &other] {
        cluster
            .until_false(twin, "Healthy", &[&names[0], &names[1]])
            .await?;
    }

    push_all(&registry, &empty, &["late-leaf:v1.0.0"]).await?;
    let late = install(
        &cluster,
        &registry,
        KIND,
        "late:v1",
        &needing(&registry, &[("late-leaf", "*")]),
    )
    .await?;
    cluster.delete(&other).await?;
    for package in [late, content, one] {
        cluster.until_healthy(&package).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_gates_move_a_dependency_to_the_nearest_version_under_its_own_name() -> Result<()> {
    let (rig, registry, empty) = (
        Rig::start().await?,
        Registry::start().await?,
        Package::new(KIND),
    );
    let _leader = rig
        .leader(&["--enable-dependency-version-downgrades"])
        .await?;
    push_all(
        &registry,
        &empty,
        &["moved:v1.1.0", "moved:v2.0.0", "moved:v2.1.0"],
    )
    .await?;
    rig.until_healthy(&install(&rig, &registry, KIND, "moved:v1.0.0", &empty).await?)
        .await?;
    for (tagged, range, expected) in [("mover:v1", "^2", ":v2.0.0"), ("mover:v2", "^1", ":v1.1.0")]
    {
        let mover = install(
            &rig,
            &registry,
            KIND,
            tagged,
            &needing(&registry, &[("moved", range)]),
        )
        .await?;
        until_at(&rig, "moved", expected).await?;
        rig.until_healthy(&mover).await?;
    }
    assert_eq!(rig.list("pkg.crossplane.io/v1", KIND).await?.len(), 2);
    rig.until_condition(
        &pkg("Lock", "lock"),
        "Resolved",
        "True/DependencyResolutionSucceeded",
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn a_family_that_is_bumped_together_is_never_in_the_lock_twice_and_the_lock_follows_a_registry()
-> Result<()> {
    let (cluster, registry, mirror) = (
        shared().await?,
        Registry::start().await?,
        Registry::start().await?,
    );
    let lock = pkg("Lock", "lock");
    let start = cluster
        .get(&lock)
        .await?
        .text("/metadata/resourceVersion")
        .to_owned();
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(
        "pkg.crossplane.io",
        "v1beta1",
        "Lock",
    ));
    let changes = Api::<DynamicObject>::all_with(cluster.client().clone(), &kind)
        .watch(&WatchParams::default(), &start)
        .await?;

    let (parent, empty) = (pkg(KIND, "parent"), Package::new(KIND));
    for version in ["v1.0.0", "v2.0.0", "v3.0.0"] {
        let mut members = vec![
            install(
                &cluster,
                &registry,
                KIND,
                &format!("parent:{version}"),
                &empty,
            )
            .await?,
        ];
        for child in ["elder", "younger"] {
            let package = needing(&registry, &[("parent", version)]);
            members.push(
                install(
                    &cluster,
                    &registry,
                    KIND,
                    &format!("{child}:{version}"),
                    &package,
                )
                .await?,
            );
        }
        for member in &members {
            cluster.until_healthy(member).await?;
        }
    }
    assert_eq!(cluster.find(&pkg(KIND, "acme-parent")).await?, None);

    for child in ["elder", "younger"] {
        cluster.delete(&pkg(KIND, child)).await?;
    }
    let has_source = |lock: &Value, source: &str| {
        lock.items("/packages")
            .iter()
            .any(|it| it.text("/source").starts_with(source))
    };
    let [old, new] = [&registry, &mirror].map(|it| format!("{}/acme/", it.address()));
    eventually("the children to leave", || async {
        let lock = cluster.get(&lock).await?;
        ensure!(
            !has_source(&lock, &format!("{old}elder"))
                && !has_source(&lock, &format!("{old}younger"))
        );
        Ok(())
    })
    .await?;
    let revision = cluster.revision_of(&parent).await?;
    install(&cluster, &mirror, KIND, "parent:v3.0.0", &empty).await?;
    assert_eq!(cluster.until_healthy(&parent).await?, revision);

    let mut changes = std::pin::pin!(changes);
    while let Some(WatchEvent::Modified(changed)) = changes.try_next().await? {
        let mut seen = HashSet::new();
        let sources = changed
            .data
            .items("/packages")
            .iter()
            .map(|it| it.text("/source"));
        assert!(
            sources
                .filter(|it| it.starts_with(&old))
                .all(|it| seen.insert(it)),
            "{:#}",
            changed.data
        );
        if has_source(&changed.data, &new) {
            assert!(!has_source(&changed.data, &old));
            return Ok(());
        }
    }
    anyhow::bail!("the Lock did not follow the registry")
}

#[tokio::test]
async fn a_dependency_that_is_installed_with_a_tag_and_a_digest_is_not_installed_again()
-> Result<()> {
    let (cluster, registry, empty) = (
        shared().await?,
        Registry::start().await?,
        Package::new(KIND),
    );
    let reference = empty
        .push(&registry.address(), "acme/twofold:v1.0.0")
        .await?;
    let digest = empty.image("acme/twofold:v1.0.0").digest();
    let base = pkg(KIND, "my-twofold");
    cluster
        .install_package(&base, &format!("{reference}@{digest}"), json!({}))
        .await?;
    cluster.until_healthy(&base).await?;
    for (name, constraint) in [("by-range:v1", "^1"), ("by-digest:v1", &digest)] {
        let dependent = needing(&registry, &[("twofold", constraint)]);
        let dependent = install(&cluster, &registry, KIND, name, &dependent).await?;
        cluster.until_healthy(&dependent).await?;
    }
    assert_eq!(cluster.find(&pkg(KIND, "acme-twofold")).await?, None);
    Ok(())
}
