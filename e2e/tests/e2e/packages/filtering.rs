//! Choosing among a provider's APIs.

mod needs;
mod packed;
mod removal;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Cluster, Local, ObjectExt, Package, Platform, Ref, Rig, crd, crossplane, merged, pkg,
};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{crd_named, mrd_named, object, own};
use crate::support::{READY, until_failed};

const QUICK: [&str; 2] = ["--cluster-runs-pods=false", "--api-removal-delay=1s"];
const GROUP: &str = "cloud.example.org";

/// A managed resource with the stored version `v1`, and `v1alpha1`.
fn managed(group: &str, kind: &str) -> Value {
    let mut definition = merged(
        crd(group, kind),
        &json!({"spec": {"names": {"categories": ["managed"]}}}),
    );
    let stored = definition["spec"]["versions"][0].clone();
    definition["spec"]["versions"] = json!([
        stored,
        merged(
            stored.clone(),
            &json!({"name": "v1alpha1", "storage": false})
        )
    ]);
    definition
}

/// A provider with these managed resources, a ProviderConfig, and a Ledger that is not managed.
fn provider(kinds: &[&str], capabilities: &[&str]) -> Package {
    Package::new("Provider")
        .describing(&json!({"spec": {"capabilities": capabilities}}))
        .with(kinds.iter().map(|kind| managed(GROUP, kind)))
        .with([crd(GROUP, "ProviderConfig"), crd(GROUP, "Ledger")])
}

fn including(plurals: &[&str]) -> Value {
    json!({"includedAPIs": [{"group": format!("*.{GROUP}"), "resources": plurals}]})
}

async fn install(
    cluster: &Cluster,
    registry: &Registry,
    tagged: &str,
    package: &Package,
    lists: Value,
) -> Result<Ref> {
    let reference = package
        .push(&registry.address(), &format!("acme/{tagged}"))
        .await?;
    let target = pkg("Provider", tagged.split(':').next().unwrap_or_default());
    cluster.install_package(&target, &reference, lists).await?;
    Ok(target)
}

async fn set_lists(cluster: &Cluster, provider: &Ref, lists: Value) -> Result<Value> {
    cluster.patch(provider, json!({ "spec": lists })).await
}

/// Waits for the counts of those that are installed, filtered out and kept, with none being removed.
async fn until_counts(cluster: &Cluster, provider: &Ref, counts: [u8; 3]) -> Result<Value> {
    cluster
        .until(provider, &format!("to count {counts:?}"), |it| {
            let apis = &it["status"]["apis"];
            json!([apis["installed"], apis["filteredOut"], apis["keptInUse"]]) == json!(counts)
                && apis["removing"] == 0
        })
        .await
}

fn named(plural: &str) -> String {
    format!("{plural}.{GROUP}")
}

fn role_of(revision: &Ref) -> Ref {
    let name = format!("crossplane:provider:{}:system", revision.name);
    Ref::new("rbac.authorization.k8s.io/v1", "ClusterRole", &name)
}

fn policy(name: &str, pattern: &str) -> Value {
    let target = Ref::new(
        "apiextensions.crossplane.io/v1alpha1",
        "ManagedResourceActivationPolicy",
        name,
    );
    object(&target, json!({"spec": {"activate": [pattern]}}))
}

fn thing(kind: &str, name: &str) -> Value {
    object(&Ref::new(&format!("{GROUP}/v1"), kind, name), json!({}))
}

async fn until_creatable(cluster: &Cluster, object: &Value) -> Result<Ref> {
    eventually("a creation", || cluster.apply_now(object)).await?;
    Ref::of(object)
}

/// Waits until a kind's versions that are served are these.
async fn until_served(cluster: &Cluster, plural: &str, versions: &[&str]) -> Result<Value> {
    cluster
        .until(
            &crd_named(&named(plural)),
            &format!("to serve {versions:?}"),
            |it| {
                let served = it
                    .items("/spec/versions")
                    .iter()
                    .filter(|it| it["served"] == true);
                served
                    .map(|it| it.text("/name"))
                    .eq(versions.iter().copied())
            },
        )
        .await
}

/// The exit's success, and all that `core apis` prints, with single spaces.
async fn core_apis(arguments: &[&str]) -> Result<(bool, String)> {
    let mut command = tokio::process::Command::from(crossplane()?);
    let ended = command
        .args(["core", "apis"])
        .args(arguments)
        .output()
        .await?;
    let text = String::from_utf8([ended.stdout, ended.stderr].concat())?;
    let words: Vec<_> = text.split(' ').filter(|it| !it.is_empty()).collect();
    Ok((ended.status.success(), words.join(" ")))
}

#[tokio::test]
async fn a_list_decides_what_a_safe_provider_gets_through_edits_and_an_upgrade() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let (_leader, _rbac) = (rig.leader(&QUICK).await?, rig.rbac_manager(&[]).await?);
    rig.apply(&policy("all", "*")).await?;
    let package = provider(&["Bucket", "Disk", "Queue"], &["safe-start"]);
    let lists = merged(
        including(&["bucket*", "typo"]),
        &json!({"excludedAPIs": [{"apiVersions": ["*alpha*"]}]}),
    );
    let target = install(&rig, &registry, "cloud:v1", &package, lists.clone()).await?;

    let counted = until_counts(&rig, &target, [3, 2, 0]).await?;
    assert_eq!(
        counted["status"]["apis"]["unmatchedPatterns"],
        json!(["spec.includedAPIs[0].resources[1] \"typo\""])
    );
    until_served(&rig, "buckets", &["v1"]).await?;
    until_served(&rig, "ledgers", &["v1"]).await?;
    let revision = rig.until_established(&target).await?;
    let role = role_of(&revision);
    let grants =
        |role: &Value, plural: &str| role.items("/rules/0/resources").contains(&plural.into());
    rig.until(&role, "to follow the list", |it| {
        grants(it, "buckets") && !grants(it, "disks")
    })
    .await?;
    let (deployment, told) = (
        own("apps/v1", "Deployment", &revision.name),
        own("v1", "ConfigMap", &format!("{}-apis", revision.name)),
    );
    let first = rig.until_present(&deployment).await?;
    let lines = |plurals: &[&str]| {
        plurals
            .iter()
            .flat_map(|it| [named(it), "/v1\n".into()])
            .collect::<String>()
    };
    rig.until_field(
        &told,
        "/data/enabled",
        lines(&["buckets", "ledgers", "providerconfigs"]),
    )
    .await?;

    // An XR says which list is in its way, and goes on once that is widened.
    let platform = Platform::new("filtered");
    platform.install(&rig).await?;
    let template = json!({"name": "disk", "base": {"apiVersion": format!("{GROUP}/v1"), "kind": "Disk"}, "readinessChecks": [{"type": "None"}]});
    rig.apply(&platform.composition("main", [template])).await?;
    let composite = rig.apply(&platform.composite("shop", json!({}))).await?;
    until_failed(
        &rig,
        &composite,
        &["Provider cloud", "resources: [disks]", "spec.includedAPIs"],
    )
    .await?;
    assert_eq!(rig.find(&crd_named(&named("disks"))).await?, None);
    set_lists(&rig, &target, including(&["buckets", "disks", "queues"])).await?;
    rig.until_condition(&composite, "Ready", READY).await?;
    rig.until_field(
        &told,
        "/data/enabled",
        lines(&["buckets", "disks", "ledgers", "providerconfigs", "queues"]),
    )
    .await?;
    rig.until(&role, "to follow the list", |it| grants(it, "disks"))
        .await?;
    assert_eq!(rig.get(&deployment).await?["spec"], first["spec"]);

    // Two kinds go for one restart, and the one with an object stays.
    set_lists(&rig, &target, including(&["none"])).await?;
    until_counts(&rig, &target, [2, 2, 1]).await?;
    rig.until_field(
        &told,
        "/data/enabled",
        lines(&["disks", "ledgers", "providerconfigs"]),
    )
    .await?;
    let restarts = "/spec/template/metadata/annotations/pkg.crossplane.io~1api-restarts";
    assert_eq!(
        rig.until_field(&deployment, restarts, "1").await?["metadata"]["generation"],
        2
    );
    assert_eq!(rig.find(&crd_named(&named("buckets"))).await?, None);
    assert_eq!(
        rig.get(&mrd_named(&named("buckets"))).await?["spec"]["state"],
        "Inactive"
    );
    until_creatable(&rig, &thing("Disk", "another")).await?;
    let kubeconfig = rig.server().kubeconfig().to_string_lossy();
    let (_, table) = core_apis(&["cloud", "--kubeconfig", &kubeconfig]).await?;
    assert!(
        table.contains("KeptInUse not in includedAPIs, but has objects"),
        "{table}"
    );

    let next = provider(&["Bucket", "Disk", "Queue", "Topic"], &["safe-start"]);
    let reference = next.push(&registry.address(), "acme/cloud:v2").await?;
    set_lists(&rig, &target, json!({"package": reference})).await?;
    until_counts(&rig, &target, [2, 3, 1]).await?;
    assert_eq!(rig.find(&crd_named(&named("topics"))).await?, None);
    Ok(())
}

#[tokio::test]
async fn a_version_that_a_revision_uses_is_served_whatever_the_list_says() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let _leader = rig.leader(&QUICK).await?;
    let lists = json!({"includedAPIs": [{"apiVersions": ["v1"]}]});
    install(
        &rig,
        &registry,
        "cloud:v1",
        &provider(&["Bucket", "Disk"], &["safe-start"]),
        lists,
    )
    .await?;
    until_served(&rig, "buckets", &["v1"]).await?;
    let template = json!({"name": "old", "base": {"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "Bucket"}});
    rig.apply(&Platform::new("old").composition("main", [template]))
        .await?;
    until_served(&rig, "buckets", &["v1", "v1alpha1"]).await?;
    until_served(&rig, "disks", &["v1"]).await.map(drop)
}

#[tokio::test]
async fn a_provider_without_safe_start_gets_stubs_and_a_mistake_removes_nothing() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let _leader = rig.leader(&QUICK).await?;
    let lists = merged(
        including(&["buckets"]),
        &json!({"excludedAPIs": [{"apiVersions": ["*alpha*"]}]}),
    );
    let target = install(
        &rig,
        &registry,
        "cloud:v1",
        &provider(&["Bucket", "Disk"], &[]),
        lists,
    )
    .await?;
    until_counts(&rig, &target, [3, 1, 0]).await?;
    let whole = until_served(&rig, "buckets", &["v1", "v1alpha1"]).await?;
    let until_refused = async |kind| {
        let refusal = || async {
            let error = format!(
                "{:#}",
                rig.create(&thing(kind, "early"), "dryRun=All")
                    .await
                    .err()
                    .context("it is accepted")?
            );
            ensure!(error.contains("to its spec.includedAPIs"), "{error}");
            Ok(())
        };
        eventually("the stub's refusal", refusal).await
    };
    until_refused("Disk").await?;

    // No webhook stands in the way here.
    for (lists, words) in [
        (json!({"includedAPIs": []}), "is empty"),
        (including(&["disks", "["]), "resources[1]"),
    ] {
        set_lists(&rig, &target, lists).await?;
        rig.until_false(&target, "Healthy", &["spec.includedAPIs", words])
            .await?;
    }
    assert_eq!(
        rig.get(&crd_named(&named("buckets"))).await?["spec"],
        whole["spec"]
    );

    set_lists(&rig, &target, including(&["disks"])).await?;
    until_creatable(&rig, &thing("Disk", "late")).await?;
    rig.until_condition(&mrd_named(&named("buckets")), "Filtered", "True/Stubbed")
        .await?;
    until_refused("Bucket").await?;
    assert_eq!(
        rig.get(&crd_named(&named("buckets"))).await?.uid(),
        whole.uid()
    );

    set_lists(
        &rig,
        &target,
        json!({"includedAPIs": null, "excludedAPIs": null}),
    )
    .await?;
    until_creatable(&rig, &thing("Bucket", "late")).await?;
    rig.until(&target, "to count nothing", |it| {
        it["status"]["apis"].is_null()
    })
    .await
    .map(drop)
}

#[tokio::test]
async fn admission_refuses_mistakes_and_the_removal_of_what_has_objects() -> Result<()> {
    let (local, registry) = (Local::start(&[]).await?, Registry::start().await?);
    let cluster = local.cluster().await?;
    let target = install(
        &cluster,
        &registry,
        "cloud:v1",
        &provider(&["Bucket", "Disk", "Queue"], &[]),
        json!({}),
    )
    .await?;
    for (kind, name) in [
        ("Bucket", "a"),
        ("Bucket", "b"),
        ("Bucket", "c"),
        ("Disk", "a"),
    ] {
        until_creatable(&cluster, &thing(kind, name)).await?;
    }
    let stored = cluster.get(&target).await?;
    for (lists, words) in [
        (
            including(&["queues"]),
            "buckets.cloud.example.org (3), disks.cloud.example.org (1)",
        ),
        (
            json!({"excludedAPIs": [{"resources": ["d*"]}]}),
            "objects: disks.cloud.example.org (1).",
        ),
        (json!({"includedAPIs": []}), "spec.includedAPIs: is empty"),
        (
            json!({"excludedAPIs": [{"resource": ["queues"]}]}),
            "spec.excludedAPIs[0]: has \"resource\"",
        ),
        (
            including(&["a", "b[c"]),
            "spec.includedAPIs[0].resources[1]: \"b[c\" is not a glob",
        ),
    ] {
        // A standby may not have heard of the definitions yet, so this tries without storing.
        let edited = json!({"spec": merged(stored["spec"].clone(), &lists)});
        let refusal = || async {
            let error = format!(
                "{:#}",
                cluster
                    .dry_run(&target, edited.clone())
                    .await
                    .err()
                    .context("it is accepted")?
            );
            ensure!(error.contains(words), "{error}");
            Ok(())
        };
        eventually("a refusal", refusal).await?;
    }
    let fresh = object(
        &pkg("Provider", "fresh"),
        json!({"spec": {"package": "a/b:v1", "includedAPIs": []}}),
    );
    assert!(cluster.create(&fresh, "dryRun=All").await.is_err());
    set_lists(&cluster, &target, including(&["buckets", "disks"]))
        .await
        .map(drop)
}

#[tokio::test]
async fn filtered_members_of_a_family_share_their_provider_config() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let (_leader, _rbac) = (rig.leader(&QUICK).await?, rig.rbac_manager(&[]).await?);
    let family = json!({"metadata": {"labels": {"pkg.crossplane.io/provider-family": "cloud"}}, "spec": {"capabilities": ["safe-start"]}});
    let member = |objects: Vec<Value>| Package::new("Provider").describing(&family).with(objects);
    let config = member(vec![crd(GROUP, "ProviderConfig")]);
    install(&rig, &registry, "config:v1", &config, including(&["none"])).await?;
    let mut revisions = Vec::new();
    for (name, wanted, other) in [
        ("storage", "Bucket", "Disk"),
        ("messaging", "Queue", "Topic"),
    ] {
        let package = member(vec![managed(GROUP, wanted), managed(GROUP, other)]);
        let lists = including(&[&format!("{}s", wanted.to_lowercase())]);
        let target = install(&rig, &registry, &format!("{name}:v1"), &package, lists).await?;
        revisions.push(rig.until_established(&target).await?);
    }
    for revision in revisions {
        let role = role_of(&revision);
        let expected = ["buckets", "providerconfigs", "queues"]
            .map(|it| [it.to_owned(), format!("{it}/status")]);
        rig.until_field(&role, "/rules/0/resources", expected.concat())
            .await?;
    }
    until_creatable(&rig, &thing("ProviderConfig", "default"))
        .await
        .map(drop)
}

#[tokio::test]
async fn a_list_is_previewed_with_no_cluster() -> Result<()> {
    let (registry, folder) = (Registry::start().await?, tempfile::tempdir()?);
    let reference = provider(&["Bucket", "Disk"], &["safe-start"])
        .push(&registry.address(), "acme/cloud:v1")
        .await?;
    let file = folder
        .path()
        .join("provider.yaml")
        .to_string_lossy()
        .into_owned();
    let with = |entry| {
        format!(
            "kind: Namespace\n---\nkind: Provider\nspec:\n  package: {reference}\n  includedAPIs:\n  - {entry}\n"
        )
    };
    let sound = with("{resources: [bucket*, pails], apiVersions: [v1]}");
    let expected = "API VERSIONS STATE REASON
buckets.cloud.example.org v1 Installed in includedAPIs; not served: v1alpha1
disks.cloud.example.org - FilteredOut not in includedAPIs
ledgers.cloud.example.org v1 Installed not a managed resource
providerconfigs.cloud.example.org v1 Installed not a managed resource

3 installed, 1 filtered out, 0 kept in use, 0 being removed
spec.includedAPIs[0].resources[1] \"pails\" matches nothing
";
    for (text, works, words) in [
        (sound.clone(), true, expected),
        (
            format!("\u{feff}{}", sound.replace('\n', "\r\n")),
            true,
            expected,
        ),
        (
            with("{resource: [buckets]}"),
            false,
            "spec.includedAPIs[0]: has \"resource\"",
        ),
        (with("{resources: [\"[\"]}"), false, "is not a glob"),
        (with("{resources: [*]}"), false, "line 7"),
        (String::new(), false, "it has 0 objects with"),
        (sound.replace("cloud:v1", "cloud:v9"), false, "cannot fetch"),
    ] {
        std::fs::write(&file, &text)?;
        let (worked, output) = core_apis(&["--file", &file]).await?;
        assert!(
            worked == works && output.contains(words),
            "{text}\n{output}"
        );
    }
    let (_, json) = core_apis(&["--package", &reference, "--output=json"]).await?;
    assert_eq!(
        serde_json::from_str::<Value>(&json)?["apis"][0]["state"],
        "Inactive"
    );
    Ok(())
}
