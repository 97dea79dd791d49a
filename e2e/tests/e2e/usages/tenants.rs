//! How far the Usages of one namespace reach.

use super::*;

const CONSENT: &str = "crossplane.io/allow-usages-from";

async fn open(cluster: &Cluster, target: &Ref, to: Option<&str>) -> Result<Value> {
    let patch = json!({"metadata": {"annotations": {CONSENT: to}}});
    cluster.patch(target, patch).await
}

#[tokio::test]
async fn a_usage_holds_what_is_outside_its_namespace_only_with_consent() -> Result<()> {
    let (cluster, own) = (shared().await?, "usage-tenant");
    namespace(&cluster, own).await?;
    let global = namespace(&cluster, "usage-neighbour").await?;
    let theirs = config_map(&cluster, &global.name, "theirs").await?;
    let user = config_map(&cluster, own, "user").await?;
    let by = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": user.name}});
    let elsewhere =
        json!({"kind": "ConfigMap", "resourceRef": {"name": "theirs", "namespace": global.name}});
    let selected = json!({"kind": "ConfigMap", "resourceRef": null, "resourceSelector": {"namespace": global.name}});
    let unscoped = json!({"kind": "Namespace", "resourceRef": {"name": global.name}});

    for (name, of, target) in [
        ("named", elsewhere, &theirs),
        ("selected", selected, &theirs),
        ("unscoped", unscoped, &global),
    ] {
        let spec = json!({"spec": {"of": of, "by": by}});
        let usage = cluster.apply(&merged(usage_of(&user, name), &spec)).await?;
        let failed = until_failed(&cluster, &usage, &[CONSENT]).await?;
        assert_eq!(failed["spec"]["of"]["resourceRef"], of["resourceRef"]);
        assert_eq!(cluster.get(target).await?.pointer(IN_USE), None);

        open(&cluster, target, Some(own)).await?;
        cluster.until_condition(&usage, "Ready", READY).await?;
        cluster.is_refused(target).await?;

        open(&cluster, target, None).await?;
        cluster
            .until_condition(&usage, "Ready", "False/Unavailable")
            .await?;
        assert_eq!(cluster.get(target).await?.pointer(IN_USE), None);
        remove(&cluster, &usage).await?;
    }

    let by = json!({"apiVersion": "v1", "kind": "Namespace", "resourceRef": {"name": global.name}});
    let prying = merged(usage_of(&user, "prying"), &json!({"spec": {"by": by}}));
    let failed = until_failed(&cluster, &cluster.apply(&prying).await?, &[CONSENT]).await?;
    assert!(failed.items("/metadata/ownerReferences").is_empty());

    // The label of the owner's own Usage gives that of a tenant no say.
    let keeper = in_force(&cluster, &usage_of(&theirs, "keeper")).await?;
    let of = json!({"resourceRef": {"name": "theirs", "namespace": global.name}});
    let rider = merged(
        usage_of(&user, "rider"),
        &json!({"spec": {"of": of, "by": by}}),
    );
    until_failed(&cluster, &cluster.apply(&rider).await?, &[CONSENT]).await?;
    assert!(!refused(&cluster, &theirs).await?.contains("2 Usages"));
    remove(&cluster, &keeper).await?;
    remove(&cluster, &theirs).await
}

#[tokio::test]
async fn a_forged_note_of_a_deletion_is_not_replayed() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-forged").await?;
    let target = config_map(&cluster, "usage-forged", "precious").await?;
    let usage = in_force(&cluster, &replaying(&target, "precious")).await?;
    let note = json!({"usage.crossplane.io/deletion-attempt-with-policy": "Background"});
    cluster
        .patch(&target, json!({"metadata": {"annotations": note}}))
        .await?;
    remove(&cluster, &usage).await?;
    assert_eq!(cluster.get(&target).await?.pointer(ATTEMPT), None);
    Ok(())
}

#[tokio::test]
async fn a_namespace_is_kept_only_for_a_protected_object_that_is_in_it() -> Result<()> {
    let cluster = shared().await?;
    let own = namespace(&cluster, "usage-holder").await?;
    let other = namespace(&cluster, "usage-bystander").await?;
    let global = namespace(&cluster, "usage-global").await?;
    open(&cluster, &global, Some("*")).await?;
    let dry_run = json!({"dryRun": ["All"]});
    let of_global = |name, namespace: Option<&str>| {
        let of = json!({"resourceRef": {"namespace": namespace}});
        let edit = json!({"metadata": {"namespace": own.name}, "spec": {"of": of}});
        merged(usage_of(&global, name), &edit)
    };

    in_force(&cluster, &of_global("honest", None)).await?;
    let misplaced = of_global("misplaced", Some(other.name.as_str()));
    let user = config_map(&cluster, &own.name, "user").await?;
    let by = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": user.name}});
    let misplaced = merged(misplaced, &json!({"spec": {"by": by}}));
    let misplaced = cluster.apply(&misplaced).await?;
    until_failed(&cluster, &misplaced, &["is cluster-scoped"]).await?;
    for free in [&own, &other] {
        eventually("the namespace to be free", || {
            cluster.delete_with(free, &dry_run)
        })
        .await?;
    }

    let target = config_map(&cluster, &own.name, "precious").await?;
    let by = json!({"apiVersion": "v1", "kind": "ConfigMap", "resourceRef": {"name": "absent"}});
    let unused = merged(usage_of(&target, "unused"), &json!({"spec": {"by": by}}));
    until_failed(
        &cluster,
        &cluster.apply(&unused).await?,
        &["does not exist"],
    )
    .await?;
    let refusal = cluster.delete_with(&own, &dry_run).await.unwrap_err();
    assert!(
        format!("{refusal:#}").contains("ConfigMap precious"),
        "{refusal:#}"
    );
    Ok(())
}
