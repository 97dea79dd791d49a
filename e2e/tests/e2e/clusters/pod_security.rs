//! The Pod Security Standard `restricted`, and OpenShift's constraints.

use anyhow::{Context, Result};
use crossplane_e2e::{Cluster, NAMESPACE, ObjectExt, Package, Ref, Rig, merged, parse_yaml, pkg};
use crossplane_testkit::Registry;
use serde_json::{Value, json};

use super::{install_accounts, rendered};
use crate::packages::install;

const MANUAL: &str = include_str!("../../../../docs/operating/installing.md");

/// Creates a pod of this Deployment, as a dry run.
async fn admit(cluster: &Cluster, deployment: &Value) -> Result<Value> {
    let head = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": NAMESPACE, "name": "trial"}});
    let pod = merged(deployment["spec"]["template"].clone(), &head);
    cluster.create(&pod, "dryRun=All").await
}

#[tokio::test]
async fn restricted_admits_the_charts_pods_and_those_of_packages_with_the_manuals_runtime_config()
-> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    install_accounts(&rig, restricted).await?;
    let separate = ["--set=webhooks.separateDeployment=true"];
    let deployments = rendered(&["Deployment"], &separate).await?;
    assert_eq!(deployments.len(), 3);
    for deployment in &deployments {
        admit(&rig, deployment).await?;
    }
    let as_root = ["--set=securityContextCrossplane.runAsUser=0"];
    let core = &rendered(&["Deployment"], &as_root).await?[0];
    let refusal = format!("{:#}", admit(&rig, core).await.unwrap_err());
    assert!(refusal.contains("violates PodSecurity"), "{refusal}");

    let mut examples = MANUAL.split("```").filter_map(|it| it.strip_prefix("yaml"));
    let config = examples.find(|it| it.contains("kind: DeploymentRuntimeConfig"));
    rig.apply(&parse_yaml(config.context("the example has gone")?)?[0])
        .await?;
    let _leader = rig.leader(&[]).await?;
    for (kind, name) in [("Provider", "provider"), ("Function", "function")] {
        let tagged = format!("{name}:v1.0.0");
        install(&rig, &registry, kind, &tagged, &Package::new(kind)).await?;
        let revision = rig.until_established(&pkg(kind, name)).await?;
        let deployment = Ref::new("apps/v1", "Deployment", &revision.name).within(NAMESPACE);
        admit(&rig, &rig.until_present(&deployment).await?).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_default_security_context_yields_to_a_users_values_and_to_openshift() -> Result<()> {
    let context = async |flags: &[&str]| {
        let deployments = rendered(&["Deployment"], flags).await?;
        let pod = &deployments[0]["spec"]["template"]["spec"];
        let [init, main] =
            ["initContainers", "containers"].map(|it| &pod[it][0]["securityContext"]);
        assert_eq!(deployments[0].text("/metadata/name"), "crossplane");
        assert_eq!(init, main);
        anyhow::Ok(main.clone())
    };
    let default = context(&[]).await?;
    let openshift = "--api-versions=security.openshift.io/v1";
    for (flags, difference) in [
        (
            &[openshift][..],
            json!({"runAsUser": null, "runAsGroup": null, "seccompProfile": null}),
        ),
        (
            &[
                openshift,
                "--set=securityContextCrossplane.runAsUser=1000620000",
            ],
            json!({"runAsUser": 1_000_620_000, "runAsGroup": null, "seccompProfile": null}),
        ),
        (
            &["--set=securityContextCrossplane.runAsUser=0"],
            json!({"runAsUser": 0, "runAsNonRoot": null, "capabilities": null}),
        ),
        (
            &[
                "--set=securityContextCrossplane.runAsUser=null,podSecurityContextCrossplane.runAsUser=0",
            ],
            json!({"runAsUser": null, "runAsNonRoot": null, "capabilities": null}),
        ),
        (
            &[
                "--set=securityContextCrossplane.runAsUser=0,securityContextCrossplane.capabilities.add={NET_RAW}",
            ],
            json!({"runAsUser": 0, "runAsNonRoot": null, "capabilities": {"drop": null, "add": ["NET_RAW"]}}),
        ),
        (
            &["--set=podSecurityContextCrossplane.runAsNonRoot=false"],
            json!({"runAsNonRoot": null}),
        ),
        (
            &["--set=podSecurityContextCrossplane.seccompProfile.type=Localhost"],
            json!({"seccompProfile": null}),
        ),
    ] {
        let expected = merged(default.clone(), &difference);
        assert_eq!(context(flags).await?, expected, "{flags:?}");
    }
    Ok(())
}
