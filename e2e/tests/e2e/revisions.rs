//! Each state of a Composition is kept as a revision, which XRs follow or stay on.

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Local, ObjectExt, Platform, Ref, Scope, merged, shared};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{SYNCED, set_value, until_reconciled};

/// Edits the Composition so that it is labelled with `edition`, and puts that in `data.edition`.
async fn publish(cluster: &Cluster, platform: &Platform, edition: &str) -> Result<Ref> {
    let template = merged(
        platform.config_map("settings"),
        &json!({"base": {"data": {"edition": edition}}}),
    );
    let labels = json!({"metadata": {"labels": {"edition": edition}}});
    cluster
        .apply(&merged(platform.composition("main", [template]), &labels))
        .await
}

/// Waits until the Composition's revisions have exactly these numbers and editions, and returns them in order.
async fn history(
    cluster: &Cluster,
    composition: &Ref,
    expected: &[(i64, &str)],
) -> Result<Vec<Value>> {
    eventually(&format!("the revisions {expected:?}"), || async {
        let mut revisions = cluster
            .list("apiextensions.crossplane.io/v1", "CompositionRevision")
            .await?;
        revisions.retain(|revision| {
            revision["metadata"]["labels"]["crossplane.io/composition-name"] == composition.name
        });
        let number = |revision: &Value| revision["spec"]["revision"].as_i64().unwrap_or_default();
        revisions.sort_by_key(number);
        let found: Vec<_> = revisions
            .iter()
            .map(|revision| (number(revision), revision.text("/metadata/labels/edition")))
            .collect();
        ensure!(found == expected, "they are {found:?}");
        Ok(revisions)
    })
    .await
}

/// Creates an XR with these settings, and returns it with its ConfigMap.
async fn compose(
    cluster: &Cluster,
    platform: &Platform,
    name: &str,
    settings: Value,
) -> Result<(Ref, Ref)> {
    let composite = cluster
        .apply(&platform.composite(name, json!({ "crossplane": settings })))
        .await?;
    let config_map = cluster.composed(&composite, "settings").await?;
    Ok((composite, config_map))
}

/// The edition that an XR composes with when it is made to reconcile now.
async fn edition_in_use(cluster: &Cluster, (composite, config_map): &(Ref, Ref)) -> Result<String> {
    set_value(cluster, composite, "poked").await?;
    until_reconciled(cluster, composite, SYNCED).await?;
    let config_map = cluster
        .until_field(config_map, "/data/value", "poked")
        .await?;
    Ok(config_map.text("/data/edition").to_owned())
}

#[tokio::test]
async fn each_edit_makes_a_revision_and_going_back_renumbers_the_old_one() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("history"));
    let composition = publish(&cluster, &platform, "one").await?;
    let first = history(&cluster, &composition, &[(1, "one")])
        .await?
        .remove(0);
    let hash = first["metadata"]["labels"]["crossplane.io/composition-hash"].text("");
    assert_eq!(hash.len(), 63);
    assert_eq!(
        first["metadata"]["name"],
        format!("history-main-{}", &hash[..7])
    );
    assert_eq!(
        first["metadata"]["ownerReferences"][0]["uid"],
        cluster.get(&composition).await?.uid()
    );

    publish(&cluster, &platform, "two").await?;
    history(&cluster, &composition, &[(1, "one"), (2, "two")]).await?;
    publish(&cluster, &platform, "one").await?;
    let revisions = history(&cluster, &composition, &[(2, "two"), (3, "one")]).await?;
    assert_eq!(revisions[1].uid(), first.uid());
    Ok(())
}

#[tokio::test]
async fn a_deleted_or_orphaned_revision_is_restored() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("restored"));
    let composition = publish(&cluster, &platform, "one").await?;
    let first = history(&cluster, &composition, &[(1, "one")])
        .await?
        .remove(0);
    let revision = Ref::of(&first)?;

    cluster
        .patch(&revision, json!({"metadata": {"ownerReferences": null}}))
        .await?;
    cluster
        .until_field(
            &revision,
            "/metadata/ownerReferences",
            first["metadata"]["ownerReferences"].clone(),
        )
        .await?;
    cluster.delete(&revision).await?;
    cluster
        .until(&revision, "to come back", |revision| {
            revision.uid() != first.uid()
        })
        .await?;
    Ok(())
}

#[tokio::test]
async fn automatic_follows_the_latest_revision_and_manual_stays() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("policies", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    let composition = publish(&cluster, &platform, "one").await?;
    let automatic = compose(&cluster, &platform, "automatic", json!({})).await?;
    let manual = compose(
        &cluster,
        &platform,
        "manual",
        json!({"compositionUpdatePolicy": "Manual"}),
    )
    .await?;

    publish(&cluster, &platform, "two").await?;
    cluster
        .until_field(&automatic.1, "/data/edition", "two")
        .await?;
    assert_eq!(edition_in_use(&cluster, &manual).await?, "one");

    let revisions = history(&cluster, &composition, &[(1, "one"), (2, "two")]).await?;
    for (name, edition) in [
        (Value::Null, "two"),
        (json!({"name": revisions[0]["metadata"]["name"]}), "one"),
    ] {
        cluster
            .patch(
                &manual.0,
                json!({"spec": {"crossplane": {"compositionRevisionRef": name}}}),
            )
            .await?;
        cluster
            .until_field(&manual.1, "/data/edition", edition)
            .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_revision_selector_picks_the_latest_match() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("channels", Scope::Cluster),
    );
    let selector = |edition| json!({"matchLabels": {"edition": edition}});
    platform
        .install_with(
            &cluster,
            &json!({"defaultCompositionRevisionSelector": selector("stable")}),
        )
        .await?;
    let composition = publish(&cluster, &platform, "stable").await?;
    history(&cluster, &composition, &[(1, "stable")]).await?;
    publish(&cluster, &platform, "beta").await?;

    let eager = compose(
        &cluster,
        &platform,
        "eager",
        json!({"compositionRevisionSelector": selector("beta")}),
    )
    .await?;
    let by_default = compose(&cluster, &platform, "by-default", json!({})).await?;
    assert_eq!(edition_in_use(&cluster, &eager).await?, "beta");
    assert_eq!(edition_in_use(&cluster, &by_default).await?, "stable");
    Ok(())
}

#[tokio::test]
async fn a_claim_pins_its_composite_under_the_manual_policy() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("pinned"));
    platform
        .install_with(
            &cluster,
            &json!({"defaultCompositionUpdatePolicy": "Manual"}),
        )
        .await?;
    let composition = publish(&cluster, &platform, "one").await?;
    let claim = cluster.apply(&platform.claim("shop", json!({}))).await?;
    let settings = cluster
        .composed(&cluster.composite_of(&claim).await?, "settings")
        .await?;

    publish(&cluster, &platform, "two").await?;
    let revisions = history(&cluster, &composition, &[(1, "one"), (2, "two")]).await?;
    set_value(&cluster, &claim, "poked").await?;
    assert_eq!(
        cluster
            .until_field(&settings, "/data/value", "poked")
            .await?["data"]["edition"],
        "one"
    );

    let pin = json!({"compositionRevisionRef": {"name": revisions[1]["metadata"]["name"]}});
    cluster.patch(&claim, json!({ "spec": pin })).await?;
    cluster
        .until_field(&settings, "/data/edition", "two")
        .await?;
    Ok(())
}

/// The garbage collector takes a deleted Composition's revisions one by one. The test does its work.
#[tokio::test]
async fn losing_the_latest_revision_does_not_take_a_composite_back_to_an_older_one() -> Result<()> {
    use crate::support::{compose_config_maps, ready_composite, until_failed};

    let (cluster, platform) = (shared().await?, Platform::new("no-way-back"));
    let composite = ready_composite(&cluster, &platform, &["old"]).await?;
    let composition = Ref::of(&platform.composition("main", []))?;
    cluster.let_go(&composition, true).await?;
    history(&cluster, &composition, &[(1, ""), (2, "")]).await?;
    compose_config_maps(&cluster, &platform, &["old", "database"]).await?;
    let database = cluster.composed(&composite, "database").await?;
    let uid = cluster.get(&database).await?.uid().to_owned();
    let latest = Ref::of(&history(&cluster, &composition, &[(1, ""), (2, ""), (3, "")]).await?[2])?;

    cluster
        .patch(
            &composition,
            json!({"metadata": {"finalizers": ["example.org/slow"]}}),
        )
        .await?;
    cluster.delete(&composition).await?;
    cluster.delete(&latest).await?;
    until_failed(&cluster, &composite, &["is being deleted"]).await?;
    let after = cluster.get(&database).await?;
    assert_eq!((after.uid(), after.is_deleting()), (uid.as_str(), false));
    Ok(())
}

#[tokio::test]
async fn unused_revisions_are_pruned_when_asked_and_the_limit_makes_none() -> Result<()> {
    let local = Local::start(&["--enable-composition-revision-gc", "--poll-interval=1s"]).await?;
    let (cluster, platform) = (local.cluster().await?, Platform::new("pruning"));
    platform.install(&cluster).await?;
    let composition = publish(&cluster, &platform, "a").await?;
    let limit = |limit| json!({"spec": {"unusedRevisionHistoryLimit": limit}});
    cluster.patch(&composition, limit(0)).await?;
    let mut all = Vec::new();
    for edition in (1..).zip(["a", "b", "c", "d", "e", "f"]) {
        publish(&cluster, &platform, edition.1).await?;
        all.push(edition);
        history(&cluster, &composition, &all).await?;
    }
    let revisions = history(&cluster, &composition, &all).await?;
    let pin = |index: usize| {
        let name = &revisions[index]["metadata"]["name"];
        json!({"value": "1", "compositionUpdatePolicy": "Manual", "compositionRevisionRef": {"name": name}})
    };
    let pinned = cluster.apply(&platform.composite("pinned", pin(0))).await?;
    // A paused claim makes no XR, so it alone names its revision.
    let paused = json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}});
    cluster
        .apply(&merged(platform.claim("paused", pin(1)), &paused))
        .await?;

    cluster.patch(&composition, limit(1)).await?;
    history(
        &cluster,
        &composition,
        &[(1, "a"), (2, "b"), (5, "e"), (6, "f")],
    )
    .await?;
    let follow = json!({"spec": {"compositionUpdatePolicy": "Automatic"}});
    cluster.patch(&pinned, follow).await?;
    history(&cluster, &composition, &[(2, "b"), (5, "e"), (6, "f")])
        .await
        .map(drop)
}
