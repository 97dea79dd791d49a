//! Staging a rule with an AdmissionRollout.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Answer, Cluster, Local, ObjectExt, Platform, Ref, Rig, Service, webhook_client,
};
use crossplane_testkit::{Fault, PeerOptions, Request, eventually};
use futures::{StreamExt, TryStreamExt, stream};
use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::packages::{crd_named, object};
use crate::support::{FAILED, SYNCED, authority, until_failed};

const RULE: &str = "CompositionStructure";
const PATH: &str = "/validate-apiextensions-crossplane-io-v1-composition";

/// Creates or edits an AdmissionRollout.
pub async fn stage(cluster: &Cluster, name: &str, rules: Value) -> Result<Ref> {
    let target = Ref::new(
        "apiextensions.crossplane.io/v1alpha1",
        "AdmissionRollout",
        name,
    );
    cluster
        .apply(&object(&target, json!({"spec": {"rules": rules}})))
        .await
}

/// A Composition that the rule objects to, and the percentage from which the docs put it in the cohort.
fn malformed(number: usize) -> (Value, u32) {
    let composition = Platform::new("staged").composition(&number.to_string(), []);
    let digest = Sha256::digest(format!(
        "{RULE}\0Composition/{}",
        composition.text("/metadata/name")
    ));
    let place = digest
        .iter()
        .fold(0, |rest, byte| (rest << 8 | u32::from(*byte)) % 100);
    (composition, place + 1)
}

fn joining(within: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = Value> {
    (0..)
        .map(malformed)
        .filter(move |(_, place)| within.contains(place))
        .map(|it| it.0)
}

/// A way to have an object reviewed.
enum Route {
    ApiServer(Cluster),
    Replica(kube::Client),
}

impl Route {
    async fn replicas(local: &Local) -> Result<Vec<Self>> {
        let authority = authority(&local.cluster().await?).await?;
        let connect = |replica: &crossplane_e2e::Endpoints| {
            let address = replica.webhooks.context("webhooks are off")?;
            Ok(Self::Replica(webhook_client(
                address,
                "localhost",
                authority.cert_pem(),
            )?))
        };
        local.replicas()?.iter().map(connect).collect()
    }

    async fn create(&self, object: &Value, dry_run: bool) -> Result<Answer> {
        match self {
            Self::ApiServer(cluster) => {
                cluster
                    .try_create(object, if dry_run { "dryRun=All" } else { "" })
                    .await
            }
            Self::Replica(client) => {
                let request = json!({"operation": "CREATE", "object": object, "dryRun": dry_run});
                Answer::of_webhook(client, PATH, request).await
            }
        }
    }

    /// An object outside the cohort is warned about.
    async fn refuses(&self, object: &Value, dry_run: bool) -> Result<bool> {
        let answer = self.create(object, dry_run).await?;
        ensure!(answer != Answer::Allowed, "{object} was not reviewed");
        Ok(matches!(answer, Answer::Refused(_)))
    }
}

/// Waits until the cohort ends at this percentage, by each of these routes.
async fn until_at(routes: &[Route], percentage: u32) -> Result<()> {
    for edge in [percentage, percentage + 1]
        .into_iter()
        .filter(|it| (1..=100).contains(it))
    {
        let object = joining(edge..=edge).next().context("there is always one")?;
        for route in routes {
            eventually("the percentage", || async {
                ensure!(route.refuses(&object, true).await? == (edge == percentage));
                Ok(())
            })
            .await?;
        }
    }
    Ok(())
}

async fn until_step(cluster: &Cluster, rollout: &Ref, phase: &str, step: u8) -> Result<Value> {
    let what = format!("to be {phase} at step {step}");
    let holds = |it: &Value| {
        it["status"]["rules"][0]["phase"] == phase && it["status"]["rules"][0]["step"] == step
    };
    Ok(cluster.until(rollout, &what, holds).await?["status"]["rules"][0].take())
}

#[tokio::test]
async fn every_api_server_and_replica_has_the_same_cohort_at_each_percentage() -> Result<()> {
    let local = Local::start(&[]).await?;
    let (cluster, peer) = (
        local.cluster().await?,
        local.peer(PeerOptions::default()).await?,
    );
    let mut routes = Route::replicas(&local).await?;
    routes.push(Route::ApiServer(local.cluster().await?));
    routes.push(Route::ApiServer(Cluster::connect(peer.kubeconfig()).await?));
    let objects: Vec<_> = (0..1000).map(malformed).collect();

    for percentage in [0, 10, 50, 100] {
        let rule = json!({"name": RULE, "mode": "Enforce", "percentage": percentage});
        stage(&cluster, "main", json!([rule])).await?;
        until_at(&routes, percentage).await?;
        let expected: Vec<_> = objects
            .iter()
            .map(|(_, place)| *place <= percentage)
            .collect();
        for (number, route) in routes.iter().enumerate() {
            let verdicts = stream::iter(&objects).map(|(object, _)| route.refuses(object, true));
            let verdicts: Vec<_> = verdicts.buffered(8).try_collect().await?;
            assert!(verdicts == expected, "route {number} at {percentage}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_rule_that_refuses_too_much_is_stepped_back_across_a_failover() -> Result<()> {
    let local = Local::start(&[]).await?;
    let cluster = local.cluster().await?;
    let steps = [(10, "1s"), (50, "1h"), (100, "1h")]
        .map(|(percentage, soak)| json!({"percentage": percentage, "soak": soak}));
    let rule = json!({"name": RULE, "mode": "Enforce", "steps": steps, "maxRefusals": 2});
    let rollout = stage(&cluster, "main", json!([rule])).await?;
    let before = until_step(&cluster, &rollout, "Soaking", 2).await?;

    let leader = local.leader().await?;
    leader.signal(Signal::KILL)?;
    let replicas = eventually("three replicas and a new leader", || async {
        ensure!(
            local.replicas()?.iter().all(|it| it.pid != leader.pid)
                && cluster.leader_pid().await? != leader.pid
        );
        Route::replicas(&local).await
    })
    .await?;
    until_at(&replicas, 50).await?;

    // Each replica sees one object of the cohort twice, and one outside it. No one of them sees too many.
    let (inside, outside) = (joining(11..=50), joining(51..=100));
    for (number, (inside, outside)) in inside.zip(outside).take(3).enumerate() {
        assert_eq!(
            until_step(&cluster, &rollout, "Soaking", 2).await?["since"],
            before["since"]
        );
        for (object, is_refused) in [(&outside, false), (&inside, true), (&inside, true)] {
            // The last refusal may take the step back before it is repeated.
            if replicas[number].refuses(object, false).await? != is_refused {
                ensure!(number == 2 && is_refused, "{object}");
            }
        }
        cluster
            .until_field(&rollout, "/status/rules/0/reviews/total", 3 * (number + 1))
            .await?;
    }
    let after = until_step(&cluster, &rollout, "SteppedBack", 1).await?;
    assert_eq!(after["reviews"]["objections"], 9);
    assert!(
        after
            .text("/reviews/examples/0/message")
            .contains("spec.resources"),
        "{after}"
    );
    cluster
        .until_condition(&rollout, "RolledOut", "False/SteppedBack")
        .await?;
    cluster
        .until_warning(&rollout, &["step 2 was taken back"])
        .await?;
    until_at(&replicas, 10).await?;

    eventually("the reports to be deleted", || async {
        let all = cluster.list("v1", "ConfigMap").await?;
        ensure!(
            !all.iter()
                .any(|it| it.text("/metadata/name").starts_with("admission-report-"))
        );
        let status = cluster.get(&rollout).await?["status"].take();
        ensure!(
            status["countedReports"].is_null() && status["rules"][0]["reviews"]["total"] == 9,
            "{status}"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
async fn existing_objects_hold_a_step_up_and_a_broken_or_missing_rollout_stages_nothing()
-> Result<()> {
    let local = Local::start(&[]).await?;
    let (cluster, replicas) = (local.cluster().await?, Route::replicas(&local).await?);
    let (stored, probe) = (malformed(0).0, malformed(1).0);
    let until_allowed = async || {
        for replica in &replicas {
            eventually("the rule to be silent", || async {
                ensure!(replica.create(&probe, true).await? == Answer::Allowed);
                Ok(())
            })
            .await?;
        }
        anyhow::Ok(())
    };

    let rollout = stage(&cluster, "b", json!([{"name": RULE, "mode": "Audit"}])).await?;
    until_allowed().await?;
    assert_eq!(cluster.try_create(&stored, "").await?, Answer::Allowed);
    cluster
        .until_field(
            &rollout,
            "/status/rules/0/reviews/examples/0/object",
            "Composition/staged-0",
        )
        .await?;

    stage(
        &cluster,
        "b",
        json!([{"name": RULE, "mode": "Enforce", "steps": [{"percentage": 100, "soak": "1s"}]}]),
    )
    .await?;
    let waiting = cluster
        .until_condition(&rollout, "RolledOut", "False/Waiting")
        .await?;
    assert!(
        waiting
            .message("RolledOut")
            .contains("step 1 would refuse Composition/staged-0")
    );
    until_at(&replicas, 0).await?;

    let first = stage(&cluster, "a", json!([{"name": RULE, "mode": "Off"}])).await?;
    until_allowed().await?;
    let shadowed = cluster.until_condition(&rollout, "Synced", FAILED).await?;
    assert!(
        shadowed
            .message("Synced")
            .contains("staged by AdmissionRollout a")
    );
    assert!(shadowed["status"]["rules"].is_null());
    cluster.delete(&first).await?;
    cluster.until_condition(&rollout, "Synced", SYNCED).await?;
    until_at(&replicas, 0).await?;

    // Only a CRD that is more lenient than ours, as another release's may be, lets a broken one be stored.
    let definition = crd_named("admissionrollouts.apiextensions.crossplane.io");
    let mut versions = cluster.get(&definition).await?["spec"]["versions"].take();
    let soak = "/0/schema/openAPIV3Schema/properties/spec/properties/rules/items/properties/steps/items/properties/soak";
    *versions.pointer_mut(soak).context("there is no soak")? = json!({"type": "string"});
    cluster
        .patch(&definition, json!({"spec": {"versions": versions}}))
        .await?;
    let odd = json!([{"name": RULE, "mode": "Off", "steps": [{"percentage": 1, "soak": "soon"}]}]);
    eventually("the schema to change", || stage(&cluster, "b", odd.clone())).await?;
    let broken = cluster.until_condition(&rollout, "Synced", FAILED).await?;
    assert!(
        broken
            .message("Synced")
            .contains("rule CompositionStructure: steps[0].soak: ")
    );
    assert!(broken["status"]["rules"].is_null());
    until_at(&replicas, 100).await?;

    stage(&cluster, "b", json!([{"name": RULE, "mode": "Off"}])).await?;
    until_allowed().await?;
    cluster.delete(&rollout).await?;
    until_at(&replicas, 100).await?;

    let mistyped = json!({"matchExpressions": [{"key": "tier", "operator": "in"}]});
    for rule in [
        json!({"name": "Usages", "mode": "Off"}),
        json!({"name": RULE, "mode": "Off", "first": mistyped}),
    ] {
        let answer = cluster
            .try_create(&object(&rollout, json!({"spec": {"rules": [rule]}})), "")
            .await?;
        assert!(
            matches!(&answer, Answer::Refused(why) if why.contains("supported values")),
            "{answer:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn no_step_is_taken_while_refusals_would_go_unseen() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    let rule =
        json!({"name": RULE, "mode": "Enforce", "steps": [{"percentage": 100, "soak": "1h"}]});
    let rollout = stage(&rig, "main", json!([rule])).await?;
    until_failed(
        &rig,
        &rollout,
        &["has no effect", "crossplane has no webhooks"],
    )
    .await?;

    let is_report = |it: &Request| it.method == "POST" && it.resource() == "configmaps";
    let _also_forbidden = leader.proxy.inject(Fault::Refuse(403), is_report);
    let successor = Service::start(&rig).await?.backend(&rig, &[]).await?;
    let forbidden = successor.proxy.inject(Fault::Refuse(403), is_report);
    leader.process.signal(Signal::TERM)?;
    successor.until_leading(true).await?;
    let held = until_failed(&rig, &rollout, &["admission-report-"]).await?;
    assert_eq!(held["status"]["rules"][0]["step"], 0);
    drop(forbidden);
    until_step(&rig, &rollout, "Soaking", 1).await.map(drop)
}
