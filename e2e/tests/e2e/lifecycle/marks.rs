//! `prevent-destroy`, `on-removal: Keep` and `renamed-from`. The webhooks' part is tested in `guards`.

use anyhow::{Context, Result, ensure};
use crossplane_api::names::annotations::{
    ALLOW_ADOPTION, COMPOSITION_RESOURCE_NAME, ON_REMOVAL, PREVENT_DESTROY, RELEASED_BY,
    RENAMED_FROM,
};
use crossplane_e2e::{Answer, Cluster, ObjectExt, Platform, Ref, Scope, merged, shared};
use serde_json::{Value, json};

use super::{CASCADES, HELD, Site, annotate, consent, controller, until_held};
use crate::support::{READY, SYNCED, set_value, until_failed, until_reconciled};

const PROTECTED: &str = "/status/crossplane/protectedResources";

#[tokio::test]
async fn a_marked_resource_outlives_its_template_and_is_known_all_the_way_up() -> Result<()> {
    let cluster = shared().await?;
    Site::in_both_modes(&cluster, "precious", Scope::LegacyCluster, async |site| {
        let marked = site.template("db", &[(PREVENT_DESTROY, "true")]);
        site.compose("inner", &[site.template("app", &[]), marked])
            .await?;
        site.compose("outer", &[site.nested("child", "inner")])
            .await?;
        let claim = site.several(1, "outer", Platform::claim).await?.remove(0);
        let parent = cluster.composite_of(&claim).await?;
        let child = cluster.composed(&parent, "child").await?;
        let db = cluster.composed(&child, "db").await?;
        let above = [&child, &parent, &claim];
        for target in above {
            cluster
                .until_field(target, &format!("{PROTECTED}/0/name"), &*db.name)
                .await?;
        }

        let mut unmarked = site.template("db", &[]);
        unmarked["base"]["data"]["revision"] = "2".into();
        site.compose("inner", &[site.template("app", &[]), unmarked])
            .await?;
        let rewritten = cluster.until_field(&db, "/data/revision", "2").await?;
        assert_eq!(
            rewritten["metadata"]["annotations"][PREVENT_DESTROY],
            "true"
        );

        // Consent is for the brake, and lifts no mark.
        let composition = site.compose_plain("inner", &["app"]).await?;
        consent(&cluster, &composition, "*").await?;
        until_held(&cluster, &child, "db", "PreventDestroy").await?;
        set_value(&cluster, &claim, "2").await?;
        cluster.until_field(&child, "/spec/value", "2").await?;
        let held = until_reconciled(&cluster, &child, HELD).await?;
        assert_eq!(held.state("Ready"), READY);
        for target in above {
            let answer = cluster.try_delete(target, &json!({})).await?;
            ensure!(
                matches!(&answer, Answer::Refused(it) if it.contains(&db.name)),
                "{target}: {answer:?}"
            );
        }

        annotate(&cluster, &db, PREVENT_DESTROY, "false").await?;
        cluster.until_gone(&db).await?;
        for target in above {
            cluster
                .until(target, "to be free", |it| it.items(PROTECTED).is_empty())
                .await?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn kept_and_renamed_resources_stay_the_objects_that_they_are() -> Result<()> {
    let cluster = shared().await?;
    Site::in_both_modes(&cluster, "kept", Scope::Namespaced, async |site| {
        tokio::try_join!(
            a_dropped_resource_is_released_and_taken_back(site),
            a_kept_resource_outlives_its_xr(site, CASCADES[0]),
            a_kept_resource_outlives_its_xr(site, CASCADES[1]),
            only_consent_hands_a_released_resource_over(site),
            a_renamed_resource_keeps_its_object(site),
        )
        .map(drop)
    })
    .await
}

/// A ready XR with `app` and a kept `db`, whose object is named after the Composition and has rows in it.
async fn with_kept_db(site: &Site<'_>, name: &str) -> Result<(Ref, Value)> {
    compose_kept_db(site, name).await?;
    let xr = site.ready(name).await?;
    let db = site.cluster.composed(&xr, "db").await?;
    let filled = site
        .cluster
        .patch(&db, json!({"data": {"rows": "many"}}))
        .await?;
    Ok((xr, filled))
}

async fn compose_kept_db(site: &Site<'_>, name: &str) -> Result<Ref> {
    let mut db = site.template("db", &[(ON_REMOVAL, "Keep")]);
    let naming = json!({"fromFieldPath": "kind", "toFieldPath": "metadata.name", "transforms": [{"type": "map", "map": {"XApp": name}}]});
    db["patches"] = [db.items("/patches"), &[naming]].concat().into();
    site.compose(name, &[site.template("app", &[]), db]).await
}

/// Waits until a resource has this controller, or none, and checks that it is the object that it was.
async fn until_owned(cluster: &Cluster, before: &Value, owner: &str) -> Result<Value> {
    let what = format!("to have the owner {owner:?}");
    let now = cluster
        .until(&Ref::of(before)?, &what, |it| controller(it) == owner)
        .await?;
    ensure!(
        now.uid() == before.uid() && now["data"] == before["data"] && !now.is_deleting(),
        "{now}"
    );
    Ok(now)
}

async fn a_dropped_resource_is_released_and_taken_back(site: &Site<'_>) -> Result<()> {
    let (xr, db) = with_kept_db(site, "dropped").await?;
    site.compose_plain("dropped", &["app"]).await?;
    let released = until_owned(site.cluster, &db, "").await?;
    assert_eq!(
        released["metadata"]["annotations"][RELEASED_BY],
        controller(&db)
    );
    site.cluster
        .until(&xr, "to forget db", |it| it.resource_refs().len() == 1)
        .await?;

    compose_kept_db(site, "dropped").await?;
    until_owned(site.cluster, &db, controller(&db))
        .await
        .map(drop)
}

async fn a_kept_resource_outlives_its_xr(site: &Site<'_>, cascade: &str) -> Result<()> {
    let (xr, db) = with_kept_db(site, &cascade.to_lowercase()).await?;
    let app = site.cluster.composed(&xr, "app").await?;
    site.delete(&xr, cascade).await?;
    site.cluster.until_gone(&xr).await?;
    site.cluster.until_gone(&app).await?;
    until_owned(site.cluster, &db, "")
        .await
        .map(drop)
        .context(cascade.to_owned())
}

async fn only_consent_hands_a_released_resource_over(site: &Site<'_>) -> Result<()> {
    let cluster = site.cluster;
    let (xr, db) = with_kept_db(site, "moved").await?;
    let app = cluster.composed(&xr, "app").await?;
    cluster.delete(&xr).await?;
    cluster.until_gone(&app).await?;

    let (namesake, heir) = (
        site.create("moved", "moved").await?,
        site.create("heir", "moved").await?,
    );
    for xr in [&namesake, &heir] {
        until_failed(
            cluster,
            xr,
            &[&format!("{ALLOW_ADOPTION}=XApp/{}", xr.name)],
        )
        .await?;
    }
    until_owned(cluster, &db, "").await?;

    annotate(cluster, &Ref::of(&db)?, ALLOW_ADOPTION, "XApp/heir").await?;
    let heir = cluster.until_condition(&heir, "Ready", READY).await?;
    until_owned(cluster, &db, heir.uid()).await.map(drop)
}

async fn a_renamed_resource_keeps_its_object(site: &Site<'_>) -> Result<()> {
    let cluster = site.cluster;
    site.compose_plain("renamed", &["db"]).await?;
    let xr = site.ready("renamed").await?;
    let db = cluster.composed(&xr, "db").await?;
    let before = cluster.get(&db).await?;

    let renamed = site.template("database", &[(RENAMED_FROM, "older,db")]);
    let renamed = merged(renamed, &json!({"base": {"data": {"revision": "2"}}}));
    site.compose("renamed", &[renamed]).await?;
    let after = cluster.until_field(&db, "/data/revision", "2").await?;
    assert_eq!(after.uid(), before.uid());
    assert_eq!(
        after["metadata"]["annotations"][COMPOSITION_RESOURCE_NAME],
        "database"
    );

    // The annotation is needed only once.
    site.compose_plain("renamed", &["database"]).await?;
    set_value(cluster, &xr, "2").await?;
    assert_eq!(
        cluster.until_field(&db, "/data/value", "2").await?.uid(),
        before.uid()
    );
    assert_eq!(
        until_reconciled(cluster, &xr, SYNCED)
            .await?
            .resource_refs(),
        [db]
    );
    Ok(())
}
