//! What a Usage leaves behind, and what it no longer does, once a reason has gone.

use super::*;
use crate::support::SYNCED;

#[tokio::test]
async fn a_deletion_is_not_replayed_once_the_xr_wants_the_resource_again() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("usage-rollback"));
    let composite = ready_composite(&cluster, &platform, &["web", "db"]).await?;
    let db = cluster.composed(&composite, "db").await?;
    let usage = in_force(&cluster, &replaying(&db, "db")).await?;
    compose_config_maps(&cluster, &platform, &["web"]).await?;
    let held = cluster.until_field(&db, ATTEMPT, "Foreground").await?;
    until_failed(&cluster, &composite, &["is in use"]).await?;
    compose_config_maps(&cluster, &platform, &["web", "db"]).await?;
    cluster
        .until_condition(&composite, "Synced", SYNCED)
        .await?;

    remove(&cluster, &usage).await?;
    let kept = cluster.get(&db).await?;
    assert!(kept.uid() == held.uid() && !kept.is_deleting());
    assert_eq!(kept.pointer(ATTEMPT), None);
    Ok(())
}

#[tokio::test]
async fn a_replay_that_is_called_off_stays_so() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-called-off").await?;
    let target = config_map(&cluster, "usage-called-off", "precious").await?;
    let usage = in_force(&cluster, &replaying(&target, "precious")).await?;
    refused(&cluster, &target).await?;
    let uid = cluster.get(&target).await?.uid().to_owned();
    let name = format!("deletion-attempt-{uid}-background-requested");
    let record = Ref::new("v1", "ConfigMap", &name).within(crossplane_e2e::NAMESPACE);
    cluster
        .until_field(&record, "/data/state", "Pending")
        .await?;

    cluster
        .patch(&target, json!({"metadata": {"annotations": null}}))
        .await?;
    cluster.until_gone(&record).await?;
    remove(&cluster, &usage).await?;
    assert!(!cluster.get(&target).await?.is_deleting());
    Ok(())
}

#[tokio::test]
async fn an_edited_usage_lets_go_of_its_former_object_and_user() -> Result<()> {
    let (cluster, own) = (shared().await?, "usage-edited");
    namespace(&cluster, own).await?;
    let old = config_map(&cluster, own, "old").await?;
    let new = config_map(&cluster, own, "new").await?;
    config_map(&cluster, own, "user").await?;
    let by = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": "user"}});
    let usage = merged(replaying(&old, "moving"), &json!({"spec": {"by": by}}));
    let usage = in_force(&cluster, &usage).await?;
    refused(&cluster, &old).await?;
    cluster.until_field(&old, ATTEMPT, "Background").await?;

    let edit = |name| json!({"spec": {"of": {"resourceRef": {"name": name}}, "by": null}});
    cluster.patch(&usage, edit("new")).await?;
    cluster.until_field(&new, IN_USE, "true").await?;
    let former = cluster.get(&old).await?;
    assert_eq!([former.pointer(IN_USE), former.pointer(ATTEMPT)], [None; 2]);
    let edited = cluster.get(&usage).await?;
    assert!(edited.items("/metadata/ownerReferences").is_empty());

    cluster.patch(&usage, edit("absent")).await?;
    cluster
        .until_condition(&usage, "Ready", "False/Unavailable")
        .await?;
    assert_eq!(cluster.get(&new).await?.pointer(IN_USE), None);
    Ok(())
}
