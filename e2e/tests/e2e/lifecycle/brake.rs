//! Which deletions the brake holds, and which it lets go.

use anyhow::{Context, Result};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Role, Scope, merged, shared};
use crossplane_testkit::function::RequestExt;
use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{
    HELD, Mode, Site, composed_by_each, consent, ensure_intact, pending, until_all_gone, until_held,
};
use crate::pipelines::config_maps;
use crate::support::{SYNCED, set_value, until_reconciled};

/// More XRs than the default threshold.
const MANY: usize = 5;

/// Creates a Composition that has `app`, and also `db` unless the XR's value is "small".
async fn compose_by_size(site: &Site<'_>, name: &str) -> Result<Ref> {
    let role = Role::new("sized", |request| {
        let is_small = request.composite()["spec"]["value"] == "small";
        Ok(config_maps(
            request,
            if is_small { &["app"] } else { &["app", "db"] },
        ))
    });
    site.cluster
        .apply(&site.platform.pipeline(name, [role.step()]))
        .await
}

#[tokio::test]
async fn what_users_ask_for_goes_and_what_they_do_not_is_braked() -> Result<()> {
    let cluster = shared().await?;
    Site::in_both_modes(&cluster, "braked", Scope::LegacyCluster, async |site| {
        compose_by_size(site, "sized").await?;
        tokio::try_join!(
            edits_of_xrs_are_not_held(site),
            edits_through_claims_and_parents_are_not_held(site),
            moves_to_another_composition_are_not_held(site),
            a_parents_revision_is_held_in_its_nested_xrs(site),
            dropped_nested_xrs_count(site),
            a_lone_deletion_waits_and_goes(site),
            losing_everything_is_held_until_it_is_wanted_again(site),
        )
        .map(drop)
    })
    .await
}

async fn shrink(site: &Site<'_>, targets: &[Ref]) -> Result<()> {
    try_join_all(
        targets
            .iter()
            .map(|it| set_value(site.cluster, it, "small")),
    )
    .await
    .map(drop)
}

async fn composites_of(site: &Site<'_>, claims: &[Ref]) -> Result<Vec<Ref>> {
    try_join_all(claims.iter().map(|it| site.cluster.composite_of(it))).await
}

async fn edits_of_xrs_are_not_held(site: &Site<'_>) -> Result<()> {
    let xrs = site.several(MANY, "sized", Platform::composite).await?;
    let dbs = composed_by_each(site.cluster, &xrs, "db").await?;
    shrink(site, &xrs).await?;
    until_all_gone(site.cluster, &dbs)
        .await
        .context("after edits of XRs")
}

async fn edits_through_claims_and_parents_are_not_held(site: &Site<'_>) -> Result<()> {
    site.compose("parent", &[site.nested("child", "sized")])
        .await?;
    let claims = site.several(MANY, "parent", Platform::claim).await?;
    let children =
        composed_by_each(site.cluster, &composites_of(site, &claims).await?, "child").await?;
    let dbs = composed_by_each(site.cluster, &children, "db").await?;
    shrink(site, &claims).await?;
    until_all_gone(site.cluster, &dbs)
        .await
        .context("after edits of claims")
}

async fn moves_to_another_composition_are_not_held(site: &Site<'_>) -> Result<()> {
    site.compose_plain("large", &["app", "db"]).await?;
    site.compose_plain("small", &["app"]).await?;
    let claims = site.several(MANY, "large", Platform::claim).await?;
    let dbs = composed_by_each(site.cluster, &composites_of(site, &claims).await?, "db").await?;
    for claim in &claims {
        site.cluster
            .patch(claim, json!({"spec": site.spec("small")}))
            .await?;
    }
    until_all_gone(site.cluster, &dbs)
        .await
        .context("after moves")
}

async fn a_parents_revision_is_held_in_its_nested_xrs(site: &Site<'_>) -> Result<()> {
    let cluster = site.cluster;
    compose_by_size(site, "inner").await?;
    let child = site.nested("child", "inner");
    site.compose("outer", std::slice::from_ref(&child)).await?;
    let claims = site.several(MANY, "outer", Platform::claim).await?;
    let children = composed_by_each(cluster, &composites_of(site, &claims).await?, "child").await?;
    let dbs = composed_by_each(cluster, &children, "db").await?;

    let small = json!({"base": {"spec": {"value": "small"}}, "patches": null});
    site.compose("outer", &[merged(child, &small)]).await?;
    for child in &children {
        until_held(cluster, child, "db", "Brake").await?;
    }
    // A claim's consent covers its own tree, and no other.
    consent(cluster, &claims[0], "db").await?;
    cluster
        .until_gone(&dbs[0])
        .await
        .context("after a claim's consent")?;
    ensure_intact(cluster, &dbs[1..]).await
}

async fn dropped_nested_xrs_count(site: &Site<'_>) -> Result<()> {
    site.compose_plain("leaf", &["app"]).await?;
    site.compose("branch", &["a", "b"].map(|it| site.nested(it, "leaf")))
        .await?;
    site.compose(
        "tree",
        &[site.template("app", &[]), site.nested("branch", "branch")],
    )
    .await?;
    let xr = site.ready("tree").await?;
    site.compose_plain("tree", &["app"]).await?;
    until_held(site.cluster, &xr, "branch", "Brake")
        .await
        .map(drop)
}

async fn a_lone_deletion_waits_and_goes(site: &Site<'_>) -> Result<()> {
    site.compose_plain("lone", &["app", "db"]).await?;
    let xr = site.ready("lone").await?;
    let db = site.cluster.composed(&xr, "db").await?;
    site.compose_plain("lone", &["app"]).await?;
    let waiting = site
        .cluster
        .until(&xr, "to wait", |it| !pending(it, "db").is_null())
        .await?;
    assert_eq!(waiting.state("Synced"), SYNCED);
    site.cluster.until_gone(&db).await?;
    site.cluster
        .until(&xr, "to forget db", |it| it.resource_refs().len() == 1)
        .await
        .map(drop)
}

async fn losing_everything_is_held_until_it_is_wanted_again(site: &Site<'_>) -> Result<()> {
    let cluster = site.cluster;
    site.compose_plain("all", &["db"]).await?;
    let xr = site.ready("all").await?;
    let db = cluster.composed(&xr, "db").await?;
    let before = cluster.get(&db).await?;

    site.compose_plain("all", &["other"]).await?;
    let held = until_held(cluster, &xr, "db", "Brake").await?;
    let message = held.message("Synced");
    assert!(
        message.contains("all that it has") && message.contains("crossplane.io/allow-removal=db"),
        "{message}"
    );
    cluster.until_warning(&xr, &["need consent"]).await?;
    cluster.composed(&xr, "other").await?;
    // That the XR now has another resource is no reason to let the first go.
    set_value(cluster, &xr, "2").await?;
    until_reconciled(cluster, &xr, HELD).await?;

    site.compose_plain("all", &["db", "other"]).await?;
    cluster.until_condition(&xr, "Synced", SYNCED).await?;
    assert_eq!(
        cluster.until_field(&db, "/data/value", "2").await?.uid(),
        before.uid()
    );
    Ok(())
}

#[tokio::test]
async fn a_threshold_of_0_holds_a_lone_deletion_but_no_edit_that_was_made_while_no_replica_ran()
-> Result<()> {
    let rig = Rig::start().await?;
    let [roles, _] = Role::flags()?;
    let flags = [&roles, "--deletion-brake-threshold=0"];
    let first = rig.leader(&flags).await?;
    let site = Site::install(&rig, "strict", Mode::Resources, Scope::Namespaced).await?;
    compose_by_size(&site, "sized").await?;
    for name in ["large", "lone"] {
        site.compose_plain(name, &["app", "db"]).await?;
    }
    site.compose_plain("small", &["app"]).await?;
    let (edited, moved, lone) = tokio::try_join!(
        site.several(MANY, "sized", Platform::composite),
        site.several(MANY, "large", Platform::composite),
        site.ready("lone"),
    )?;
    let dbs = composed_by_each(&rig, &[&edited[..], &moved].concat(), "db").await?;

    first.process.signal(Signal::TERM)?;
    first.process.exited().await?;
    shrink(&site, &edited).await?;
    for xr in &moved {
        rig.patch(xr, json!({"spec": site.spec("small")})).await?;
    }
    let composition = site.compose_plain("lone", &["app"]).await?;
    let _second = rig.leader(&flags).await?;
    // There is no garbage collector here to end a deletion.
    for db in &dbs {
        rig.until(db, "to be deleted", Value::is_deleting).await?;
    }

    until_held(&rig, &lone, "db", "Brake").await?;
    let db = rig.composed(&lone, "db").await?;
    consent(&rig, &composition, "*").await?;
    rig.until(&db, "to be deleted", Value::is_deleting)
        .await
        .map(drop)
}
