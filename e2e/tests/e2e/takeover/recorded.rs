//! Taking over the objects that each release has left, with neither its image nor pods.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{ObjectExt, Package, Rig, Role, Standalone, stand_in_crd};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::estate::{Estate, Identities, NOP, V1_20, V2_3, V2_4, packages};
use super::recording::REGISTRY;
use super::{recording, v2_5};
use crate::rollback::{XRDS, crd, without};

/// Pushes a stand-in for each package, and names its revision in the release's recording after that.
async fn with_stand_ins(registry: &Registry, release: &str) -> Result<String> {
    let mut recording = recording::read(release)?.replace(REGISTRY, &registry.address());
    for package in packages() {
        let objects = (package.kind == "Provider").then(|| stand_in_crd(NOP, "NopResource"));
        let image = Package::new(&package.kind)
            .describing(&json!({"metadata": {"name": package.name}}))
            .with(objects)
            .image("");
        let recorded = (recording.lines().map(serde_json::from_str::<Value>))
            .find_map(|it| it.ok().filter(|it| it["kind"] == package.kind))
            .context("the package was not recorded")?;
        image.push(recorded.text("/spec/package")).await?;
        let mut id = image.digest().replace("sha256:", "");
        if release == V2_4 {
            let generation = &recorded["metadata"]["generation"];
            id = hex::encode(Sha256::digest(format!("{id}|{generation}")));
        }
        let revision = format!("{}-{id:.12}", package.name);
        recording = recording.replace(recorded.text("/status/currentRevision"), &revision);
    }
    Ok(recording)
}

async fn until_idle(leader: &Standalone) -> Result<()> {
    eventually("every queue to be empty", || async {
        let metrics = leader.endpoints.metrics().await?;
        for controller in [
            "packages/providerrevision.pkg.crossplane.io",
            "packages/functionrevision.pkg.crossplane.io",
            "usage/usage.apiextensions.crossplane.io",
        ] {
            ensure!(metrics.reconciles(controller) > 0.0, "{controller} waits");
        }
        let busy = ["workqueue_depth", "controller_runtime_active_workers"];
        ensure!(busy.iter().all(|name| metrics.sum(name, &[]) < 1.0));
        Ok(())
    })
    .await
}

/// Takes over what `release` has left, after `reshape` has edited that and said which flags it needs.
async fn take_over(
    release: &'static str,
    reshape: impl AsyncFn(&Registry, &mut String) -> Result<Vec<String>>,
) -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    rig.init(&["--activation=*"]).await?;
    rig.apply(&stand_in_crd(NOP, "NopResource")).await?;
    let mut recording = with_stand_ins(&registry, release).await?;
    let flags = [
        reshape(&registry, &mut recording).await?,
        Role::flags()?.into(),
    ]
    .concat();
    recording::load(&rig, &recording).await?;
    let (estate, before) = (Estate::on(release)?, Identities::of(&rig).await?);

    // By this CRD init knows a takeover, and then compares the CRDs that upstream has generated.
    rig.patch(&crd(XRDS), without(XRDS, &["versionMappings"])?)
        .await?;
    rig.init(&[]).await?;

    let service = crossplane_e2e::Service::start(&rig).await?;
    let leader = service
        .backend(&rig, &flags.iter().map(String::as_str).collect::<Vec<_>>())
        .await?;
    service.select([&leader]);
    estate.until_working(&rig, "second").await?;
    until_idle(&leader).await?;
    before.ensure_kept(&rig, "the takeover").await?;
    rig.is_refused(&super::estate::precious()).await?;
    let mut deletions = leader.writes();
    deletions.retain(|it| it.method == http::Method::DELETE);
    ensure!(deletions.is_empty(), "{deletions:#?}");
    let mut warnings = rig.list("v1", "Event").await?;
    warnings.retain(|it| {
        it["type"] == "Warning" && it.text("/involvedObject/apiVersion").starts_with("pkg.")
    });
    ensure!(warnings.is_empty(), "{warnings:#?}");

    estate.drop_a_field(&rig).await
}

async fn take_over_as_recorded(release: &'static str) -> Result<()> {
    take_over(release, async |_, _| Ok(Vec::new())).await
}

#[tokio::test]
async fn what_v1_20_left_is_not_disturbed_and_a_field_that_it_applied_can_go() -> Result<()> {
    take_over_as_recorded(V1_20).await
}

#[tokio::test]
async fn what_v2_3_left_is_not_disturbed_and_a_field_that_it_applied_can_go() -> Result<()> {
    take_over_as_recorded(V2_3).await
}

#[tokio::test]
async fn what_v2_4_left_is_not_disturbed_and_a_field_that_it_applied_can_go() -> Result<()> {
    take_over_as_recorded(V2_4).await
}

#[tokio::test]
async fn objects_in_the_shape_of_v2_5_are_not_disturbed() -> Result<()> {
    take_over(V2_4, v2_5::reshape).await
}
