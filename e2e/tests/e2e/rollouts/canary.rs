//! Rollouts that stop, go back and go on, for each sort of XR and Composition.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use crossplane_api::protocol::function::Severity;
use crossplane_e2e::{ObjectExt, Package, Rig, Role, Scope, merged, shared};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{Site, gated, revision_of};
use crate::explain::{core, until_said};
use crate::gitops::{health, is_current, patching, provide};
use crate::packages::install;
use crate::pipelines::config_maps;
use crate::support::{READY, widget};

#[tokio::test]
async fn a_fatal_result_halts_with_none_moved_and_a_retry_goes_on() -> Result<()> {
    let cluster = shared().await?;
    let (site, admin) = (
        Site::new(&cluster, "previewed", Scope::Namespaced)?,
        cluster.local().kubeconfig(),
    );
    let pipeline = |release, more: Option<Value>| {
        site.platform.pipeline(
            "main",
            [patching(&[site.app(release)])].into_iter().chain(more),
        )
    };
    site.platform.install(&cluster).await?;
    cluster.apply(&pipeline("1", None)).await?;
    site.create(4).await?;
    let stable = site.stage(&json!({})).await?["status"]["stableRevision"].take();

    let check = Role::new("previewed-check", |request| {
        let is_refused = request.composite()["metadata"]["name"] == "app-2";
        Ok(if is_refused {
            request
                .reply()
                .saying(Severity::Fatal, "the region is closed")
        } else {
            request.reply()
        })
    });
    cluster.apply(&pipeline("2", Some(check.step()))).await?;
    // The watch must not take the end of the edit before for that of this one.
    let (code, text) = core(&admin, "rollout status previewed-main --watch").await?;
    assert!(
        code == 1 && text.contains("previewed/app-2") && text.contains("the region is closed"),
        "{text}"
    );
    let halted = site.until("Halted", 0).await?;
    assert_eq!(
        (halted.state("Stalled"), health(&halted)),
        ("True/Halted".to_owned(), ["Degraded"; 2])
    );
    assert!(site.xrs().await?.iter().all(|it| revision_of(it) == stable));
    cluster
        .until_warning(&site.rollout, &["the preview of step 1 failed"])
        .await?;

    check.change(|request| Ok(request.reply()));
    until_said(
        &admin,
        "rollout retry previewed-main",
        0,
        &["is tried again"],
    )
    .await?;
    let (code, text) = core(&admin, "rollout status previewed-main --watch").await?;
    assert_eq!((code, site.released("2").await?.len()), (0, 4), "{text}");
    Ok(())
}

#[tokio::test]
async fn a_rollback_finds_what_the_candidate_dropped_and_a_newer_edit_goes_to_the_same_composites()
-> Result<()> {
    let cluster = shared().await?;
    let (site, admin) = (
        Site::new(&cluster, "returning", Scope::Cluster)?,
        cluster.local().kubeconfig(),
    );
    let uids = async || {
        anyhow::Ok(
            site.platform
                .config_maps(&cluster)
                .await?
                .iter()
                .map(|it| it.uid().to_owned())
                .collect::<BTreeSet<_>>(),
        )
    };
    site.populate(4).await?;
    let before = uids().await?;
    site.stage(&merged(
        gated(&[50, 100]),
        &json!({"deadline": "2s", "onFailure": "Rollback"}),
    ))
    .await?;
    cluster.apply(&site.fussy("bad", "never")).await?;
    let stopped = site.until("RolledBack", 1).await?;
    site.until_released("1", 4).await?;
    let failed = stopped.text("/status/failures/0/composite");

    cluster
        .patch(&site.rollout, json!({"spec": {"deadline": null}}))
        .await?;
    cluster.apply(&site.composition("2", false)).await?;
    site.until("AwaitingApproval", 1).await?;
    let moved = site.until_released("2", 2).await?;
    assert!(moved.contains(failed), "{failed} {moved:?}");
    cluster.apply(&site.composition("3", false)).await?;
    assert_eq!(site.until_released("3", 2).await?, moved);
    until_said(&admin, "rollout undo returning-main", 0, &["go back"]).await?;
    site.until_released("1", 4).await?;
    until_said(&admin, "rollout status", 1, &["returning-main RolledBack"]).await?;

    cluster.apply(&site.composition("2", false)).await?;
    site.until_released("2", 2).await?;
    cluster.apply(&site.composition("1", true)).await?;
    site.until("Complete", 0).await?;
    site.until_released("1", 4).await?;
    assert_eq!(uids().await?, before);
    Ok(())
}

#[tokio::test]
async fn a_step_waits_for_a_provider_to_report_on_the_new_generation() -> Result<()> {
    let cluster = shared().await?;
    let site = Site::new(&cluster, "reported", Scope::Cluster)?;
    let disk = widget(&cluster, "disk").await?;
    let sized = |size| {
        site.platform.composition(
            "main",
            [merged(
                disk.clone(),
                &json!({"base": {"spec": {"size": size}}}),
            )],
        )
    };
    site.platform.install(&cluster).await?;
    cluster.apply(&sized(1)).await?;
    let xr = cluster
        .apply(&site.platform.composite("shop", json!({})))
        .await?;
    let resource = cluster.composed(&xr, "disk").await?;
    cluster.until_present(&resource).await?;
    provide(&cluster, &resource, true, "").await?;
    cluster
        .until(&xr, "to be current", |it| {
            is_current(it) && it.state("Ready") == READY
        })
        .await?;

    site.stage(&json!({})).await?;
    cluster.apply(&sized(2)).await?;
    cluster
        .until_field(&resource, "/spec/size", json!(2))
        .await?;
    cluster
        .until_field(&site.rollout, "/status/counts/updated", json!(1))
        .await?;
    cluster
        .patch(&site.rollout, json!({"spec": {"deadline": "1s"}}))
        .await?;
    let halted = site.until("Halted", 1).await?;
    assert!(
        halted
            .text("/status/failures/0/cause")
            .contains("new generation"),
        "{halted:#}"
    );

    provide(&cluster, &resource, true, "").await?;
    cluster
        .patch(
            &site.rollout,
            json!({"spec": {"deadline": null, "attempt": 1}}),
        )
        .await?;
    site.until("Complete", 1).await.map(drop)
}

#[tokio::test]
async fn a_parents_rollout_holds_what_its_nested_composites_drop() -> Result<()> {
    let cluster = shared().await?;
    let (outer, inner) = (
        Site::new(&cluster, "enclosing", Scope::Cluster)?,
        Site::new(&cluster, "enclosed", Scope::Cluster)?,
    );
    let sized = Role::new("enclosed-sized", |request| {
        let is_small = request.composite()["spec"]["value"] == "small";
        Ok(config_maps(
            request,
            if is_small { &["app"] } else { &["app", "db"] },
        ))
    });
    let parent = |size| {
        let child = json!({"apiVersion": inner.platform.api_version(), "kind": "XApp", "spec": {"value": size}});
        let template = json!({"name": "child", "base": child});
        outer.platform.composition(
            "main",
            [outer.app(if size == "small" { "2" } else { "1" }), template],
        )
    };
    for site in [&outer, &inner] {
        site.platform.install(&cluster).await?;
    }
    cluster
        .apply(&inner.platform.pipeline("main", [sized.step()]))
        .await?;
    cluster.apply(&parent("large")).await?;
    outer.create(2).await?;
    for site in [&outer, &inner] {
        site.stage(&gated(&[50, 100])).await?;
    }

    cluster.apply(&parent("small")).await?;
    outer.until("AwaitingApproval", 1).await?;
    let children = inner.xrs().await?;
    let shrunk = children
        .iter()
        .find(|it| it["spec"]["value"] == "small")
        .context("no child has shrunk")?;
    assert!(
        shrunk["status"]
            .to_string()
            .contains("CompositionRollout enclosing-main is not complete"),
        "{shrunk:#}"
    );
    assert_eq!(inner.databases().await?, 2);

    // Their own Composition's edit reaches nested XRs in steps too.
    cluster
        .apply(&inner.platform.pipeline(
            "main",
            [
                sized.step(),
                patching(&[inner.platform.config_map("extra")]),
            ],
        ))
        .await?;
    assert_eq!(
        inner.until("AwaitingApproval", 1).await?["status"]["counts"]["updated"],
        1
    );
    outer.approve(2).await?;
    inner.approve(2).await?;
    eventually("the drops to be made", || async {
        ensure!(inner.databases().await? == 0);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_upgrade_of_a_configuration_is_staged() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let (_leader, site) = (
        rig.leader(&[]).await?,
        Site::new(&rig, "packaged", Scope::Cluster)?,
    );
    let release = async |number: &str| {
        let package = Package::new("Configuration")
            .with([site.platform.xrd(), site.composition(number, true)]);
        let package = install(
            &rig,
            &registry,
            "Configuration",
            &format!("platform:v{number}.0.0"),
            &package,
        )
        .await?;
        rig.until_healthy(&package).await
    };
    rig.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "packaged"}}))
        .await?;
    release("1").await?;
    site.create(4).await?;
    site.stage(&gated(&[25, 100])).await?;
    release("2").await?;
    site.until("AwaitingApproval", 1).await?;
    assert_eq!(site.released("2").await?.len(), 1);
    site.approve(2).await?;
    site.until_released("2", 4).await.map(drop)
}
