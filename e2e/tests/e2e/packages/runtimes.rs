//! What runs a package: its Deployment, its certificates and its rights.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Package, Ref, Rig, Service, crd, pkg, shared};
use crossplane_pki::{Authority, Leaf, Profile};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{install, object, own, webhook_for};
use crate::support::{authority, rotate, until_rotated};

const MARK: &str = "/spec/template/metadata/annotations/pkg.crossplane.io~1certificates";

/// A runtime config that puts a package on its node's network, with its webhooks on this port.
pub fn on_host(name: &str, port: u16) -> Value {
    let ports = json!([{"name": "webhook", "containerPort": port}, {"name": "metrics", "containerPort": port + 1}]);
    let pod =
        json!({"hostNetwork": true, "containers": [{"name": "package-runtime", "ports": ports}]});
    let deployment =
        json!({"selector": {}, "strategy": {"type": "Recreate"}, "template": {"spec": pod}});
    object(
        &pkg("DeploymentRuntimeConfig", name),
        json!({"spec": {"deploymentTemplate": {"spec": deployment}}}),
    )
}

/// Waits until a provider's leaves, its pods and the API server have all followed `authority`.
async fn until_following(
    cluster: &Cluster,
    authority: &Authority,
    deployment: &Ref,
) -> Result<String> {
    eventually("the leaves to follow", || async {
        let mut marks = Vec::new();
        for (side, profile) in [
            ("server", Profile::server(["leaves"])),
            ("client", Profile::client([""; 0])),
        ] {
            let secret = cluster
                .get(&Ref::own_secret(&format!("leaves-tls-{side}")))
                .await?;
            let [cert_pem, key_pem, trusted] =
                ["tls.crt", "tls.key", "ca.crt"].map(|key| secret.secret(key).unwrap_or_default());
            authority.check(&Leaf { cert_pem, key_pem }, &profile, SystemTime::now())?;
            let hooks = cluster
                .get(&Ref::webhooks("crossplane-provider-leaves"))
                .await?;
            ensure!(
                trusted == authority.cert_pem()
                    && hooks["webhooks"][0]["clientConfig"]["caBundle"] == secret["data"]["ca.crt"]
            );
            marks.push(
                secret
                    .text("/metadata/annotations/pkg.crossplane.io~1certificates")
                    .to_owned(),
            );
        }
        ensure!(cluster.get(deployment).await?.text(MARK) == marks.join("-"));
        Ok(marks.concat())
    })
    .await
}

#[tokio::test]
async fn leaves_follow_an_authority_that_is_rotated_or_emptied() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let _leader = Service::start(&rig)
        .await?
        .backend(&rig, &["--certificate-overlap=1s"])
        .await?;
    let provider = Package::new("Provider").with([webhook_for("leaves.example.org", "Ignore")]);
    let package = install(&rig, &registry, "Provider", "leaves:v1", &provider).await?;
    let deployment = rig
        .stand_in_for_pods(&rig.until_established(&package).await?)
        .await?;
    assert_eq!(rig.get(&deployment).await?.text(MARK), "");

    let first = authority(&rig).await?;
    rotate(&rig).await?;
    let second = until_rotated(&rig, &first).await?;
    let mark = until_following(&rig, &second, &deployment).await?;

    // They also follow while something else holds the revision up.
    let reference = rig.get(&package).await?.text("/spec/package").to_owned();
    rig.install_package(&pkg("Provider", "twin"), &reference, json!({}))
        .await?;
    rig.until_false(&package, "Healthy", &["twin-"]).await?;
    rig.patch(
        &Ref::own_secret("crossplane-root-ca"),
        json!({"data": null}),
    )
    .await?;
    let third = until_rotated(&rig, &second).await?;
    assert_ne!(until_following(&rig, &third, &deployment).await?, mark);
    Ok(())
}

#[tokio::test]
async fn a_runtime_follows_its_configs_and_says_what_is_wrong() -> Result<()> {
    let (cluster, registry, empty) = (
        shared().await?,
        Registry::start().await?,
        Package::new("Provider"),
    );
    let mut packages = Vec::new();
    for name in ["east", "west"] {
        let reference = empty
            .push(&registry.address(), &format!("acme/{name}:v1"))
            .await?;
        packages.push(pkg("Provider", name));
        cluster
            .install_package(
                &pkg("Provider", name),
                &reference,
                json!({"runtimeConfigRef": {"name": name}}),
            )
            .await?;
    }
    cluster
        .until_false(
            &packages[0],
            "Healthy",
            &["DeploymentRuntimeConfig east does not exist"],
        )
        .await?;

    let account = cluster
        .apply(&object(&own("v1", "ServiceAccount", "theirs"), json!({})))
        .await?;
    for name in ["east", "west"] {
        let config = cluster.apply(&on_host(name, 9500)).await?;
        let template = json!({"metadata": {"name": "theirs", "labels": {name: "1"}}});
        cluster
            .patch(
                &config,
                json!({"spec": {"serviceAccountTemplate": template}}),
            )
            .await?;
    }
    for (package, other) in packages.iter().zip(["west-", "east-"]) {
        cluster
            .until_false(package, "PortsAvailable", &[other, "9500/TCP and 9501/TCP"])
            .await?;
    }
    let account = cluster
        .until_field(
            &account,
            "/metadata/labels",
            json!({"east": "1", "west": "1"}),
        )
        .await?;
    assert!(account.items("/metadata/ownerReferences").is_empty());
    cluster.apply(&on_host("west", 9600)).await?;
    for package in &packages {
        cluster
            .until(package, "to have no conflict", |it| {
                it.condition("PortsAvailable").is_null()
            })
            .await?;
    }

    let legacy = Ref::new("pkg.crossplane.io/v1alpha1", "ControllerConfig", "legacy");
    cluster
        .apply(&object(&legacy, json!({"spec": {"args": ["--debug"]}})))
        .await?;
    cluster
        .patch(
            &packages[0],
            json!({"spec": {"controllerConfigRef": {"name": "legacy"}}}),
        )
        .await?;
    let deployment = own(
        "apps/v1",
        "Deployment",
        &cluster.revision_of(&packages[0]).await?.name,
    );
    cluster
        .until_field(
            &deployment,
            "/spec/template/spec/containers/0/args/0",
            "--debug",
        )
        .await?;

    let stalled = json!([{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "False", "message": "timed out"}]);
    cluster
        .patch_status(&deployment, json!({"conditions": stalled}))
        .await?;
    cluster
        .until_false(&packages[0], "RolledOut", &["older pods: timed out"])
        .await
        .map(drop)
}

#[tokio::test]
async fn a_runtime_takes_no_secret_that_is_anothers() -> Result<()> {
    let (cluster, registry, empty) = (
        shared().await?,
        Registry::start().await?,
        Package::new("Provider"),
    );
    let theirs = object(
        &Ref::own_secret("supplied-tls-server"),
        json!({"stringData": {"tls.crt": "theirs"}}),
    );
    let before = cluster.apply_now(&theirs).await?;
    cluster
        .until_established(&install(&cluster, &registry, "Provider", "supplied:v1", &empty).await?)
        .await?;
    assert_eq!(cluster.get(&Ref::of(&theirs)?).await?, before);

    let namesake = install(&cluster, &registry, "Provider", "crossplane:v1", &empty).await?;
    cluster
        .until_false(
            &namesake,
            "Healthy",
            &["Secret crossplane-system/crossplane-tls-server is taken"],
        )
        .await
        .map(drop)
}

#[tokio::test]
async fn an_external_runtime_is_left_to_its_controller_and_a_family_shares_its_kinds() -> Result<()>
{
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let _replicas = (
        rig.leader(&["--package-runtime=Provider=External"]).await?,
        rig.rbac_manager(&["--provider-clusterrole=allowed"])
            .await?,
    );
    let request = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    let member = |kind| {
        let family = json!({"metadata": {"labels": {"pkg.crossplane.io/provider-family": "clay"}}});
        let asking = json!({"spec": {"controller": {"permissionRequests": [request]}}});
        Package::new("Provider")
            .describing(&family)
            .describing(&asking)
            .with([crd("clay.example.org", kind)])
    };
    let kilns = install(&rig, &registry, "Provider", "kilns:v1", &member("Kiln")).await?;
    let stranger = member("Stranger")
        .push(&registry.address(), "others/stranger:v1")
        .await?;
    rig.install_package(&pkg("Provider", "stranger"), &stranger, json!({}))
        .await?;
    rig.until_established(&pkg("Provider", "stranger")).await?;
    install(
        &rig,
        &registry,
        "Provider",
        "family:v1",
        &member("ProviderConfig"),
    )
    .await?;

    let revision = rig.until_established(&kilns).await?;
    let role = |name: &str| Ref::new("rbac.authorization.k8s.io/v1", "ClusterRole", name);
    let system = role(&format!("crossplane:provider:{}:system", revision.name));
    let resources = json!([
        "kilns",
        "kilns/status",
        "providerconfigs",
        "providerconfigs/status"
    ]);
    assert_eq!(
        rig.until_field(&system, "/rules/0/resources", resources)
            .await?
            .items("/rules")
            .len(),
        4
    );
    rig.until_warning(&revision, &["permissionRequests", "pods"])
        .await?;
    rig.apply(&object(&role("allowed"), json!({"rules": [request]})))
        .await?;
    rig.until_field(&system, "/rules/4", request).await?;

    assert!(rig.list("apps/v1", "Deployment").await?.is_empty());
    let mut conditions = rig
        .get(&revision)
        .await?
        .items("/status/conditions")
        .to_vec();
    let mut running = conditions.first().context("no condition")?.clone();
    running["type"] = "RuntimeHealthy".into();
    conditions.push(running);
    rig.patch_status(&revision, json!({"conditions": conditions}))
        .await?;
    rig.until_healthy(&kilns).await.map(drop)
}
