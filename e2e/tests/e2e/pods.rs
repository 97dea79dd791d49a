//! The chart on a cluster that runs pods. `make test-pods` provides one; see docs/reference/testing.md.

pub mod packages;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Attack, Cluster, NAMESPACE, ObjectExt, Platform, Ref, Release, crossplane, protect, status_code,
};
use crossplane_pki::{Authority, Profile};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{authority, ca_bundle, ready_composite, rotate, until_rotated};

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": NAMESPACE, "name": name}})
}

async fn until_edited(cluster: &Cluster, composite: &Ref, value: &str) -> Result<()> {
    crate::support::set_value(cluster, composite, value).await?;
    let settings = cluster.composed(composite, "settings").await?;
    cluster
        .until_field(&settings, "/data/value", value)
        .await
        .map(drop)
}

/// The exit code is not looked at: other tests may have left unhealthy packages.
async fn ensure_status_shows_the_replicas(release: &Release) -> Result<()> {
    eventually("core status to show each replica", || async {
        let mut status = tokio::process::Command::from(crossplane()?);
        status.env("KUBECONFIG", std::env::var("TEST_KUBECONFIG")?);
        let shown = String::from_utf8(status.args(["core", "status"]).output().await?.stdout)?;
        let leader = release.leader().await?;
        for pod in release.pods("crossplane").await? {
            let rows = shown.lines().map(str::split_whitespace);
            let mut rows = rows.map(Iterator::collect::<Vec<_>>);
            let row = rows.find(|it| it.starts_with(&[&pod.name, "yes", "0"]));
            let leads = row.map(|it| it.ends_with(&["leads"]));
            ensure!(leads == Some(pod.name == leader.name), "{shown}");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods"]
async fn the_defaults_fail_no_call_in_rollouts_drains_and_rotations_and_leave_nothing_behind()
-> Result<()> {
    let release = Release::acquire().await?;
    release.install(&[]).await?;
    assert_eq!(
        (
            release.pods("crossplane").await?.len(),
            release.restarts().await?
        ),
        (3, 0)
    );
    // Core can watch this XRD's kinds only through the RBAC manager's roles.
    let composite = ready_composite(&release, &Platform::new("defaults"), &["settings"]).await?;
    let protected = protect(&release, "default", "defaults").await?;
    ensure_status_shows_the_replicas(&release).await?;

    let attack = Attack::start(&release, &protected);
    release.evict_each().await?;
    attack.ensure_refused("evictions").await?;
    release
        .install(&["args={--certificate-overlap=15s}"])
        .await?;
    attack.ensure_refused("a rollout").await?;
    // Elsewhere, a kubelet takes longer than this overlap to show a changed Secret. `make test-pods`
    // then says that this step was skipped.
    if std::env::var_os("CLUSTER_STATE").is_some() {
        let old = authority(&release).await?;
        rotate(&release).await?;
        until_rotated(&release, &old).await?;
        release
            .install(&[
                "args={--certificate-overlap=15s}",
                "service.customAnnotations.a=b",
            ])
            .await?;
        attack.ensure_refused("a rotation").await?;
    }
    drop(attack);
    until_edited(&release, &composite, "2").await?;

    release.uninstall().await?;
    release.delete(&protected).await.map(drop)
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods"]
async fn webhooks_move_to_their_own_pods_and_certificate_and_back_without_a_failed_call()
-> Result<()> {
    let release = Release::acquire().await?;
    release.install(&["replicas=1"]).await?;
    let attack = Attack::start(&release, &protect(&release, "default", "moving").await?);

    let theirs = Authority::generate("theirs")?;
    let leaf = theirs.issue(&Profile::server([format!(
        "crossplane-webhooks.{NAMESPACE}.svc"
    )]))?;
    let data =
        json!({"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": theirs.cert_pem()});
    let metadata = json!({"namespace": NAMESPACE, "name": "theirs"});
    release.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})).await?;
    let separate = "replicas=1,webhooks.separateDeployment=true,webhooks.replicas=2";
    release.install(&[separate]).await?;
    attack.ensure_refused("the move out").await?;
    release
        .install(&[separate, "certificates.secretName=theirs"])
        .await?;
    assert!(ca_bundle(&release).await?.contains(theirs.cert_pem()));
    attack.ensure_refused("the change of certificate").await?;

    // The reviews of these need the narrow rights to make dry runs and to read schemas.
    let platform = Platform::new("separate");
    ready_composite(&release, &platform, &["settings"]).await?;
    let invalid = crossplane_e2e::merged(
        Platform::new("invalid").xrd(),
        &json!({"spec": {"claimNames": {"plural": "Bad"}}}),
    );
    assert_eq!(
        status_code(&release.apply_now(&invalid).await.unwrap_err()),
        Some(422)
    );
    let noted = protect(&release, "default", "noted").await?;
    crate::support::refused(&release, &noted).await?;
    release
        .until(&noted, "to have the attempt noted", |it| {
            it["metadata"]["annotations"].is_object()
        })
        .await?;
    let pod = release
        .pods("crossplane-webhooks")
        .await?
        .pop()
        .context("there is no pod")?;
    let narrow = release.as_pod("crossplane-webhooks", &pod).await?;
    for answer in [
        narrow.get(&Ref::own_secret("crossplane-root-ca")).await,
        narrow.create(&config_map("other"), "").await,
        narrow
            .create(
                &crossplane_e2e::stand_in_crd("narrow.example.org/v1", "Thing"),
                "",
            )
            .await,
    ] {
        assert_eq!(status_code(&answer.unwrap_err()), Some(403));
    }

    release.install(&["replicas=1"]).await?;
    attack.ensure_refused("the move back").await?;
    release.uninstall().await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods"]
async fn the_server_side_fence_stops_a_standby_but_not_init_a_review_or_a_successor() -> Result<()>
{
    let release = Release::acquire().await?;
    // A fence that comes back must still follow the Lease.
    for fenced in [true, false, true] {
        release
            .install(&[&format!("replicas=2,fencing.serverSide={fenced}")])
            .await?;
        eventually("the API server to follow", || async {
            let outsider = release
                .as_pod("crossplane", &Ref::new("v1", "Pod", "outsider"))
                .await?;
            let answer = outsider
                .patch(
                    &Ref::new("pkg.crossplane.io/v1beta1", "Lock", "lock"),
                    json!({}),
                )
                .await;
            ensure!(answer.is_err() == fenced, "{answer:?}");
            Ok(())
        })
        .await?;
    }
    let composite = ready_composite(&release, &Platform::new("fence"), &["settings"]).await?;
    let leader = release.leader().await?;
    let mut pods = release.pods("crossplane").await?.into_iter();
    let standby = pods
        .find(|pod| *pod != leader)
        .context("there is no standby")?;

    let standby = release.as_pod("crossplane", &standby).await?;
    let refusal = standby
        .create(&config_map("trespass"), "")
        .await
        .unwrap_err();
    assert!(
        format!("{refusal:#}").contains("does not hold Crossplane's Lease"),
        "{refusal:#}"
    );
    standby.create(&config_map("dry"), "dryRun=All").await?;
    standby
        .create(&config_map("deletion-attempt-1"), "")
        .await?;
    let crd = Ref::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "locks.pkg.crossplane.io",
    );
    for of_init in [
        crd,
        Ref::own_secret("crossplane-tls-server"),
        Ref::webhooks("crossplane"),
    ] {
        standby
            .patch(
                &of_init,
                json!({"metadata": {"annotations": {"by": "init"}}}),
            )
            .await?;
    }
    release
        .delete(&Ref::new("v1", "ConfigMap", "deletion-attempt-1").within(NAMESPACE))
        .await?;

    release
        .delete(&Ref::new("pkg.crossplane.io/v1beta1", "Lock", "lock"))
        .await?;
    release.delete(&leader).await?;
    release.settle().await?;
    until_edited(&release, &composite, "2").await?;
    assert_eq!(release.restarts().await?, 0);
    release.uninstall().await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods"]
async fn on_the_hosts_network_all_ports_move_and_an_upgrade_to_no_webhooks_ends() -> Result<()> {
    // On the one-node cluster, this process is on the node's network.
    let _defaults = [9443, 8080, 8081].map(|port| std::net::TcpListener::bind(("0.0.0.0", port)));
    let moved = "replicas=1,hostNetwork=true,webhooks.port=19443,metrics.port=18080,readiness.port=18081,\
                 metrics.bindAddress=podIP,rbacManager.hostNetwork=true,rbacManager.metrics.port=28080,\
                 rbacManager.readiness.port=28081";
    let release = Release::acquire().await?;
    release
        .install(&[moved, "metrics.service.enabled=true"])
        .await?;
    let protected = protect(&release, "default", "host").await?;
    eventually("both pods behind the metrics Service", || async {
        let slices = release.list("discovery.k8s.io/v1", "EndpointSlice").await?;
        let ports: Vec<_> = slices
            .iter()
            .filter_map(|slice| slice["ports"][0]["port"].as_u64())
            .collect();
        ensure!(
            ports.contains(&18080) && ports.contains(&28080),
            "{ports:?}"
        );
        Ok(())
    })
    .await?;

    release
        .install(&[moved, "webhooks.enabled=false,metrics.serve=false"])
        .await?;
    let log = release
        .tool("kubectl", &["logs", &release.leader().await?.name])
        .await?;
    assert!(
        log.contains("Usages are not enforced") && log.contains("metrics off"),
        "{log}"
    );
    assert!(
        release
            .get(&protected)
            .await?
            .text("/metadata/labels/crossplane.io~1in-use")
            == "true"
    );
    eventually("the deletion to be allowed", || release.delete(&protected)).await?;
    release.uninstall().await
}
