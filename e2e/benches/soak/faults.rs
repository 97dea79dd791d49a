//! The faults.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_e2e::node::{Task, restart_api_server};
use crossplane_e2e::{ObjectExt, Ref, Release};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use tokio::time::{sleep, timeout};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    Freeze,
    Partition,
    Delete,
    SlowApiServer,
    RestartApiServer,
}

/// Longer than a Lease that has been doubled once, and shorter than the liveness probe's patience.
const LONGEST_OUTAGE: Duration = Duration::from_secs(12);

/// Causes one fault, mostly to the leader, and returns when its cause is over.
pub async fn strike(release: &Release, mut random: fastrand::Rng) -> Result<Fault> {
    let fault = match random.u8(..20) {
        0..5 => Fault::Kill,
        5..9 => Fault::Freeze,
        9..13 => Fault::Partition,
        13..18 => Fault::Delete,
        18 => Fault::SlowApiServer,
        _ => Fault::RestartApiServer,
    };
    let (standby, pause) = (random.usize(..10), random.u64(200..1200));
    sleep(Duration::from_millis(pause)).await;
    let (pod, task) = eventually("a victim", || victim(release, standby)).await?;
    match fault {
        Fault::Kill => {
            task.signal(Signal::KILL)?;
            until_replaced(release, &pod).await;
        }
        Fault::Freeze => {
            task.signal(Signal::STOP)?;
            until_replaced(release, &pod).await;
            task.signal(Signal::CONT)?;
        }
        Fault::Partition => {
            task.cut_off(true).await?;
            until_replaced(release, &pod).await;
            task.cut_off(false).await?;
        }
        Fault::Delete => _ = release.delete(&pod).await?,
        Fault::SlowApiServer => {
            let server = Task::api_server()?;
            for _ in 0..4 {
                server.signal(Signal::STOP)?;
                sleep(Duration::from_millis(random.u64(300..2500))).await;
                server.signal(Signal::CONT)?;
                sleep(Duration::from_millis(100)).await;
            }
        }
        Fault::RestartApiServer => restart_api_server().await?,
    }
    Ok(fault)
}

/// The standby at this position, or the leader if there are not that many. Faults may overlap with
/// the recovery from earlier ones, as long as two pods are ready.
async fn victim(release: &Release, standby: usize) -> Result<(Ref, Task)> {
    let mut ready = Vec::new();
    for pod in release.pods("crossplane").await? {
        let object = release.get(&pod).await?;
        let container = &object["status"]["containerStatuses"][0];
        if container["ready"] == true {
            ready.push(pod);
        } else if container["state"]["running"].is_null()
            && container["restartCount"].as_u64() > Some(0)
        {
            // The kubelet would wait ever longer before it restarts this container.
            release.delete(&pod).await?;
        }
    }
    ensure!(ready.len() >= 2, "only {ready:?} are ready");
    let leader = release.leader().await?;
    ready.retain(|pod| *pod != leader);
    let pod = ready.into_iter().nth(standby).unwrap_or(leader);
    let task = Task::of(&pod).await?;
    Ok((pod, task))
}

/// Waits until a successor has had time to write.
async fn until_replaced(release: &Release, pod: &Ref) {
    let successor = eventually("a successor", || async {
        let lease = release.get(&Ref::lease()).await?;
        let holder = lease.text("/spec/holderIdentity");
        ensure!(!holder.is_empty() && !holder.starts_with(&pod.name));
        Ok(())
    });
    let _ = timeout(LONGEST_OUTAGE, successor).await;
    sleep(Duration::from_millis(700)).await;
}
