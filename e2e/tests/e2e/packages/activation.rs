//! A provider that starts safely has no pods until it has an API to serve.

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Package, Ref, crd, merged, pkg, shared};
use crossplane_testkit::Registry;
use serde_json::json;

use super::{object, own};

#[tokio::test]
async fn a_provider_gets_its_pods_with_its_first_active_api_and_keeps_them() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let managed = json!({"spec": {"names": {"categories": ["managed"]}}});
    let package = Package::new("Provider")
        .describing(&json!({"spec": {"capabilities": ["safe-start"]}}))
        .with([
            merged(crd("idle.example.org", "Pot"), &managed),
            crd("idle.example.org", "ProviderConfig"),
        ]);
    let reference = package.push(&registry.address(), "acme/idle:v1").await?;
    let (provider, config) = (
        pkg("Provider", "idle"),
        pkg("DeploymentRuntimeConfig", "idle"),
    );
    let two =
        json!({"deploymentTemplate": {"spec": {"replicas": 2, "selector": {}, "template": {}}}});
    cluster
        .apply(&object(&config, json!({"spec": two})))
        .await?;
    let spec = json!({"runtimeConfigRef": {"name": "idle"}});
    cluster.install_package(&provider, &reference, spec).await?;

    let revision = cluster.until_healthy(&provider).await?;
    let deployment = own("apps/v1", "Deployment", &revision.name);
    assert_eq!(
        cluster.get(&provider).await?.state("Healthy"),
        "True/AwaitingActivation"
    );
    assert_eq!(
        cluster.get(&revision).await?.state("RuntimeActive"),
        "False/AwaitingActivation"
    );
    assert_eq!(cluster.get(&deployment).await?["spec"]["replicas"], 0);

    let policy = Ref::new(
        "apiextensions.crossplane.io/v1alpha1",
        "ManagedResourceActivationPolicy",
        "idle",
    );
    let activate = json!({"spec": {"activate": ["*.idle.example.org"]}});
    cluster.apply(&object(&policy, activate)).await?;
    cluster
        .until_condition(&revision, "RuntimeActive", "True/ActiveRuntime")
        .await?;
    assert_eq!(cluster.get(&deployment).await?["spec"]["replicas"], 2);
    cluster.stand_in_for_pods(&revision).await?;
    cluster
        .until_condition(&provider, "Healthy", "True/HealthyPackageRevision")
        .await?;

    let none = json!({"spec": {"excludedAPIs": [{"group": "idle.example.org"}]}});
    cluster.patch(&provider, none).await?;
    cluster
        .until(&provider, "to have no API", |it| {
            it["status"]["apis"]["filteredOut"] == 1
        })
        .await?;
    assert_eq!(cluster.get(&deployment).await?["spec"]["replicas"], 2);
    Ok(())
}
