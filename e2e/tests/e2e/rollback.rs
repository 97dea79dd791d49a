//! The rollback guard, against the writes that upstream's init makes. Webhooks are off throughout.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Scope, merged, status_code};
use crossplane_testkit::{Fault, Proxy, Request, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{SYNCED, ready_composite, set_value, until_reconciled};

pub const XRDS: &str = "compositeresourcedefinitions";
const REVISIONS: &str = "compositionrevisions";
pub const COMPOSITIONS: &str = "compositions";

/// The fields that a release lacks, by CRD, in the order in which its init writes them.
pub type Lacks = [(&'static str, &'static [&'static str]); 3];
pub const V2_5: Lacks = [
    (XRDS, &["versionMappings"]),
    (REVISIONS, &["resources"]),
    (COMPOSITIONS, &["resources"]),
];
/// The same as v2.3.
const V2_4: Lacks = [
    (XRDS, &["versionMappings"]),
    (REVISIONS, &["resources", "function", "deletionPolicy"]),
    (COMPOSITIONS, &["resources", "function", "deletionPolicy"]),
];
pub const V1_20: Lacks = [
    (XRDS, &["versionMappings", "scope"]),
    (REVISIONS, &["function", "deletionPolicy"]),
    (COMPOSITIONS, &["function", "deletionPolicy"]),
];

pub fn crd(plural: &str) -> Ref {
    let name = format!("{plural}.apiextensions.crossplane.io");
    Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name)
}

fn guard() -> Ref {
    Ref::webhooks("crossplane-rollback-guard")
}

/// The merge patch that turns one of our CRDs into one without these fields.
pub fn without(plural: &str, fields: &[&str]) -> Result<Value> {
    let mut ours = crossplane_api::crds::all().into_iter().map(|it| json!(it));
    let ours = ours.find(|it| it["metadata"]["name"] == *crd(plural).name);
    let mut versions = ours
        .context("no such CRD")?
        .items("/spec/versions")
        .to_vec();
    for version in &mut versions {
        let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        for field in fields {
            // A rule may name the field.
            let removal = json!({"properties": {*field: null}, "x-kubernetes-validations": null});
            let parent = match *field {
                "function" => &mut spec["properties"]["pipeline"]["items"],
                _ => &mut *spec,
            };
            json_patch::merge(parent, &removal);
        }
    }
    Ok(json!({"spec": {"versions": versions}}))
}

/// Writes the CRDs as a release's init would, up to the first refusal.
pub async fn init_of(cluster: &Cluster, release: Lacks) -> Result<()> {
    for (plural, fields) in release {
        cluster
            .patch(&crd(plural), without(plural, fields)?)
            .await?;
    }
    Ok(())
}

/// Waits until the API server would stop a release's init with these words, or with none let it finish.
async fn until_verdict(cluster: &Cluster, release: Lacks, words: &[&str]) -> Result<()> {
    eventually(&format!("the verdict {words:?}"), || async {
        let mut refusal = String::new();
        for (plural, fields) in release {
            let patch = without(plural, fields)?;
            if let Err(error) = cluster.dry_run(&crd(plural), patch).await {
                ensure!(status_code(&error) == Some(403), "{error:#}");
                refusal = format!("{error:#}");
                break;
            }
        }
        ensure!(refusal.is_empty() == words.is_empty(), "{refusal}");
        ensure!(words.iter().all(|it| refusal.contains(it)), "{refusal}");
        Ok(())
    })
    .await
}

pub async fn has(cluster: &Cluster, plural: &str, field: &str) -> Result<bool> {
    let pointer = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
    let crd = cluster.get(&crd(plural)).await?;
    Ok(crd.pointer(&format!("{pointer}/{field}")).is_some())
}

pub async fn until_repaired(cluster: &Cluster) -> Result<()> {
    eventually("the first CRD to be repaired", || async {
        ensure!(has(cluster, XRDS, "versionMappings").await?);
        Ok(())
    })
    .await
}

/// The leader looks at the CRDs after the guard, so the second restoration follows a whole look.
async fn until_looked_at(cluster: &Cluster) -> Result<()> {
    for _ in 0..2 {
        cluster.delete(&guard()).await?;
        cluster.until_present(&guard()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_rollback_to_v2_stops_while_resources_mode_is_in_use_says_why_and_can_be_let_through()
-> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    until_verdict(&rig, V2_4, &[]).await?;
    let platform = Platform::new("back");
    let composite = ready_composite(&rig, &platform, &["settings"]).await?;
    let composed = rig.composed(&composite, "settings").await?;
    let uid = rig.get(&composed).await?["metadata"]["uid"].clone();

    let words = [
        "Composition back-main",
        "deletes everything",
        "rollback-guard.crossplane.io/resources=lifted",
    ];
    until_verdict(&rig, V2_4, &words).await?;
    until_verdict(&rig, V2_5, &words).await?;
    until_verdict(&rig, V1_20, &[]).await?;
    ensure!(init_of(&rig, V2_4).await.is_err());
    until_repaired(&rig).await?;
    set_value(&rig, &composite, "2").await?;
    let edited = rig.until_field(&composed, "/data/value", "2").await?;
    assert_eq!(edited["metadata"]["uid"], uid);

    rig.delete(&guard()).await?;
    let restored = rig.until_present(&guard()).await?;
    assert_eq!(restored["metadata"]["ownerReferences"], Value::Null);

    // With no replica left, init alone arms it, and the API server alone enforces it.
    leader.process.signal(Signal::TERM)?;
    leader.process.exited().await?;
    rig.delete(&guard()).await?;
    until_verdict(&rig, V2_4, &[]).await?;
    rig.init(&["--enable-webhooks=false"]).await?;
    until_verdict(&rig, V2_4, &words).await?;

    let lifted =
        json!({"metadata": {"annotations": {"rollback-guard.crossplane.io/resources": "lifted"}}});
    for plural in [REVISIONS, COMPOSITIONS] {
        rig.patch(&crd(plural), lifted.clone()).await?;
    }
    rig.init(&[]).await?;
    let leader = rig.leader(&[]).await?;
    init_of(&rig, V2_4).await?;
    until_looked_at(&rig).await?;
    ensure!(!has(&rig, REVISIONS, "resources").await?);
    drop(leader);

    // The next takeover is guarded again.
    rig.init(&[]).await?;
    until_verdict(&rig, V2_4, &words).await
}

#[tokio::test]
async fn each_field_is_guarded_only_while_something_uses_it() -> Result<()> {
    let rig = Rig::start().await?;
    let _leader = rig.leader(&[]).await?;

    let platform = Platform::new("pinned");
    let composite = ready_composite(&rig, &platform, &["settings"]).await?;
    let policy = |policy| json!({"spec": {"compositionUpdatePolicy": policy}});
    rig.patch(&composite, policy("Manual")).await?;
    let pinned = until_reconciled(&rig, &composite, SYNCED).await?;
    let revision = pinned["spec"]["compositionRevisionRef"]["name"].as_str();
    let step = json!({"step": "one", "functionRef": {"name": "absent"}});
    rig.apply(&platform.pipeline("main", [step])).await?;
    until_verdict(&rig, V2_4, &[revision.context("no revision")?]).await?;
    rig.patch(&composite, policy("Automatic")).await?;
    until_verdict(&rig, V2_4, &[]).await?;

    // We only report such a Composition, and v2 would run it as an empty pipeline.
    let stepless = rig.apply(&platform.pipeline("stepless", [])).await?;
    until_verdict(&rig, V2_4, &[&stepless.name]).await?;
    rig.delete(&stepless).await?;
    until_verdict(&rig, V2_4, &[]).await?;

    Platform::scoped("modern", Scope::Namespaced)
        .install(&rig)
        .await?;
    until_verdict(&rig, V1_20, &["spec.scope", "XRD xapps.modern.example.org"]).await?;
    until_verdict(&rig, V2_4, &[]).await?;

    let mappings = json!({"spec": {"versionMappings": [{"from": "v1alpha1", "to": "v1"}]}});
    let xrd = rig.apply(&merged(platform.xrd(), &mappings)).await?;
    until_verdict(&rig, V2_4, &["spec.versionMappings", &xrd.name]).await?;
    rig.apply(&platform.xrd()).await?;
    until_verdict(&rig, V2_4, &[]).await?;

    // A replica with no rights over admission resources works, and says what is missing.
    let proxy = Proxy::start(rig.server().config()).await?;
    let forbidden = proxy.inject(Fault::Refuse(403), |request| {
        request.resource() == "validatingwebhookconfigurations"
    });
    let flags = ["--leader-election=false"];
    let replica = rig.replica_behind(proxy, &flags).await?;
    eventually("a warning", || async {
        let log = replica.process.stderr();
        ensure!(log.contains("The rollback guard is missing"), log);
        Ok(())
    })
    .await?;
    replica.endpoints.until_probe("/readyz", true).await?;
    ensure!(!forbidden.victims().iter().any(Request::is_watch));
    Ok(())
}

#[tokio::test]
async fn what_came_with_v2_5_stops_the_older_releases_and_lets_v2_5_finish() -> Result<()> {
    let rig = Rig::start().await?;
    let _leader = rig.leader(&[]).await?;
    let platform = Platform::new("newer");

    let step = json!({"step": "one", "functionRef": {"name": "absent"}});
    let policy = json!({"spec": {"deletionPolicy": "Pipeline"}});
    let composition = rig
        .apply(&merged(platform.pipeline("main", [step]), &policy))
        .await?;
    until_verdict(&rig, V2_4, &["spec.deletionPolicy", &composition.name]).await?;
    until_verdict(&rig, V2_5, &[]).await?;

    let image = format!("127.0.0.1:1/acme/absent@sha256:{}", "0".repeat(64));
    let step = json!({"step": "one", "function": image});
    rig.apply(&platform.pipeline("main", [step])).await?;
    for release in [V2_4, V1_20] {
        until_verdict(&rig, release, &["spec.pipeline[*].function"]).await?;
    }

    // Both write the same first CRD, so the leader must not take the one for the other.
    ensure!(init_of(&rig, V2_4).await.is_err());
    until_repaired(&rig).await?;
    init_of(&rig, V2_5).await?;
    until_looked_at(&rig).await?;
    ensure!(!has(&rig, XRDS, "versionMappings").await?);
    Ok(())
}
