//! The chart's defaults on the one-node cluster: failover, admission under faults, and a review's cost.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::node::Task;
use crossplane_e2e::{
    Attack, Cluster, ObjectExt, Platform, Ref, Release, audit, protect, webhook_client,
};
use crossplane_testkit::{PATIENCE, eventually};
use futures::future::try_join_all;
use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

const COMPOSITES: usize = 200;
const TEMPLATES: [&str; 4] = ["a", "b", "c", "d"];
const ROUNDS: usize = 3;
const MOST_WRITES: usize = 10;
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long the audit log is watched after a fault.
const WATCHED_FOR: Duration = Duration::from_secs(4);

/// Each with its target in seconds. Without a signal, the pod is deleted.
const FAULTS: [(&str, Option<Signal>, u64); 3] = [
    ("Deleted", None, 1),
    ("Killed", Some(Signal::KILL), 4),
    ("Frozen", Some(Signal::STOP), 7),
];

#[tokio::main]
async fn main() -> Result<()> {
    let release = Release::acquire().await?;
    release.install(&[]).await?;
    let restarts = release.restarts().await?;
    println!("Container restarts on install: {restarts}\n");
    let protected = protect(&release, "default", "precious").await?;
    println!(
        "CPU for one review: {} µs\n",
        review_cost(&release, &protected).await?
    );
    let outcomes = [
        admission(&release, &protected).await,
        failover(&release).await,
    ];
    ensure!(restarts == 0, "containers were restarted");
    outcomes.into_iter().collect()
}

/// Loads one replica directly, over 16 connections, with dry runs of a refused deletion.
async fn review_cost(release: &Release, protected: &Ref) -> Result<u64> {
    const CONNECTIONS: u64 = 16;
    const REVIEWS_EACH: u64 = 2000;

    let pod = release.leader().await?;
    let address = (
        release
            .get(&pod)
            .await?
            .text("/status/podIP")
            .parse::<IpAddr>()?,
        9443,
    )
        .into();
    let authority = release
        .get(&Ref::own_secret("crossplane-root-ca"))
        .await?
        .secret("tls.crt");
    let authority = authority.context("there is no authority")?;

    let request = json!({"uid": "bench", "operation": "DELETE", "dryRun": true, "oldObject": release.get(protected).await?});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string();
    let connection = async |_| {
        let client = webhook_client(address, "crossplane-webhooks", &authority)?;
        for _ in 0..REVIEWS_EACH {
            let call = http::Request::post("/validate-no-usages")
                .header("content-type", "application/json");
            let answer: Value = client
                .request(call.body(review.clone().into_bytes())?)
                .await?;
            ensure!(answer["response"]["status"]["code"] == 409, "{answer}");
        }
        Ok(())
    };
    let task = Task::of(&pod).await?;
    let before = task.cpu_nanoseconds()?;
    try_join_all((0..CONNECTIONS).map(connection)).await?;
    Ok((task.cpu_nanoseconds()? - before) / (CONNECTIONS * REVIEWS_EACH * 1000))
}

async fn admission(release: &Release, protected: &Ref) -> Result<()> {
    let attack = Attack::start(release, protected);
    for _ in 0..ROUNDS {
        release.roll().await?;
    }
    let rollouts = attack.tally().await?;
    release.evict_each().await?;
    let evictions = attack.tally().await?;
    for pod in release.pods("crossplane").await? {
        Task::of(&pod).await?.signal(Signal::KILL)?;
        sleep(Duration::from_secs(5)).await;
        release.settle().await?;
    }
    let kills = attack.tally().await?;

    println!("| Deletions of a protected object, during | Calls |\n|---|---|");
    println!(
        "| {ROUNDS} rollouts | {rollouts} |\n| The eviction of each pod | {evictions} |\n| A kill of each pod | {kills} |\n"
    );
    ensure!(
        rollouts.allowed + evictions.allowed + kills.allowed == 0,
        "a deletion was allowed"
    );
    ensure!(
        rollouts.failures.is_empty() && evictions.failures.is_empty(),
        "calls failed"
    );
    ensure!(
        kills.failures.len() * 100 < kills.calls,
        "too many calls failed"
    );
    Ok(())
}

async fn failover(release: &Release) -> Result<()> {
    let (composite, resources) = Platform::new("bench")
        .populate(release, COMPOSITES, &TEMPLATES)
        .await?;
    println!(
        "| The leader's pod is | An edit lands after: median | Worst | Most writes |\n|---|---|---|---|"
    );
    let (mut missed, mut thawed_writes) = (Vec::new(), 0);
    for (name, signal, target) in FAULTS {
        let (mut times, mut most_writes) = (Vec::new(), 0);
        for round in 0..ROUNDS {
            let pod = fresh_leader(release).await?;
            let task = Task::of(&pod).await?;
            let (started, since) = (Instant::now(), Timestamp::now());
            match signal {
                Some(signal) => task.signal(signal)?,
                None => timeout(PATIENCE, depose(release, &pod)).await??,
            }
            timeout(
                PATIENCE,
                release.edit_through(&composite, &resources, &format!("{name}-{round}")),
            )
            .await??;
            times.push(started.elapsed());
            most_writes = most_writes.max(writers_since(since).await?.len());
            if signal == Some(Signal::STOP) {
                let since = Timestamp::now();
                task.signal(Signal::CONT)?;
                thawed_writes += writers_since(since)
                    .await?
                    .iter()
                    .filter(|it| **it == pod.name)
                    .count();
            }
        }
        times.sort();
        let (median, worst) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        println!(
            "| {name} | {:.2} s | {:.2} s | {most_writes} |",
            median.as_secs_f64(),
            worst.as_secs_f64()
        );
        missed.extend(
            (worst > Duration::from_secs(target) || most_writes > MOST_WRITES).then_some(name),
        );
    }
    println!("\nWrites by thawed leaders: {thawed_writes}");
    ensure!(
        thawed_writes == 0 && missed.is_empty(),
        "targets were missed: {missed:?}"
    );
    Ok(())
}

/// A leader with the usual Lease, whose container the kubelet would restart without a pause.
async fn fresh_leader(release: &Release) -> Result<Ref> {
    release.settle().await?;
    if release.restarts().await? > 0 {
        release.roll().await?;
    }
    sleep(Duration::from_millis(fastrand::u64(2000..3000))).await;
    release
        .until_field(&Ref::lease(), "/spec/leaseDurationSeconds", 5)
        .await?;
    eventually("a leader", || release.leader()).await
}

/// Until the signal arrives, the old leader would still take the edit.
async fn depose(cluster: &Cluster, pod: &Ref) -> Result<()> {
    cluster.delete(pod).await?;
    while cluster
        .lease_holder()
        .await?
        .is_some_and(|holder| holder.starts_with(&pod.name))
    {
        sleep(POLL_INTERVAL).await;
    }
    Ok(())
}

/// The pod behind each of core's writes from then until a while from now, but for those to the Lease.
async fn writers_since(since: Timestamp) -> Result<Vec<String>> {
    sleep(WATCHED_FOR).await;
    let mut writes = audit::writes()?;
    writes.retain(|write| write.received >= since && write.resource != "leases");
    Ok(writes.into_iter().filter_map(|write| write.pod).collect())
}
