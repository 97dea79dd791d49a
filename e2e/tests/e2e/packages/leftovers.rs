//! What goes when a config or a new version no longer asks for it, and what stays.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Package, Platform, Ref, Rig, crd, pkg, shared};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{crd_named, install, object, own, webhook_for};

const POD: &str = "/spec/template/spec";

#[tokio::test]
async fn what_is_taken_out_of_a_runtime_config_leaves_the_runtime() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let (config, package) = (
        pkg("DeploymentRuntimeConfig", "shrinking"),
        pkg("Provider", "shrinking"),
    );
    let marked = json!({"annotations": {"role": "admin"}});
    let pod = json!({"containers": [], "hostPID": true, "nodeSelector": {"a": "1", "b": "1"}, "tolerations": [{"operator": "Exists"}]});
    let spec = json!({
        "deploymentTemplate": {"spec": {"selector": {}, "strategy": {"type": "Recreate"}, "template": {"metadata": marked, "spec": pod}}},
        "serviceAccountTemplate": {"metadata": marked},
        "serviceTemplate": {"metadata": {"name": "shrinking-by-name"}},
    });
    cluster
        .apply(&object(&config, json!({"spec": spec})))
        .await?;
    let reference =
        (Package::new("Provider").push(&registry.address(), "acme/shrinking:v1")).await?;
    let spec = json!({"runtimeConfigRef": {"name": "shrinking"}, "packagePullSecrets": [{"name": "shrinking-login"}]});
    cluster.install_package(&package, &reference, spec).await?;
    let revision = cluster.until_established(&package).await?;
    let deployment = cluster.stand_in_for_pods(&revision).await?;
    let account = own("v1", "ServiceAccount", &revision.name);
    assert_eq!(
        cluster
            .get(&account)
            .await?
            .text("/imagePullSecrets/0/name"),
        "shrinking-login"
    );
    let theirs = json!({"spec": {"template": {"metadata": {"annotations": {"theirs": "1"}}}}});
    cluster.patch(&deployment, theirs).await?;

    let spec = json!({"deploymentTemplate": {"spec": {"selector": {}, "template": {"spec": {"containers": [], "nodeSelector": {"a": "1"}}}}}});
    cluster
        .apply(&object(&config, json!({"spec": spec})))
        .await?;
    cluster
        .patch(&package, json!({"spec": {"packagePullSecrets": null}}))
        .await?;
    let lacks = |it: &Value, field| it.pointer(&format!("{POD}/{field}")).is_none();
    let is_bare = |it: &Value| {
        ["hostPID", "tolerations", "imagePullSecrets"]
            .into_iter()
            .all(|field| lacks(it, field))
    };
    let stored = cluster
        .until(&deployment, "to lose its fields", is_bare)
        .await?;
    let (strategy, template) = (&stored["spec"]["strategy"], &stored["spec"]["template"]);
    assert_eq!(strategy["type"], "RollingUpdate");
    assert_eq!(template["spec"]["nodeSelector"], json!({"a": "1"}));
    let annotations = &template["metadata"]["annotations"];
    assert_eq!(
        (annotations.get("role"), &annotations["theirs"]),
        (None, &json!("1"))
    );
    // Another test gives core's own account a pull Secret, which every package's account inherits.
    let is_plain = |it: &Value| {
        let mut secrets = it.items("/imagePullSecrets").iter();
        it["metadata"]["annotations"].is_null() && secrets.all(|it| it["name"] != "shrinking-login")
    };
    cluster
        .until(&account, "to lose its fields", is_plain)
        .await?;
    cluster
        .until_gone(&own("v1", "Service", "shrinking-by-name"))
        .await?;
    cluster
        .get(&own("v1", "Service", "shrinking"))
        .await
        .map(drop)
}

#[tokio::test]
async fn an_upgrade_keeps_the_kinds_that_it_drops_and_logs_all_that_it_deletes() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let leader = rig.leader(&[]).await?;
    let group = "dropped.example.org";
    let first = Package::new("Provider").with([crd(group, "Disk"), webhook_for(group, "Ignore")]);
    let package = install(&rig, &registry, "Provider", "dropping:v1", &first).await?;
    let oldest = rig.until_established(&package).await?;
    rig.stand_in_for_pods(&oldest).await?;
    let disk = object(&Ref::new(&format!("{group}/v1"), "Disk", "data"), json!({}));
    let disk = rig.apply(&disk).await?;

    let (empty, hooks) = (
        Package::new("Provider"),
        Ref::webhooks("crossplane-provider-dropping"),
    );
    for tagged in ["dropping:v2", "dropping:v3"] {
        install(&rig, &registry, "Provider", tagged, &empty).await?;
        rig.until_established(&package).await?;
        rig.until_gone(&hooks).await?;
    }
    rig.until_gone(&oldest).await?;
    let kept = rig.get(&crd_named(&format!("disks.{group}"))).await?;
    assert!(!kept.is_deleting() && !rig.get(&disk).await?.is_deleting());

    for (object, cause) in [
        (
            format!("Deployment crossplane-system/{}", oldest.name),
            "is inactive",
        ),
        (
            format!("ValidatingWebhookConfiguration {}", hooks.name),
            "no longer has it",
        ),
        (
            format!("ProviderRevision {}", oldest.name),
            "revisionHistoryLimit",
        ),
    ] {
        eventually(&format!("a log line about {object}"), || async {
            let log = leader.process.stderr();
            ensure!(
                log.lines()
                    .any(|it| it.contains(&format!("Deleted {object}")) && it.contains(cause))
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_package_that_waits_to_be_activated_does_not_come_to_own_a_users_object() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let platform = Platform::new("unowned");
    let composition = platform.composition("main", [platform.config_map("a")]);
    let theirs = cluster.apply(&composition).await?;
    let contents = Package::new("Configuration").with([composition]);
    let reference = contents
        .push(&registry.address(), "acme/unowned:v1")
        .await?;
    let (package, spec) = (
        pkg("Configuration", "unowned"),
        json!({"revisionActivationPolicy": "Manual"}),
    );
    cluster.install_package(&package, &reference, spec).await?;
    cluster.until_established(&package).await?;
    assert!(
        cluster
            .get(&theirs)
            .await?
            .items("/metadata/ownerReferences")
            .is_empty()
    );
    Ok(())
}
