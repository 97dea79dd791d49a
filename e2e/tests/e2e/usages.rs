//! What Usages protect, and what they do as they go.

mod stale;
mod tenants;

use anyhow::Result;
use crossplane_e2e::{
    Cluster, ObjectExt, Platform, Ref, Rig, Service, merged, protect, shared, status_code, usage_of,
};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{READY, compose_config_maps, ready_composite, refused, until_failed, widget};

const IN_USE: &str = "/metadata/labels/crossplane.io~1in-use";
const ATTEMPT: &str = "/metadata/annotations/usage.crossplane.io~1deletion-attempt-with-policy";

async fn namespace(cluster: &Cluster, name: &str) -> Result<Ref> {
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
        .await
}

async fn config_map(cluster: &Cluster, namespace: &str, name: &str) -> Result<Ref> {
    let metadata = json!({"namespace": namespace, "name": name});
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .await
}

async fn in_force(cluster: &Cluster, usage: &Value) -> Result<Ref> {
    let usage = cluster.apply(usage).await?;
    cluster.until_condition(&usage, "Ready", READY).await?;
    Ok(usage)
}

async fn remove(cluster: &Cluster, target: &Ref) -> Result<()> {
    cluster.delete(target).await?;
    cluster.until_gone(target).await
}

fn replaying(target: &Ref, name: &str) -> Value {
    merged(
        usage_of(target, name),
        &json!({"spec": {"replayDeletion": true}}),
    )
}

#[tokio::test]
async fn either_cluster_kind_protects_until_the_last_usage_has_gone() -> Result<()> {
    let cluster = shared().await?;
    let target = namespace(&cluster, "usage-kinds").await?;
    let [current, legacy] =
        [("protection", "ClusterUsage"), ("apiextensions", "Usage")].map(|(group, kind)| {
            let kind =
                json!({"apiVersion": format!("{group}.crossplane.io/v1beta1"), "kind": kind});
            merged(usage_of(&target, "usage-kinds"), &kind)
        });
    let (current, legacy) = (
        in_force(&cluster, &current).await?,
        in_force(&cluster, &legacy).await?,
    );
    assert!(refused(&cluster, &target).await?.contains("It is precious"));

    remove(&cluster, &current).await?;
    refused(&cluster, &target).await?;
    remove(&cluster, &legacy).await?;
    let released = cluster.get(&target).await?;
    assert!(released.pointer(IN_USE).is_none() && !released.is_deleting());
    cluster.delete(&target).await.map(drop)
}

#[tokio::test]
async fn a_dry_run_records_nothing_and_the_object_survives_its_usage() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-dry").await?;
    let target = protect(&cluster, "usage-dry", "precious").await?;
    let usage = in_force(&cluster, &replaying(&target, "precious")).await?;
    cluster.is_refused(&target).await?;
    remove(&cluster, &usage).await?;
    assert_eq!(cluster.get(&target).await?.pointer(ATTEMPT), None);
    Ok(())
}

#[tokio::test]
async fn usages_that_go_together_replay_a_deletion_with_its_policy() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-replay").await?;
    let target = protect(&cluster, "usage-replay", "first").await?;
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": target.name, "uid": cluster.get(&target).await?.uid()});
    let metadata =
        json!({"namespace": "usage-replay", "name": "dependent", "ownerReferences": [owner]});
    let dependent = cluster
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
        .await?;
    let mut usages = Vec::new();
    for name in ["first", "second", "third"] {
        usages.push(in_force(&cluster, &replaying(&target, name)).await?);
    }

    assert!(
        cluster
            .delete_with(&target, &json!({"propagationPolicy": "Orphan"}))
            .await
            .is_err()
    );
    futures::future::try_join_all(usages.iter().map(|usage| cluster.delete(usage))).await?;
    cluster.until_gone(&target).await?;
    assert!(
        cluster
            .get(&dependent)
            .await?
            .items("/metadata/ownerReferences")
            .is_empty()
    );
    Ok(())
}

#[tokio::test]
async fn protection_holds_against_a_stripped_label_and_a_collection_delete() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-label").await?;
    let target = protect(&cluster, "usage-label", "precious").await?;
    for labels in [json!(null), json!({"crossplane.io/in-use": "false"})] {
        let patch = json!({"metadata": {"labels": labels}});
        let refusal = cluster.patch(&target, patch).await.unwrap_err();
        assert!(format!("{refusal:#}").contains("must stay"), "{refusal:#}");
    }
    let other = json!({"metadata": {"labels": {"other": "label"}}});
    cluster.patch(&target, other).await?;

    let request =
        http::Request::delete("/api/v1/namespaces/usage-label/secrets").body(Vec::new())?;
    let answer = cluster.client().request::<Value>(request).await;
    assert_eq!(status_code(&answer.unwrap_err().into()), Some(409));
    cluster
        .until_field(&target, ATTEMPT, "Background")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_composed_usage_orders_the_deletion_of_its_siblings() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("usage-order"));
    platform.install(&cluster).await?;
    let end = |role| {
        let selector = json!({"matchControllerRef": true, "matchLabels": {"role": role}});
        json!({"apiVersion": "provider.example.org/v1", "kind": "Widget", "resourceSelector": selector})
    };
    let spec = json!({"of": end("network"), "by": end("server"), "replayDeletion": true});
    let base = json!({"apiVersion": "protection.crossplane.io/v1beta1", "kind": "ClusterUsage", "spec": spec});
    let mut templates = vec![json!({"name": "usage", "base": base})];
    for role in ["network", "server"] {
        templates.push(merged(
            widget(&cluster, role).await?,
            &json!({"base": {"metadata": {"labels": {"role": role}}}}),
        ));
    }
    cluster
        .apply(&platform.composition("main", templates))
        .await?;
    let composite = cluster
        .apply(&platform.composite("shop", json!({})))
        .await?;
    let part = |name| cluster.composed(&composite, name);
    let (usage, network, server) = (
        part("usage").await?,
        part("network").await?,
        part("server").await?,
    );
    cluster.until_condition(&usage, "Ready", READY).await?;
    cluster
        .patch(
            &server,
            json!({"metadata": {"finalizers": ["example.org/slow"]}}),
        )
        .await?;

    cluster.delete(&composite).await?;
    // The garbage collector would wait for the user too, since that owns the Usage.
    cluster.delete(&usage).await?;
    cluster
        .until_condition(&usage, "Ready", "False/Deleting")
        .await?;
    assert!(
        !cluster
            .until_field(&network, ATTEMPT, "Background")
            .await?
            .is_deleting()
    );
    cluster
        .patch(&server, json!({"metadata": {"finalizers": null}}))
        .await?;
    cluster.until_gone(&usage).await?;
    cluster.until_gone(&network).await
}

#[tokio::test]
async fn a_dropped_resource_that_is_in_use_is_reported_and_holds_no_other_back() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("usage-drop"));
    let composite = ready_composite(&cluster, &platform, &["kept", "held", "free"]).await?;
    let (held, free) = (
        cluster.composed(&composite, "held").await?,
        cluster.composed(&composite, "free").await?,
    );
    let usage = in_force(&cluster, &usage_of(&held, "hold")).await?;
    eventually("the protection to hold", || cluster.is_refused(&held)).await?;
    compose_config_maps(&cluster, &platform, &["kept"]).await?;
    until_failed(&cluster, &composite, &["is in use"]).await?;
    cluster.until_gone(&free).await?;
    remove(&cluster, &usage).await?;
    cluster.until_gone(&held).await
}

#[tokio::test]
async fn a_usage_that_cannot_work_says_why_and_can_be_deleted() -> Result<()> {
    let cluster = shared().await?;
    let own = namespace(&cluster, "usage-broken").await?.name;
    let absent = Ref::new("v1", "Secret", "absent").within(&own);
    for (name, of, words) in [
        ("absent", json!({}), "does not exist"),
        (
            "kind",
            json!({"apiVersion": "none.example.org/v1"}),
            "does not serve",
        ),
        (
            "name",
            json!({"resourceRef": {"name": "../other"}}),
            "cannot be the name",
        ),
        (
            "selector",
            json!({"resourceRef": null, "resourceSelector": {"matchLabels": {"a": "b,c"}}}),
            "no Secret matches",
        ),
    ] {
        let usage = cluster
            .apply(&merged(
                usage_of(&absent, name),
                &json!({"spec": {"of": of}}),
            ))
            .await?;
        until_failed(&cluster, &usage, &[words]).await?;
        remove(&cluster, &usage).await?;
    }

    let late = cluster.apply(&usage_of(&absent, "late")).await?;
    until_failed(&cluster, &late, &["does not exist"]).await?;
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": own, "name": "absent"}})).await?;
    eventually("the Secret to be protected", || cluster.is_refused(&absent)).await
}

#[tokio::test]
async fn a_replay_that_a_policy_refuses_is_given_up() -> Result<()> {
    let cluster = shared().await?;
    namespace(&cluster, "usage-vetoed").await?;
    let target = protect(&cluster, "usage-vetoed", "vetoed").await?;
    let usage = in_force(&cluster, &replaying(&target, "vetoed")).await?;
    refused(&cluster, &target).await?;

    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["secrets"], "resourceNames": [target.name]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "request.namespace != 'usage-vetoed'"}]});
    let binding = json!({"policyName": "veto", "validationActions": ["Deny"]});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", policy),
        ("ValidatingAdmissionPolicyBinding", binding),
    ] {
        cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "veto"}, "spec": spec})).await?;
    }
    eventually("the policy to be in force", || async {
        let refusal = cluster
            .delete_with(&target, &json!({"dryRun": ["All"]}))
            .await
            .err();
        anyhow::ensure!(refusal.as_ref().and_then(status_code) == Some(422));
        Ok(())
    })
    .await?;
    remove(&cluster, &usage).await?;
    assert_eq!(cluster.get(&target).await?.text(IN_USE), "");
    Ok(())
}

#[tokio::test]
async fn a_usage_is_released_although_the_crd_of_another_kind_has_gone() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let leader = service.backend(&rig, &[]).await?;
    service.select([&leader]);
    let target = protect(&rig, "default", "precious").await?;
    let crd = crate::packages::crd_named("clusterusages.protection.crossplane.io");
    remove(&rig, &crd).await?;

    refused(&rig, &target).await?;
    remove(&rig, &Ref::of(&usage_of(&target, "precious"))?).await?;
    assert_eq!(rig.get(&target).await?.pointer(IN_USE), None);
    Ok(())
}
