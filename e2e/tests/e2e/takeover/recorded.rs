//! Taking over the objects that each release has left, with neither its image nor pods.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{ObjectExt, Package, Rig, Role, Standalone, stand_in_crd};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::estate::{Estate, Identities, NOP, V1_20, V2_3, packages};
use super::recording;
use super::recording::REGISTRY;

/// Pushes a stand-in for each package, and names its revision in the recording after that.
async fn with_stand_ins(registry: &Registry, recording: &str) -> Result<String> {
    let mut recording = recording.replace(REGISTRY, &registry.address());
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
        let revision = format!(
            "{}-{}",
            package.name,
            &image.digest()["sha256:".len()..][..12]
        );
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

async fn take_over(release: &'static str) -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    rig.init(&["--activation=*"]).await?;
    rig.apply(&stand_in_crd(NOP, "NopResource")).await?;
    let recording = with_stand_ins(&registry, &recording::read(release)?).await?;
    recording::load(&rig, &recording).await?;
    let (estate, before) = (Estate::on(release)?, Identities::of(&rig).await?);

    let functions = Role::flags()?;
    let service = crossplane_e2e::Service::start(&rig).await?;
    let leader = service
        .backend(&rig, &functions.each_ref().map(String::as_str))
        .await?;
    service.select([&leader]);
    estate.until_working(&rig, "second").await?;
    until_idle(&leader).await?;
    before.ensure_kept(&rig, "the takeover").await?;
    rig.is_refused(&super::estate::precious()).await?;
    let mut deletions = leader.writes();
    deletions.retain(|it| it.method == http::Method::DELETE);
    ensure!(deletions.is_empty(), "{deletions:#?}");

    estate.drop_a_field(&rig).await
}

#[tokio::test]
async fn what_v1_20_left_is_not_disturbed_and_a_field_that_it_applied_can_go() -> Result<()> {
    take_over(V1_20).await
}

#[tokio::test]
async fn what_v2_3_left_is_not_disturbed_and_a_field_that_it_applied_can_go() -> Result<()> {
    take_over(V2_3).await
}
