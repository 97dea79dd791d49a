//! Admission while replicas lag, die and are replaced.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Attack, Backend, Cluster, ObjectExt, Platform, Rig, Service, merged, protect, usage_of,
    webhook_client,
};
use crossplane_testkit::{Fault, Proxy, Request, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{READY, authority, refused};

/// What a replica says to a bad XRD, a bad Composition, and the deletion of `protected`.
async fn verdicts(cluster: &Cluster, backend: &Backend, protected: &Value) -> Result<Vec<Value>> {
    let address = backend.endpoints.webhooks.context("webhooks are off")?;
    let client = webhook_client(address, "localhost", authority(cluster).await?.cert_pem())?;
    let platform = Platform::new("verdicts");
    let xrd = merged(
        platform.xrd(),
        &json!({"spec": {"names": {"plural": "Not a plural"}}}),
    );
    let mut verdicts = Vec::new();
    for (path, operation, object) in [
        (
            "apiextensions-crossplane-io-v1-compositeresourcedefinition",
            "CREATE",
            &xrd,
        ),
        (
            "apiextensions-crossplane-io-v1-composition",
            "CREATE",
            &platform.composition("empty", []),
        ),
        ("no-usages", "DELETE", protected),
    ] {
        let request = json!({"uid": "1", "operation": operation, "object": object, "oldObject": object, "dryRun": true});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let call = http::Request::post(format!("/validate-{path}"))
            .header("content-type", "application/json");
        verdicts.push(
            client
                .request::<Value>(call.body(review.to_string().into_bytes())?)
                .await?["response"]
                .take(),
        );
    }
    Ok(verdicts)
}

#[tokio::test]
async fn every_replica_gives_the_same_answers_before_and_after_a_failover() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let leader = service.backend(&rig, &[]).await?;
    leader.until_leading(true).await?;
    let others = [
        service.backend(&rig, &[]).await?,
        service.backend(&rig, &["--webhooks-only"]).await?,
    ];
    service.select([&leader]);
    let protected = rig
        .get(&protect(&rig, "default", "precious").await?)
        .await?;

    let expected = verdicts(&rig, &leader, &protected).await?;
    assert_eq!(
        expected
            .iter()
            .map(|it| &it["status"]["code"])
            .collect::<Vec<_>>(),
        [422, 422, 409]
    );
    for other in &others {
        assert_eq!(verdicts(&rig, other, &protected).await?, expected);
    }
    leader.process.signal(Signal::TERM)?;
    others[0].until_leading(true).await?;
    for other in &others {
        assert_eq!(verdicts(&rig, other, &protected).await?, expected);
    }
    assert!(
        others[1].proxy.writes().is_empty(),
        "a replica for webhooks alone has written"
    );
    Ok(())
}

#[tokio::test]
async fn a_standby_that_has_not_heard_of_a_usage_or_cannot_ask_still_refuses() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let leader = service.backend(&rig, &[]).await?;
    leader.until_leading(true).await?;
    let standby = service.backend(&rig, &[]).await?;
    service.select([&standby]);
    protect(&rig, "default", "known").await?;

    let is_about_usages = |request: &Request| request.resource() == "usages";
    let _late = standby.proxy.inject(Fault::HoldAnswer, move |it| {
        it.is_watch() && is_about_usages(it)
    });
    let unlistable = standby.proxy.inject(Fault::Refuse(500), move |it| {
        !it.is_watch() && is_about_usages(it)
    });
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "default", "name": "new"}});
    let secret = rig.apply(&secret).await?;
    let usage = rig.apply(&usage_of(&secret, "new")).await?;
    rig.until_condition(&usage, "Ready", "True/Available")
        .await?;

    let undecided = format!("{:#}", rig.delete(&secret).await.unwrap_err());
    assert!(undecided.contains("cannot tell whether"), "{undecided}");
    assert!(
        standby
            .endpoints
            .metrics()
            .await?
            .sum("crossplane_webhook_undecided_total", &[])
            > 0.0
    );
    unlistable.lift();
    refused(&rig, &secret).await.map(drop)
}

#[tokio::test]
async fn a_successor_finishes_a_replay_from_any_point_and_only_for_that_uid() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let webhooks = service.backend(&rig, &["--webhooks-only"]).await?;
    service.select([&webhooks]);
    let quick = [
        "--lease-duration=2s",
        "--lease-renew-interval=500ms",
        "--lease-margin=500ms",
    ];
    let mut leader = service.backend(&rig, &quick).await?;

    // The writes of a replay, in order: the label, the deletion and the finalizer.
    for (name, fault, method, resource) in [
        ("before-label", Fault::Silence, "PATCH", "secrets"),
        ("after-label", Fault::HoldAnswer, "PATCH", "secrets"),
        ("before-deletion", Fault::Hold, "DELETE", "secrets"),
        ("after-deletion", Fault::Silence, "PATCH", "usages"),
    ] {
        // The Usage replays from the start, since a replica's cache may show an edit late.
        let metadata = json!({"namespace": "default", "name": name});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata});
        let target = rig.apply(&secret).await?;
        let usage = rig
            .apply(&merged(
                usage_of(&target, name),
                &json!({"spec": {"replayDeletion": true}}),
            ))
            .await?;
        // A write of its status must not be what the fault strikes.
        rig.until_condition(&usage, "Ready", READY).await?;
        eventually("the Secret to be protected", || rig.is_refused(&target)).await?;
        refused(&rig, &target).await?;
        let noted = |it: &Value| it["metadata"]["annotations"].is_object();
        let mut copy = rig
            .until(&target, "to have the attempt noted", noted)
            .await?;

        let stuck = leader.proxy.inject(fault, move |it| {
            it.method == method && it.resource() == resource
        });
        rig.delete(&usage).await?;
        stuck.struck().await?;
        leader.process.signal(Signal::KILL)?;
        copy["metadata"] = json!({"namespace": "default", "name": name, "annotations": copy["metadata"]["annotations"]});
        let is_restored_early = resource == "usages";
        if is_restored_early {
            rig.apply(&copy).await?;
        }

        let dead = std::mem::replace(&mut leader, service.backend(&rig, &quick).await?);
        rig.until_gone(&usage).await?;
        assert_eq!(
            rig.find(&target).await?.is_some(),
            is_restored_early,
            "{name}"
        );
        if fault == Fault::Hold {
            rig.apply(&copy).await?;
            let late = stuck.struck().await?;
            stuck.lift();
            let answer = || async { late.status().context("it is on its way") };
            assert_eq!(
                crossplane_testkit::eventually("the late deletion", answer).await?,
                409
            );
            assert!(!rig.get(&target).await?.is_deleting());
        }
        drop(dead);
    }
    Ok(())
}

#[tokio::test]
async fn replacing_every_replica_fails_no_call_although_endpoints_are_removed_late() -> Result<()> {
    const LATE: Duration = Duration::from_secs(5);

    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let mut backends = vec![
        service.backend(&rig, &[]).await?,
        service.backend(&rig, &[]).await?,
    ];
    service.select(&backends);
    let attack = Attack::start(&rig, &protect(&rig, "default", "precious").await?);
    for _ in 0..2 {
        backends.push(service.backend(&rig, &[]).await?);
        service.select(&backends);
        let old = backends.remove(0);
        let _idle =
            tokio::net::TcpStream::connect(old.endpoints.webhooks.context("webhooks are off")?)
                .await?;
        old.process.signal(Signal::TERM)?;
        // This is the fault, not a wait for something.
        tokio::time::sleep(LATE).await;
        service.select(&backends);
        assert!(old.process.exited().await?.success());
    }
    attack.ensure_refused("the rollout").await
}

#[tokio::test]
async fn without_webhooks_or_rights_over_them_a_replica_says_only_what_is_not_guarded() -> Result<()>
{
    let rig = Rig::start().await?;
    let proxy = Proxy::start(rig.server().config()).await?;
    let forbidden = proxy.inject(Fault::Refuse(403), |it| {
        it.path().contains("admissionregistration")
    });
    let replica = rig.replica_behind(proxy, &[]).await?;
    forbidden.struck().await?;
    crate::support::ready_composite(&rig, &Platform::new("plain"), &["settings"]).await?;
    eventually("one warning of each", || async {
        let log = replica.process.stderr();
        let warnings: Vec<_> = log.lines().filter(|line| line.contains("WARN")).collect();
        ensure!(
            matches!(warnings[..], [usages, guard]
                if usages.contains("Usages are not enforced") && guard.contains("rollback guard is missing")),
            "{log}"
        );
        Ok(())
    })
    .await
}
