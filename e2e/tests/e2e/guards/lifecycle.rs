//! The webhooks that keep marked, kept and depended-on objects from being deleted.

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Answer, Cluster, Metrics, ObjectExt, Platform, Ref, Rig, Service, merged, shared, stand_in_crd,
};
use crossplane_testkit::{Fault, eventually};
use serde_json::{Value, json};

use super::{dry_run, namespace, until_free, until_refused};
use crate::packages::object;
use crate::support::{READY, ready_composite};

const MARK: &str = "crossplane.io/prevent-destroy";
const DEPENDED_ON: &str = "crossplane.io/depended-on";
const ON_REMOVAL: &str = "crossplane.io/on-removal";
const XR_FINALIZER: &str = "composite.apiextensions.crossplane.io";

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn owned_by(owner: &Value, fields: Value) -> Value {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner.uid(), "controller": true, "blockOwnerDeletion": true,
    });
    merged(
        fields,
        &json!({"metadata": {"ownerReferences": [reference]}}),
    )
}

async fn config_map(cluster: &Cluster, within: &str, name: &str, fields: Value) -> Result<Ref> {
    let target = Ref::new("v1", "ConfigMap", name).within(within);
    cluster.apply(&object(&target, fields)).await
}

/// An object that has an XR's finalizer and no controller, so that its deletion stands still.
async fn stand_in(cluster: &Cluster, within: &str, kind: &str, category: &str) -> Result<Value> {
    let api_version = format!("{within}.example.org/v1");
    let spec = json!({"spec": {"scope": "Namespaced", "names": {"categories": [category]}}});
    cluster
        .apply(&merged(stand_in_crd(&api_version, kind), &spec))
        .await?;
    let metadata = json!({"metadata": {"namespace": within, "finalizers": [XR_FINALIZER]}});
    let owner = object(&Ref::new(&api_version, kind, "owner"), metadata);
    cluster.get(&cluster.apply(&owner).await?).await
}

async fn release(cluster: &Cluster, owner: &Value) -> Result<Value> {
    let patch = json!({"metadata": {"finalizers": null}});
    cluster.patch(&Ref::of(owner)?, patch).await
}

/// Waits until one of the lifecycle's webhooks has refused more than `before` deletions.
async fn until_rejections(cluster: &Cluster, webhook: &str, before: f64) -> Result<()> {
    eventually("the garbage collector to be refused", || async {
        ensure!(rejections(cluster, webhook).await? > before);
        Ok(())
    })
    .await
}

async fn rejections(cluster: &Cluster, webhook: &str) -> Result<f64> {
    let request = http::Request::get("/metrics").body(Vec::new())?;
    let metrics = Metrics(cluster.client().request_text(request).await?);
    let name = format!("{webhook}.lifecycle.crossplane.io");
    Ok(metrics.sum(
        "apiserver_admission_webhook_rejection_count",
        &[("name", &name)],
    ))
}

/// Waits until the namespace controller reports that it was refused with these words.
async fn until_stuck(cluster: &Cluster, name: &str, words: &str) -> Result<Value> {
    let says = |it: &Value| {
        it.message("NamespaceDeletionContentFailure")
            .contains(words)
    };
    cluster.until(&namespace(name), "to be refused", says).await
}

/// Waits until the leader lists a namespace as one that fails closed, or does not.
async fn until_listed(cluster: &Cluster, name: &str, expected: bool) -> Result<Value> {
    let is_listed = |it: &Value| {
        let mut entries = it.items("/webhooks").iter();
        entries.any(|it| {
            let names = it.items("/objectSelector/matchExpressions/0/values");
            it["name"] == "namespaces.lifecycle.crossplane.io" && names.contains(&name.into())
        })
    };
    let guards = Ref::webhooks("crossplane-guards");
    cluster
        .until(&guards, "to follow the marks", |it| {
            is_listed(it) == expected
        })
        .await
}

#[tokio::test]
async fn a_mark_holds_the_xr_the_claim_and_the_namespace_above_it() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("marked-above"));
    platform.install(&cluster).await?;
    let composition = |value| {
        let template = merged(
            platform.config_map("db"),
            &json!({"base": annotated(MARK, value)}),
        );
        platform.composition("main", [template])
    };
    cluster.apply(&composition("true")).await?;
    let claim = cluster.apply(&platform.claim("shop", json!({}))).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    let xr = cluster.composite_of(&claim).await?;
    let db = cluster.composed(&xr, "db").await?;
    let home = namespace(platform.namespace());

    let named = format!("ConfigMap marked-above/{}", db.name);
    for target in [&db, &xr, &claim, &home] {
        cluster.let_go(target, true).await?;
        until_refused(&cluster, target, &named).await?;
    }
    until_listed(&cluster, &home.name, true).await?;
    let orphan = json!({"dryRun": ["All"], "propagationPolicy": "Orphan"});
    assert_eq!(cluster.try_delete(&xr, &orphan).await?, Answer::Allowed);
    assert_ne!(cluster.try_delete(&claim, &orphan).await?, Answer::Allowed);

    cluster.apply(&composition("false")).await?;
    until_listed(&cluster, &home.name, false).await?;
    until_free(&cluster, &home).await?;
    cluster.delete(&home).await?;
    cluster.until_gone(&db).await?;
    cluster.until_gone(&xr).await
}

#[tokio::test]
async fn a_marked_object_outlives_its_owner_and_the_end_of_its_namespace() -> Result<()> {
    const HOME: &str = "marked-alone";
    let cluster = shared().await?;
    cluster.apply(&object(&namespace(HOME), json!({}))).await?;
    let owner = config_map(&cluster, HOME, "owner", json!({})).await?;
    let fields = owned_by(&cluster.get(&owner).await?, annotated(MARK, "true"));
    let marked = config_map(&cluster, HOME, "marked", fields).await?;
    until_refused(&cluster, &marked, "ConfigMap marked-alone/marked is marked").await?;

    let before = rejections(&cluster, "preventdestroy").await?;
    cluster.delete(&owner).await?;
    until_rejections(&cluster, "preventdestroy", before).await?;
    // No XR reports this object, so only the namespace controller is refused.
    cluster.delete(&namespace(HOME)).await?;
    until_stuck(&cluster, HOME, "is marked").await?;
    assert!(!cluster.get(&marked).await?.is_deleting());

    cluster.patch(&marked, annotated(MARK, "false")).await?;
    cluster.until_gone(&marked).await
}

#[tokio::test]
async fn a_foreground_cascade_leaves_kept_and_depended_on_resources_to_their_xr() -> Result<()> {
    const HOME: &str = "cascade";
    let cluster = shared().await?;
    cluster.apply(&object(&namespace(HOME), json!({}))).await?;
    let xr = stand_in(&cluster, HOME, "XApp", "composite").await?;
    let operator = stand_in(&cluster, HOME, "Operator", "other").await?;
    let child =
        async |name, owner, fields| config_map(&cluster, HOME, name, owned_by(owner, fields)).await;
    let (ordered, keep) = (
        annotated(DEPENDED_ON, "true"),
        annotated(ON_REMOVAL, "Keep"),
    );
    let network = child("network", &xr, ordered.clone()).await?;
    let subnet = child("subnet", &xr, ordered.clone()).await?;
    let kept = child("kept", &xr, keep.clone()).await?;
    let instance = child("instance", &xr, json!({})).await?;
    let heir = child("heir", &operator, merged(ordered, &keep)).await?;
    assert_eq!(dry_run(&cluster, &network).await?, Answer::Allowed);

    let before = [
        rejections(&cluster, "order").await?,
        rejections(&cluster, "keep").await?,
    ];
    for owner in [&xr, &operator] {
        let foreground = json!({"propagationPolicy": "Foreground"});
        cluster.delete_with(&Ref::of(owner)?, &foreground).await?;
    }
    until_rejections(&cluster, "order", before[0]).await?;
    until_rejections(&cluster, "keep", before[1]).await?;
    cluster.until_gone(&instance).await?;
    cluster.until_gone(&heir).await?;
    until_refused(
        &cluster,
        &network,
        "core explain xapp/owner --namespace cascade",
    )
    .await?;
    cluster.let_go(&subnet, true).await?;
    cluster.until_gone(&subnet).await?;

    // An owner that has gone holds no order, and what it kept stays.
    release(&cluster, &xr).await?;
    release(&cluster, &operator).await?;
    cluster.until_gone(&network).await?;
    let collected = json!({"preconditions": {"uid": cluster.get(&kept).await?.uid()}});
    let released = json!({"metadata": {"ownerReferences": null, "annotations": {"crossplane.io/released-by": xr.uid()}}});
    for patch in [json!({}), released] {
        cluster.patch(&kept, patch).await?;
        let answer = cluster.try_delete(&kept, &collected).await?;
        assert!(
            matches!(&answer, Answer::Refused(it) if it.contains(ON_REMOVAL)),
            "{answer:?}"
        );
    }
    cluster.delete(&kept).await.map(drop)
}

#[tokio::test]
async fn a_terminating_namespace_keeps_the_order() -> Result<()> {
    const HOME: &str = "ordered-end";
    let cluster = shared().await?;
    cluster.apply(&object(&namespace(HOME), json!({}))).await?;
    let xr = stand_in(&cluster, HOME, "XApp", "composite").await?;
    let fields = owned_by(&xr, annotated(DEPENDED_ON, "true"));
    let network = config_map(&cluster, HOME, "network", fields).await?;

    // The namespace controller starts some seconds later, so the XR is not yet being deleted.
    cluster.delete(&namespace(HOME)).await?;
    assert_ne!(dry_run(&cluster, &network).await?, Answer::Allowed);
    until_stuck(&cluster, HOME, "other resources depend on").await?;
    cluster
        .until(&Ref::of(&xr)?, "to be deleted", Value::is_deleting)
        .await?;
    release(&cluster, &xr).await?;
    cluster.until_gone(&network).await
}

#[tokio::test]
async fn only_what_is_marked_needs_a_replica() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let leader = service.backend(&rig, &[]).await?;
    let separate = service.backend(&rig, &["--webhooks-only"]).await?;
    service.select([&separate]);
    let platform = Platform::new("needs");
    ready_composite(&rig, &platform, &["settings"]).await?;
    let claim = merged(
        platform.claim("marked", json!({})),
        &annotated(MARK, "true"),
    );
    let (claim, home) = (rig.apply(&claim).await?, namespace("needs"));
    until_refused(&rig, &home, "also delete App needs/marked").await?;
    until_listed(&rig, "needs", true).await?;

    let xr = stand_in(&rig, "default", "XApp", "composite").await?;
    let fields = owned_by(&xr, annotated(DEPENDED_ON, "true"));
    let network = config_map(&rig, "default", "network", fields).await?;
    let fields = owned_by(&xr, annotated(ON_REMOVAL, "Keep"));
    let kept = config_map(&rig, "default", "kept", fields).await?;
    let _fault = separate
        .proxy
        .inject(Fault::Refuse(403), |it| it.resource() == "xapps");
    let failure = format!("{:?}", dry_run(&rig, &network).await);
    assert!(failure.contains("cannot tell whether"), "{failure}");

    drop((leader, separate));
    for target in [&claim, &home, &network] {
        let failure = format!("{:?}", dry_run(&rig, target).await);
        assert!(failure.contains("failed calling webhook"), "{failure}");
    }
    for target in [&kept, &namespace("kube-node-lease")] {
        assert_eq!(dry_run(&rig, target).await?, Answer::Allowed, "{target}");
    }
    no_shape_of_a_status_needs_a_replica(&rig, &Ref::of(&xr)?).await?;
    no_inherited_annotation_needs_a_replica(&rig).await?;

    rig.patch(&network, annotated(DEPENDED_ON, "false")).await?;
    rig.patch(&kept, annotated(MARK, "false")).await?;
    let all = http::Request::delete("/api/v1/namespaces/default/configmaps").body(Vec::new())?;
    rig.client().request::<Value>(all).await?;
    rig.until_gone(&kept).await?;
    rig.until_gone(&network).await
}

async fn no_shape_of_a_status_needs_a_replica(cluster: &Cluster, xr: &Ref) -> Result<()> {
    let listing = |entries| json!({"crossplane": {"protectedResources": entries}});
    for (status, is_free) in [
        (json!("text"), true),
        (json!([1]), true),
        (json!({}), true),
        (json!({"crossplane": [1]}), true),
        (json!({"crossplane": 1}), true),
        (listing(json!("text")), true),
        (listing(json!({"a": 1})), true),
        (listing(json!([])), true),
        (listing(json!([{"kind": "Db", "name": "db"}])), false),
    ] {
        cluster.patch_status(xr, status.clone()).await?;
        let answer = dry_run(cluster, xr).await;
        let is_allowed = matches!(answer, Ok(Answer::Allowed));
        assert_eq!(is_allowed, is_free, "{status}: {answer:?}");
    }
    Ok(())
}

async fn no_inherited_annotation_needs_a_replica(cluster: &Cluster) -> Result<()> {
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "uid": "1"}});
    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let annotations = json!({MARK: "true", DEPENDED_ON: "true", ON_REMOVAL: "Keep"});
    let replica_set = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet",
        "metadata": {"namespace": "default", "name": "web-1", "annotations": annotations},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    });
    let stored = cluster
        .apply_now(&owned_by(&deployment, replica_set))
        .await?;
    let collected = json!({"preconditions": {"uid": stored.uid()}});
    let answer = cluster.try_delete(&Ref::of(&stored)?, &collected).await?;
    assert_eq!(answer, Answer::Allowed);
    Ok(())
}

#[tokio::test]
async fn a_composition_with_a_cycle_or_malformed_consent_is_refused() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("flawed-life"));
    platform.install(&cluster).await?;
    let base = json!({"base": annotated("crossplane.io/depends-on", "db")});
    let cyclic = platform.composition("main", [merged(platform.config_map("db"), &base)]);
    let answer = cluster.try_create(&cyclic, "dryRun=All").await?;
    assert!(
        matches!(&answer, Answer::Refused(it) if it.contains("db -> db")),
        "{answer:?}"
    );

    let sound = platform.composition("main", [platform.config_map("db")]);
    let sound = cluster.apply(&sound).await?;
    let consent = |list| cluster.patch(&sound, annotated("crossplane.io/allow-removal", list));
    let failure = format!("{:?}", consent("job-[").await);
    assert!(failure.contains("is malformed"), "{failure}");
    consent("job-*").await.map(drop)
}
