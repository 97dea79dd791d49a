//! A control plane comes back from a backup, into another cluster.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Cluster, NAMESPACE, ObjectExt, Package, Platform, Ref, Rig, Role, Scope, Service, crd, merged,
    pkg, shared, status_code, usage_of,
};
use crossplane_testkit::function::RequestExt;
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use crate::gitops::{is_current, nested, patching};
use crate::packages::{install, object};
use crate::pipelines::config_maps;
use crate::support::{READY, SYNCED, set_paused, set_value, until_failed, until_reconciled};

const PLATFORMS: [&str; 4] = ["named", "unnamed", "piped", "modern"];
const AUTHORITY: [&str; 3] = [
    "crossplane-root-ca",
    "crossplane-tls-server",
    "crossplane-tls-client",
];

/// What is backed up, besides the platforms' own kinds.
const KINDS: [(&str, &[&str]); 8] = [
    ("v1", &["ConfigMap", "Secret", "Service"]),
    ("apps/v1", &["Deployment"]),
    ("apiextensions.k8s.io/v1", &["CustomResourceDefinition"]),
    (
        "apiextensions.crossplane.io/v1",
        &[
            "CompositeResourceDefinition",
            "Composition",
            "CompositionRevision",
        ],
    ),
    (
        "apiextensions.crossplane.io/v1alpha1",
        &["ManagedResourceDefinition"],
    ),
    ("protection.crossplane.io/v1beta1", &["Usage"]),
    (
        "pkg.crossplane.io/v1",
        &[
            "Provider",
            "ProviderRevision",
            "Configuration",
            "ConfigurationRevision",
        ],
    ),
    ("pkg.crossplane.io/v1beta1", &["Lock"]),
];

/// Installs packages, and claims and XRs in both modes.
async fn populate(cluster: &Cluster, registry: &Registry) -> Result<()> {
    let [named, unnamed, piped, _] = PLATFORMS.map(Platform::new);
    let modern = Platform::scoped("modern", Scope::Namespaced);
    let provider = Package::new("Provider").with([crd("cloud.example.org", "Disk")]);
    for tag in ["cloud:v1.0.0", "cloud:v2.0.0"] {
        let package = install(cluster, registry, "Provider", tag, &provider).await?;
        cluster.until_established(&package).await?;
    }
    let mut anonymous = ["a", "b"].map(|name| unnamed.config_map(name));
    anonymous = anonymous.map(|template| merged(template, &json!({"name": null})));
    let configuration = Package::new("Configuration")
        .needing(
            "Provider",
            &[(&format!("{}/acme/cloud", registry.address()), ">=1")],
        )
        .with([unnamed.xrd(), unnamed.composition("main", anonymous)]);
    cluster.apply(&namespace("unnamed")).await?;
    install(
        cluster,
        registry,
        "Configuration",
        "platform:v1",
        &configuration,
    )
    .await?;

    for platform in [&named, &piped, &modern] {
        platform.install(cluster).await?;
    }
    let step = patching(&[piped.config_map("a"), nested(&unnamed)]);
    cluster.apply(&piped.pipeline("main", [step])).await?;
    let step = patching(&[modern.config_map("a")]);
    cluster.apply(&modern.pipeline("main", [step])).await?;
    cluster
        .apply(&modern.composite("shop", json!({"value": "1"})))
        .await?;

    let details = json!({"connectionDetails": [{"name": "value", "fromFieldPath": "data.value"}]});
    let mut templates = vec![merged(named.config_map("a"), &details)];
    for (name, policy) in [("pinned", "Manual"), ("following", "Automatic")] {
        let secrets = json!({"spec": {"writeConnectionSecretsToNamespace": "named"}});
        let composition = merged(named.composition("main", templates.clone()), &secrets);
        cluster.apply(&composition).await?;
        let spec = json!({"value": "1", "compositionUpdatePolicy": policy, "writeConnectionSecretToRef": {"name": name}});
        let claim = cluster.apply(&named.claim(name, spec)).await?;
        cluster.until_condition(&claim, "Ready", READY).await?;
        templates.push(nested(&piped));
    }
    let following = cluster
        .composite_of(&Ref::of(&named.claim("following", json!({})))?)
        .await?;
    cluster.composed(&following, "inner").await?;

    let secret = |name| Ref::new("v1", "Secret", name).within("named");
    let by = json!({"spec": {"by": {"apiVersion": "v1", "kind": "Secret", "resourceRef": {"name": "following"}}}});
    let usage = merged(usage_of(&secret("pinned"), "precious"), &by);
    let usage = cluster.apply(&usage).await?;
    cluster.until_condition(&usage, "Ready", READY).await?;
    Ok(())
}

fn namespace(name: &str) -> Value {
    object(&Ref::new("v1", "Namespace", name), json!({}))
}

async fn everything(cluster: &Cluster) -> Result<Vec<Value>> {
    let versions = PLATFORMS.map(|name| Platform::new(name).api_version());
    let own = versions
        .iter()
        .map(|it| (it.as_str(), &["App", "XApp"][..]));
    let mut all = Vec::new();
    for (api_version, kinds) in KINDS.into_iter().chain(own) {
        for kind in kinds {
            all.extend(cluster.list(api_version, kind).await?);
        }
    }
    all.retain(|it| match it.text("/metadata/namespace") {
        "" => !it.text("/metadata/name").ends_with(".crossplane.io"),
        NAMESPACE => it["kind"] != "ConfigMap",
        other => PLATFORMS.contains(&other),
    });
    Ok(all)
}

/// What must be the same after a restore: which objects there are, what they hold, and what controls them.
fn summaries(objects: &[Value]) -> Result<BTreeMap<String, Value>> {
    let summary = |it: &Value| {
        let owners = it.items("/metadata/ownerReferences").iter();
        let mut keeps = owners.filter(|owner| owner["controller"] == true || it["kind"] == "Usage");
        let keeper = keeps.next().map(|owner| [&owner["kind"], &owner["name"]]);
        // A Service gets a new address, and a pod is told its revision's UID.
        let spec = match it.text("/kind") {
            "Service" | "Deployment" => &it["spec"]["selector"],
            _ => &it["spec"],
        };
        let mut locked: Vec<_> = it.items("/packages").iter().map(Value::to_string).collect();
        locked.sort();
        let name = format!("{} {}", it.text("/apiVersion"), Ref::of(it)?);
        Ok((
            name,
            json!([keeper, spec, it["data"], locked, it.is_deleting()]),
        ))
    };
    objects.iter().map(summary).collect()
}

async fn until_settled(cluster: &Cluster) -> Result<Vec<Value>> {
    eventually("everything to be current", || async {
        let all = everything(cluster).await?;
        // There are no pods, so the provider's runtime never is.
        for it in all
            .iter()
            .filter(|it| it["kind"] != "Provider" && it["kind"] != "Deployment")
        {
            let is_unsynced = it.condition("Synced")["status"] == "False";
            ensure!(is_current(it) && !is_unsynced, "{it:#}");
        }
        Ok(all)
    })
    .await
}

/// An object as Velero brings it back.
pub fn as_restored(object: &Value) -> Value {
    let metadata = json!({
        "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "generateName": null,
        "ownerReferences": null, "managedFields": null, "labels": {"velero.io/restore-name": "monday"},
    });
    let mut restored = merged(
        object.clone(),
        &json!({"metadata": metadata, "status": null}),
    );
    if object["kind"] == "Service" {
        restored = merged(
            restored,
            &json!({"spec": {"clusterIP": null, "clusterIPs": null}}),
        );
    }
    restored
}

/// Creates objects in their order, each as soon as its kind is served. One that exists is left alone.
pub async fn restore(cluster: &Cluster, mut objects: Vec<Value>) -> Result<()> {
    let deadline = std::time::Instant::now() + crossplane_testkit::PATIENCE;
    while !objects.is_empty() {
        let mut unserved = Vec::new();
        for object in objects {
            match cluster.create(&object, "fieldManager=velero").await {
                Err(error) if status_code(&error) == Some(409) => {}
                Err(error) if status_code(&error) == Some(404) && deadline.elapsed().is_zero() => {
                    unserved.push(object);
                }
                outcome => drop(outcome?),
            }
        }
        objects = unserved;
    }
    Ok(())
}

async fn come_back(backup: &[Value], flags: &[&str], is_running: bool) -> Result<()> {
    let rig = Rig::start().await?;
    let mut objects: Vec<_> = backup.iter().map(as_restored).collect();
    fastrand::Rng::with_seed(is_running.into()).shuffle(&mut objects);
    let (first, mut rest): (Vec<_>, Vec<_>) =
        (objects.into_iter()).partition(|it| AUTHORITY.contains(&it.text("/metadata/name")));
    for secret in &first {
        rig.delete(&Ref::of(secret)?).await?;
    }
    restore(&rig, [first, PLATFORMS.map(namespace).into()].concat()).await?;
    let service = Service::start(&rig).await?;
    let serve = async |more: &[&str]| {
        let backend = service.backend(&rig, &[flags, more].concat()).await?;
        service.select([&backend]);
        anyhow::Ok(backend)
    };

    let mut paused = Vec::new();
    let early = serve(if is_running {
        &[]
    } else {
        &["--webhooks-only"]
    })
    .await?;
    if is_running {
        early.until_leading(true).await?;
        // A Composition cannot be paused, and would make its latest revision itself.
        rest.sort_by_key(|it| it["kind"] != "CompositionRevision");
        for it in &mut rest {
            let is_package = it["apiVersion"] == "pkg.crossplane.io/v1";
            if is_package || it.text("/kind").ends_with("App") {
                it["metadata"]["annotations"]["crossplane.io/paused"] = "true".into();
                paused.push(Ref::of(it)?);
            }
        }
    } else {
        rig.delete(&pkg("Lock", "lock")).await?;
    }
    restore(&rig, rest).await?;
    for target in &paused {
        set_paused(&rig, target, false).await?;
    }
    let late = if is_running {
        None
    } else {
        Some(serve(&[]).await?)
    };

    let expected = summaries(backup)?;
    eventually("everything to be adopted", || async {
        let found = summaries(&until_settled(&rig).await?)?;
        for name in expected.keys().chain(found.keys()) {
            let (expected, found) = (json!(expected.get(name)), json!(found.get(name)));
            ensure!(expected == found, "{name} was {expected}, and is {found}");
        }
        Ok(())
    })
    .await?;
    let writes = late.as_ref().unwrap_or(&early).writes();
    let deletions = writes.iter().filter(|it| it.method == http::Method::DELETE);
    assert_eq!(
        deletions.map(|it| it.uri.to_string()).collect::<Vec<_>>(),
        [""; 0]
    );
    rig.is_refused(&Ref::new("v1", "Secret", "pinned").within("named"))
        .await?;

    let claim = Ref::of(&Platform::new("named").claim("following", json!({})))?;
    set_value(&rig, &claim, "2").await?;
    until_settled(&rig).await?;
    for map in Platform::new("unnamed").config_maps(&rig).await? {
        assert_eq!(map["data"]["value"], "2");
    }
    Ok(())
}

#[tokio::test]
async fn everything_is_adopted_and_nothing_is_duplicated_or_deleted() -> Result<()> {
    let (registry, [first, second]) = (Registry::start().await?, Role::flags()?);
    let flags = [first.as_str(), &second];
    let backup = {
        let rig = Rig::start().await?;
        let service = Service::start(&rig).await?;
        let backend = service.backend(&rig, &flags).await?;
        service.select([&backend]);
        Box::pin(populate(&rig, &registry)).await?;
        until_settled(&rig).await?;
        everything(&rig).await?
    };
    for is_running in [false, true] {
        Box::pin(come_back(&backup, &flags, is_running)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_claim_that_comes_back_from_git_finds_its_composite() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("from-git"));
    platform.install(&cluster).await?;
    let labels =
        json!({"crossplane.io/claim-name": "shop", "crossplane.io/claim-namespace": "from-git"});
    let claim = platform.claim("shop", json!({}));
    let xr = platform.composite("shop-x7k2p", json!({"claimRef": {"apiVersion": platform.api_version(), "kind": "App", "namespace": "from-git", "name": "shop"}}));
    let xr = cluster
        .apply(&merged(xr, &json!({"metadata": {"labels": labels}})))
        .await?;
    until_failed(&cluster, &xr, &["no Composition"]).await?;
    let claim = cluster.apply(&claim).await?;
    assert_eq!(cluster.composite_of(&claim).await?.name, xr.name);
    Ok(())
}

#[tokio::test]
async fn a_resource_that_a_function_does_not_want_yet_is_not_composed_twice() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("dormant"));
    platform.install(&cluster).await?;
    let role = Role::new("dormant", |request| {
        let is_due = request.composite()["spec"]["value"] == "due";
        Ok(config_maps(request, if is_due { &["late"] } else { &[] }))
    });
    cluster
        .apply(&platform.pipeline("main", [role.step()]))
        .await?;
    let late = Ref::new("v1", "ConfigMap", "shop-0123456789ab").within("dormant");
    let metadata = json!({
        "labels": {"crossplane.io/composite": "shop"},
        "annotations": {"crossplane.io/composition-resource-name": "late"},
    });
    cluster
        .apply(&object(&late, json!({ "metadata": metadata })))
        .await?;
    let reference =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "dormant", "name": late.name});
    let xr = platform.composite("shop", json!({"resourceRefs": [reference]}));
    let xr = cluster.apply(&xr).await?;
    until_reconciled(&cluster, &xr, SYNCED).await?;

    set_value(&cluster, &xr, "due").await?;
    cluster.until_field(&late, "/data/value", "due").await?;
    assert_eq!(platform.config_maps(&cluster).await?.len(), 1);
    Ok(())
}
