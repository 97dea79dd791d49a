//! Flux's kustomize-controller. A layer in a registry on loopback stands in for what source-controller serves.

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Cluster, ObjectExt, Platform, Process, Ref, Scope, Shared, merged, shared, stand_in_crd,
};
use crossplane_testkit::{Image, Registry};
use serde_json::{Value, json};

use super::{install_crds, start, until_established};
use crate::gitops::{patching, provide};
use crate::packages::object;
use crate::support::{READY, widget};

const SOURCES: &str = "source.toolkit.fluxcd.io/v1";

/// A Kustomization that waits and prunes, with a repository of its own.
struct Kustomization<'a> {
    cluster: &'a Cluster,
    registry: &'a Registry,
    target: Ref,
    repository: Ref,
}

impl<'a> Kustomization<'a> {
    async fn create(
        cluster: &'a Cluster,
        registry: &'a Registry,
        name: &str,
        spec: &Value,
    ) -> Result<Self> {
        let repository = Ref::new(SOURCES, "GitRepository", name).within("default");
        cluster
            .apply(&object(&repository, json!({"spec": {}})))
            .await?;
        let target =
            Ref::new("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name).within("default");
        // Flux accepts no shorter timeout.
        let common = json!({
            "sourceRef": {"kind": "GitRepository", "name": name},
            "interval": "1h", "retryInterval": "2s", "timeout": "30s", "wait": true, "prune": true,
        });
        cluster
            .apply(&object(&target, json!({"spec": merged(common, spec)})))
            .await?;
        Ok(Self {
            cluster,
            registry,
            target,
            repository,
        })
    }

    /// Makes `objects` all that the repository holds, and returns the revision.
    async fn commit(&self, objects: &[&Value]) -> Result<String> {
        let documents: Vec<_> = objects
            .iter()
            .map(serde_saphyr::to_string)
            .collect::<Result<_, _>>()?;
        let image = Image::package(&documents.join("---\n"));
        let (address, digest) = (self.registry.address(), image.base_layer_digest());
        image.push(&format!("{address}/source:latest")).await?;
        let url = format!("http://{address}/v2/source/blobs/{digest}");
        let artifact =
            json!({"url": url, "digest": digest, "revision": digest, "path": "source.tar.gz"});
        self.cluster
            .patch_status(&self.repository, json!({"artifact": artifact}))
            .await?;
        Ok(digest.to_owned())
    }

    async fn until_applied(&self, revision: &str) -> Result<()> {
        let pointer = "/status/lastAppliedRevision";
        self.cluster
            .until_field(&self.target, pointer, revision)
            .await
            .map(drop)
    }

    /// Waits for a warning with all these words.
    async fn until_failed(&self, words: &[&str]) -> Result<()> {
        self.cluster
            .until_warning(&self.target, words)
            .await
            .map(drop)
    }

    /// Has Flux look for drift, as it does at each interval.
    async fn reconcile(&self) -> Result<()> {
        let now = jiff::Timestamp::now().to_string();
        let request =
            json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": now}}});
        self.cluster.patch(&self.target, request).await?;
        self.cluster
            .until_field(&self.target, "/status/lastHandledReconcileAt", now)
            .await
            .map(drop)
    }
}

async fn start_flux(cluster: &Shared) -> Result<Process> {
    install_crds(cluster, "kustomize-controller").await?;
    for (kind, plural) in [
        ("GitRepository", "gitrepositories"),
        ("OCIRepository", "ocirepositories"),
        ("Bucket", "buckets"),
    ] {
        let names = json!({
            "metadata": {"name": format!("{plural}.source.toolkit.fluxcd.io")},
            "spec": {"scope": "Namespaced", "names": {"plural": plural}},
        });
        let crd = cluster
            .apply(&merged(stand_in_crd(SOURCES, kind), &names))
            .await?;
        until_established(cluster, &crd).await?;
    }
    let flags = [
        "--metrics-addr=0",
        "--health-addr=127.0.0.1:0",
        "--no-remote-bases",
        "--requeue-dependency=1s",
    ];
    start(
        "kustomize-controller/program",
        cluster.local().kubeconfig(),
        &flags,
    )
}

/// The health check for XRDs that the docs give.
fn documented_health_check() -> Result<Value> {
    let docs = include_str!("../../../../docs/tasks/gitops.md");
    let example = docs.split("```").find(|it| it.contains("healthCheckExprs"));
    let yaml = example.unwrap_or_default().trim_start_matches("yaml");
    Ok(serde_saphyr::from_str::<Value>(yaml)?["spec"].take())
}

/// The API server changes a manager's `time` with each of its writes that changes something.
async fn fields_of_flux(cluster: &Cluster, objects: &[&Value]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for wanted in objects {
        let live = cluster.get(&Ref::of(wanted)?).await?;
        let managers = live.items("/metadata/managedFields").iter();
        let of_flux: Vec<_> = managers
            .filter(|it| it["manager"] == "kustomize-controller")
            .collect();
        ensure!(of_flux.len() == 1, "{live:#}");
        all.push(json!([live["metadata"]["generation"], of_flux]));
    }
    Ok(all)
}

#[tokio::test]
#[ignore = "needs REAL_NEIGHBOURS"]
async fn it_waits_for_the_last_provider_finds_no_drift_and_prunes_what_the_guards_allow()
-> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let _flux = start_flux(&cluster).await?;
    let (legacy, modern) = (
        Platform::new("flux"),
        Platform::scoped("flux-modern", Scope::Cluster),
    );
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": legacy.namespace()}});
    let disk = widget(&cluster, "disk").await?;
    let [legacy_xrd, modern_xrd] = [&legacy, &modern].map(Platform::xrd);
    let [legacy_composition, modern_composition] = [
        legacy.composition("main", [disk.clone()]),
        modern.pipeline("main", [patching(&[disk])]),
    ];
    let definitions = [
        &namespace,
        &legacy_xrd,
        &legacy_composition,
        &modern_xrd,
        &modern_composition,
    ];
    let platform =
        Kustomization::create(&cluster, &registry, "platform", &documented_health_check()?).await?;
    let apps = Kustomization::create(
        &cluster,
        &registry,
        "apps",
        &json!({"dependsOn": [{"name": "platform"}]}),
    )
    .await?;

    // The claim is committed before its API exists.
    let claim = legacy.claim("shop", json!({"value": "1"}));
    let revision = apps.commit(&[&claim]).await?;
    platform.commit(&definitions).await?;
    let composite = cluster.composite_of(&Ref::of(&claim)?).await?;
    let claims_disk = cluster.composed(&composite, "disk").await?;
    provide(&cluster, &claims_disk, true, "").await?;
    apps.until_applied(&revision).await?;

    // A new XR holds Flux up. So does an edit that the provider has yet to see, although the claim stays ready.
    let mark = json!({"metadata": {"annotations": {"crossplane.io/prevent-destroy": "true"}}});
    let claim = merged(legacy.claim("shop", json!({"value": "2"})), &mark);
    let xr = modern.composite("store", json!({"value": "1"}));
    let revision = apps.commit(&[&claim, &xr]).await?;
    apps.until_failed(&[
        "health check failed",
        "App/flux/shop status: 'InProgress'",
        "XApp/store status: 'InProgress'",
    ])
    .await?;
    assert_eq!(cluster.get(&Ref::of(&claim)?).await?.state("Ready"), READY);
    let xrs_disk = cluster.composed(&Ref::of(&xr)?, "disk").await?;
    for disk in [&claims_disk, &xrs_disk] {
        provide(&cluster, disk, true, "").await?;
    }
    apps.until_applied(&revision).await?;

    let all = [&definitions[..], &[&claim, &xr]].concat();
    let before = fields_of_flux(&cluster, &all).await?;
    platform.reconcile().await?;
    apps.reconcile().await?;
    assert_eq!(fields_of_flux(&cluster, &all).await?, before);

    // The guards refuse the prune of definitions in use, and of a marked claim.
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "default", "name": "flux"}});
    let without_claim = apps.commit(&[&other]).await?;
    apps.until_failed(&["App/flux/shop", "prevent-destroy"])
        .await?;
    cluster.until_gone(&Ref::of(&xr)?).await?;
    cluster
        .patch(&apps.target, json!({"spec": {"dependsOn": null}}))
        .await?;
    let without_definitions = platform.commit(&[&namespace]).await?;
    platform
        .until_failed(&["xapps.flux.example.org", "flux-main", "denied the request"])
        .await?;
    cluster.until_gone(&Ref::of(&modern_xrd)?).await?;
    for survivor in [
        Ref::of(&legacy_xrd)?,
        Ref::of(&legacy_composition)?,
        Ref::of(&claim)?,
        claims_disk.clone(),
    ] {
        assert!(!cluster.get(&survivor).await?.is_deleting(), "{survivor}");
    }

    // Flux asks again, so the rest goes once the mark is lifted.
    let lifted = json!({"metadata": {"annotations": {"crossplane.io/prevent-destroy": "false"}}});
    cluster.patch(&Ref::of(&claim)?, lifted).await?;
    apps.until_applied(&without_claim).await?;
    platform.until_applied(&without_definitions).await?;
    for gone in [
        claims_disk,
        xrs_disk,
        Ref::of(&legacy_xrd)?,
        Ref::of(&legacy_composition)?,
    ] {
        cluster.until_gone(&gone).await?;
    }
    Ok(())
}
