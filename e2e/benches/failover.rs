//! How long an edit takes to reach its resources when the leader has just failed, in local mode.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Endpoints, Local, Platform, Ref, hide_logs};
use crossplane_testkit::{PATIENCE, eventually};
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

const COMPOSITES: usize = 50;
const TEMPLATES: [&str; 2] = ["a", "b"];
const ROUNDS: usize = 5;

/// How long a thawed leader is watched after it has noticed that its term is over.
const WATCHED_FOR: Duration = Duration::from_secs(2);

const FAULTS: [(&str, Signal, Duration); 3] = [
    ("SIGTERM", Signal::TERM, Duration::from_secs(1)),
    ("SIGKILL", Signal::KILL, Duration::from_secs(7)),
    ("SIGSTOP", Signal::STOP, Duration::from_secs(7)),
];

struct Bench {
    local: Local,
    cluster: Cluster,
    /// The XR that is edited.
    composite: Ref,
    resources: Vec<Ref>,
}

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let bench = Bench::start().await?;
    println!(
        "An edit of one of {COMPOSITES} XRs, made just after the leader is sent a signal; {ROUNDS} rounds each\n"
    );
    println!("| Signal | Median | Worst | Target |\n|---|---|---|---|");
    let (mut missed, mut thawed_writes) = (Vec::new(), 0.0);
    for (name, signal, target) in FAULTS {
        let mut times = Vec::new();
        for round in 0..ROUNDS {
            let leader = bench.steady_leader().await?;
            let before = writes(&leader).await?;
            let started = Instant::now();
            leader.signal(signal)?;
            let value = format!("{name}-{round}");
            timeout(
                PATIENCE,
                bench
                    .cluster
                    .edit_through(&bench.composite, &bench.resources, &value),
            )
            .await??;
            times.push(started.elapsed());
            if signal == Signal::STOP {
                leader.signal(Signal::CONT)?;
                leader.until_leading(false).await?;
                sleep(WATCHED_FOR).await;
                thawed_writes += writes(&leader).await? - before;
            } else {
                bench.until_replaced(&leader).await?;
            }
        }
        times.sort();
        let (median, worst) = (times[ROUNDS / 2], times[ROUNDS - 1]);
        println!(
            "| {name} | {:.2} s | {:.2} s | {target:?} |",
            median.as_secs_f64(),
            worst.as_secs_f64()
        );
        missed.extend((worst > target).then_some(name));
    }
    println!("\nWrites by thawed leaders: {thawed_writes} (target 0)");
    ensure!(thawed_writes < 1.0, "a thawed leader wrote");
    ensure!(missed.is_empty(), "the target was missed after {missed:?}");
    Ok(())
}

impl Bench {
    async fn start() -> Result<Self> {
        let local = Local::start(&[]).await?;
        let (cluster, platform) = (local.cluster().await?, Platform::new("bench"));
        let (composite, resources) = platform.populate(&cluster, COMPOSITES, &TEMPLATES).await?;
        ensure!(
            writes(&local.leader().await?).await? > 0.0,
            "writes are not being counted"
        );
        Ok(Self {
            local,
            cluster,
            composite,
            resources,
        })
    }

    /// Waits until the last fault has left no trace: all are ready, and the Lease has its usual length.
    async fn steady_leader(&self) -> Result<Endpoints> {
        for replica in self.local.replicas()? {
            replica.until_probe("/readyz", true).await?;
        }
        // Time for the leader to finish, and a different point between two renewals in each round.
        sleep(Duration::from_millis(fastrand::u64(2000..3000))).await;
        self.cluster
            .until_field(&Ref::lease(), "/spec/leaseDurationSeconds", 5)
            .await?;
        self.local.leader().await
    }

    async fn until_replaced(&self, replica: &Endpoints) -> Result<()> {
        eventually("a restart", || async {
            ensure!(!self.local.replicas()?.contains(replica));
            Ok(())
        })
        .await
    }
}

/// The writes that a replica has sent, answered or not. Those for the Lease are not counted.
async fn writes(replica: &Endpoints) -> Result<f64> {
    let metrics = replica.metrics().await?;
    let sent = |method| metrics.sum("rest_client_requests_total", &[("method", method)]);
    Ok(["POST", "PUT", "PATCH", "DELETE"]
        .into_iter()
        .map(sent)
        .sum())
}
