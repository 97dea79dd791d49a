//! cert-manager's controller and CA injector, beside the chart on a cluster that runs pods. Its
//! webhook is left out, since it cannot be bound to loopback.

use anyhow::{Context, Result};
use crossplane_e2e::{Attack, NAMESPACE, ObjectExt, Process, Ref, Release, protect};
use serde_json::{Value, json};

use super::{install_crds, start};
use crate::packages::object;
use crate::support::{ca_bundle, needed};

/// The name of the webhooks' Certificate. That of their authority's ends in `-ca`.
const LEAF: &str = "crossplane-webhooks";
const AUTHORITY: &str = "crossplane-webhooks-ca";

fn start_cert_manager() -> Result<[Process; 2]> {
    let kubeconfig = needed("TEST_KUBECONFIG")?;
    let kubeconfig_flag = format!("--kubeconfig={kubeconfig}");
    let common = [
        &kubeconfig_flag,
        "--leader-elect=false",
        "--metrics-listen-address=127.0.0.1:0",
    ];
    let own = [
        "--internal-healthz-listen-address=127.0.0.1:0",
        "--cluster-issuer-ambient-credentials=false",
    ];
    Ok([
        start(
            "cert-manager/controller",
            &kubeconfig,
            &[&common[..], &own].concat(),
        )?,
        start("cert-manager/cainjector", &kubeconfig, &common)?,
    ])
}

fn certificate(name: &str) -> Ref {
    Ref::new("cert-manager.io/v1", "Certificate", name).within(NAMESPACE)
}

async fn secret_of(release: &Release, name: &str) -> Result<Value> {
    let certificate = release.get(&certificate(name)).await?;
    release
        .get(&Ref::own_secret(certificate.text("/spec/secretName")))
        .await
}

/// Does what `cmctl renew` does, and waits for the new certificate.
async fn renew(release: &Release, name: &str) -> Result<()> {
    let target = certificate(name);
    let before = release
        .until_condition(&target, "Ready", "True/Ready")
        .await?;
    let issuing = json!({"type": "Issuing", "status": "True", "reason": "ManuallyTriggered"});
    let conditions = [before.condition("Ready"), &issuing];
    release
        .patch_status(&target, json!({"conditions": conditions}))
        .await?;
    let revision = before["status"]["revision"]
        .as_u64()
        .context("it was never issued")?;
    release
        .until_field(&target, "/status/revision", revision + 1)
        .await
        .map(drop)
}

/// Waits until the API server trusts the authority that is in the webhooks' Secret, and no other.
async fn until_trusted_alone(release: &Release) -> Result<String> {
    let secret = secret_of(release, LEAF).await?;
    let bundle = "/webhooks/0/clientConfig/caBundle";
    release
        .until_field(
            &Ref::webhooks("crossplane-no-usages"),
            bundle,
            secret["data"]["ca.crt"].clone(),
        )
        .await?;
    ca_bundle(release).await
}

/// The versions of all that core and cert-manager could fight over.
async fn versions(release: &Release) -> Result<Vec<Value>> {
    let mut all = release
        .list(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
        )
        .await?;
    for name in [LEAF, AUTHORITY] {
        all.push(secret_of(release, name).await?);
    }
    let version = |it: &Value| json!([it["metadata"]["name"], it["metadata"]["resourceVersion"]]);
    Ok(all.iter().map(version).collect())
}

#[tokio::test]
#[ignore = "needs the one-node cluster and REAL_NEIGHBOURS"]
async fn it_issues_and_renews_without_a_failed_call_or_a_fight() -> Result<()> {
    let release = Release::acquire().await?;
    let crds = install_crds(&release, "cert-manager").await?;
    let _cert_manager = start_cert_manager()?;
    let common = "replicas=2,args={--certificate-overlap=20s}";
    release
        .install(&[common, "certificates.certManager.enabled=true"])
        .await?;
    assert_eq!(release.restarts().await?, 0);
    let first_authority = until_trusted_alone(&release).await?;
    let attack = Attack::start(&release, &protect(&release, "default", "renewed").await?);

    // Core needs no injector, but some clusters annotate every webhook configuration for it. The
    // bystander shows that the injector is at work.
    let annotations = json!({"cert-manager.io/inject-ca-from": format!("{NAMESPACE}/{LEAF}")});
    let injected = json!({"metadata": {"annotations": annotations}});
    release
        .patch(&Ref::webhooks("crossplane-no-usages"), injected.clone())
        .await?;
    let mut bystander = object(&Ref::webhooks("bystander"), injected);
    bystander["webhooks"] = json!([{
        "name": "idle.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": NAMESPACE, "name": LEAF}},
    }]);
    let bystander = release.apply(&bystander).await?;
    let is_injected = |it: &Value| it["webhooks"][0]["clientConfig"]["caBundle"].is_string();
    release
        .until(&bystander, "to be injected", is_injected)
        .await?;

    renew(&release, LEAF).await?;
    assert_eq!(until_trusted_alone(&release).await?, first_authority);
    attack.ensure_refused("a renewal").await?;

    // Once the old authority is distrusted, only a replica that has loaded the new leaf can refuse.
    renew(&release, AUTHORITY).await?;
    renew(&release, LEAF).await?;
    assert_ne!(until_trusted_alone(&release).await?, first_authority);
    attack.ensure_refused("a new authority").await?;

    release.roll().await?;
    let settled = versions(&release).await?;
    release.roll().await?;
    assert_eq!(versions(&release).await?, settled);
    attack.ensure_refused("rollouts").await?;

    let secrets = [
        secret_of(&release, LEAF).await?,
        secret_of(&release, AUTHORITY).await?,
    ];
    release.install(&[common]).await?;
    attack
        .ensure_refused("the move to core's own certificate")
        .await?;
    drop(attack);
    release.uninstall().await?;
    for leftover in [bystander, Ref::of(&secrets[0])?, Ref::of(&secrets[1])?]
        .iter()
        .chain(&crds)
    {
        release.delete(leftover).await?;
    }
    Ok(())
}
