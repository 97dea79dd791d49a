//! What must not move an XR: bad input, a tenant, and a restore.

use anyhow::{Context, Result};
use crossplane_e2e::{Ref, Rig, Role, Scope, merged, shared, status_code};
use crossplane_testkit::function::{Function, RequestExt};
use serde_json::json;

use super::{Site, gated, revision_of, rollout};
use crate::gitops::patching;
use crate::pipelines::calling;
use crate::preflight::report;
use crate::restores::{as_restored, restore};
use crate::support::{SYNCED, set_value, until_failed, until_reconciled};

#[tokio::test]
async fn a_rollout_that_cannot_be_followed_says_why_and_holds_its_composites() -> Result<()> {
    let cluster = shared().await?;
    let site = Site::new(&cluster, "muddled", Scope::Cluster)?;
    for percentages in [&[10, 50][..], &[50, 10, 100], &[100, 100], &[0, 100], &[]] {
        let refusal = cluster
            .apply_now(&rollout(&site.name, &gated(percentages)))
            .await
            .err();
        assert_eq!(
            status_code(&refusal.context("it was accepted")?),
            Some(422),
            "{percentages:?}"
        );
    }
    cluster.apply(&rollout(&site.name, &json!({}))).await?;
    until_failed(
        &cluster,
        &site.rollout,
        &["Composition muddled-main does not exist"],
    )
    .await?;
    site.populate(2).await?;
    site.until("Complete", 0).await?;
    let stays = async |value| {
        let xr = site.xr("app-0")?;
        set_value(&cluster, &xr, value).await?;
        until_reconciled(&cluster, &xr, SYNCED).await?;
        site.until_released("1", 2).await
    };

    let rival = cluster
        .apply(&merged(
            rollout(&site.name, &json!({})),
            &json!({"metadata": {"name": "muddled-too"}}),
        ))
        .await?;
    for target in [&site.rollout, &rival] {
        until_failed(&cluster, target, &["until one of them is deleted"]).await?;
    }
    cluster.apply(&site.composition("2", true)).await?;
    site.until("Progressing", 0).await?;
    stays("2").await?;

    cluster
        .patch(&site.rollout, json!({"spec": {"deadline": "0s"}}))
        .await?;
    until_failed(&cluster, &site.rollout, &["spec.deadline"]).await?;
    cluster.delete(&rival).await?;
    stays("3").await?;
    cluster
        .patch(&site.rollout, json!({"spec": {"deadline": null}}))
        .await?;
    site.until_released("2", 2).await.map(drop)
}

#[tokio::test]
async fn a_tenant_cannot_pin_its_way_to_the_candidate() -> Result<()> {
    let cluster = shared().await?;
    let site = Site::new(&cluster, "eager", Scope::LegacyCluster)?;
    site.populate(2).await?;
    site.stage(&json!({"steps": [{"percentage": 100, "approval": "Required"}]}))
        .await?;
    cluster.apply(&site.composition("2", false)).await?;
    let waiting = site.until("AwaitingApproval", 0).await?;
    let pin = json!({"value": "1", "compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": waiting["status"]["candidateRevision"]}});

    let old = site.xr("app-0")?;
    cluster.patch(&old, json!({"spec": pin})).await?;
    let claim = cluster.apply(&site.platform.claim("new", pin)).await?;
    for xr in [&old, &cluster.composite_of(&claim).await?] {
        until_failed(
            &cluster,
            xr,
            &["CompositionRollout eager-main has not released"],
        )
        .await?;
    }
    cluster
        .patch(
            &old,
            json!({"spec": {"compositionUpdatePolicy": "Automatic"}}),
        )
        .await?;
    let back = until_reconciled(&cluster, &old, SYNCED).await?;
    assert_eq!(revision_of(&back), waiting["status"]["stableRevision"]);
    assert_eq!(
        (site.released("2").await?.len(), site.databases().await?),
        (0, 2)
    );

    site.approve(1).await?;
    site.until_released("2", 3).await.map(drop)
}

#[tokio::test]
async fn a_function_that_is_down_delays_the_first_step() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let [_, patcher] = Role::flags()?;
    let _leader = rig.leader(&[&patcher, &function.flag("frail")]).await?;
    let site = Site::new(&rig, "outage", Scope::Namespaced)?;
    let pipeline = |release| {
        site.platform
            .pipeline("main", [calling("frail"), patching(&[site.app(release)])])
    };
    function.answer(|request| Ok(request.reply()));
    site.platform.install(&rig).await?;
    rig.apply(&pipeline("1")).await?;
    site.create(2).await?;
    let stable = site.stage(&json!({})).await?["status"]["stableRevision"].take();

    drop(function);
    for xr in site.xrs().await? {
        set_value(&rig, &Ref::of(&xr)?, "2").await?;
        until_failed(&rig, &Ref::of(&xr)?, &["frail"]).await?;
    }
    rig.apply(&pipeline("2")).await?;
    until_failed(&rig, &site.rollout, &["cannot preview"]).await?;
    assert!(site.xrs().await?.iter().all(|it| revision_of(it) == stable));
    Ok(())
}

#[tokio::test]
async fn a_hold_of_the_brakes_outlasts_a_rollout() -> Result<()> {
    let rig = Rig::start().await?;
    let (leader, site) = (
        rig.leader(&["--deletion-brake-threshold=0"]).await?,
        Site::new(&rig, "braked", Scope::Namespaced)?,
    );
    site.populate(1).await?;
    rig.apply(&site.composition("1", false)).await?;
    let (xr, held) = (site.xr("app-0")?, "False/DeletionHeld");
    until_reconciled(&rig, &xr, held).await?;

    // This leader would let a lone deletion go, if it judged it afresh.
    drop(leader);
    let _leader = rig.leader(&[]).await?;
    site.stage(&json!({})).await?;
    rig.apply(&site.composition("2", false)).await?;
    site.until("Complete", 1).await?;
    until_reconciled(&rig, &xr, held).await?;
    assert_eq!(
        (site.released("2").await?.len(), site.databases().await?),
        (1, 1)
    );
    Ok(())
}

#[tokio::test]
async fn a_restore_in_mid_course_moves_nothing_even_if_the_rollout_comes_last() -> Result<()> {
    let extensions = "apiextensions.crossplane.io/v1";
    let (mut backup, moved) = {
        let rig = Rig::start().await?;
        let (_leader, site) = (
            rig.leader(&[]).await?,
            Site::new(&rig, "saved", Scope::Namespaced)?,
        );
        site.populate(4).await?;
        site.stage(&gated(&[50, 100])).await?;
        rig.apply(&site.composition("2", true)).await?;
        site.until("AwaitingApproval", 1).await?;
        report(
            rig.server().kubeconfig(),
            "v2.4",
            &["resources-mode", "unfinished-rollouts", "rollback-guard"],
        )
        .await?;
        let backup = [
            site.platform.config_maps(&rig).await?,
            rig.list(extensions, "CompositionRevision").await?,
            rig.list(extensions, "Composition").await?,
            site.xrs().await?,
            vec![rig.get(&site.rollout).await?],
        ];
        (
            backup.iter().flatten().map(as_restored).collect::<Vec<_>>(),
            site.released("2").await?,
        )
    };

    let rig = Rig::start().await?;
    let (_leader, site) = (
        rig.leader(&[]).await?,
        Site::new(&rig, "saved", Scope::Namespaced)?,
    );
    site.platform.install(&rig).await?;
    let last = backup.split_off(backup.len() - 1);
    restore(&rig, backup).await?;
    for xr in site.xrs().await? {
        until_reconciled(&rig, &Ref::of(&xr)?, SYNCED).await?;
    }
    assert_eq!(site.released("2").await?, moved);

    restore(&rig, last).await?;
    site.until("AwaitingApproval", 1).await?;
    assert_eq!(site.released("2").await?, moved);
    site.approve(2).await?;
    site.until_released("2", 4).await.map(drop)
}
