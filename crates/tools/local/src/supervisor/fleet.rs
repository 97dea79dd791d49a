//! Starting, restarting and stopping the replicas.

use std::convert::Infallible;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use futures::future::{join_all, select_all};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep};

use super::balancer::Backend;
use super::health::{Health, Probe};
use super::listen_ports::{free_port, port};
use super::overview::Change;
use super::state_dir::StateDir;
use super::{Error, Replica, Settings};
use crate::process::{Group, Process};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(30);

/// A replica that ran this long was not crashing, and is restarted after [`FIRST_DELAY`].
const STABLE_AFTER: Duration = Duration::from_secs(10);

/// Gives each replica its folder and its ports.
pub(super) fn plan(settings: &Settings, state: &StateDir) -> Result<Vec<Replica>, Error> {
    let replica = |index| {
        Ok(Replica {
            number: index + 1,
            metrics_port: port("metrics", settings.metrics_port, index)?,
            probe_port: port("probes", settings.probe_port, index)?,
            webhook_port: free_port("webhooks")?,
            dir: state.replica_dir(index + 1)?,
        })
    };
    (0..settings.replicas.get()).map(replica).collect()
}

/// The replicas, of which there is at least one.
pub(super) struct Fleet(Vec<Member>);

struct Member {
    replica: Replica,
    log: PathBuf,
    probe: Probe,
    health: watch::Sender<Health>,
    /// Kept here rather than in [`Member::run`], so that cancelling that future does not kill the process.
    process: Option<Process>,
}

impl Fleet {
    pub(super) fn new(replicas: Vec<Replica>, state: &StateDir) -> Self {
        let member = |replica: Replica| Member {
            log: state.replica_log(replica.number),
            probe: Probe::new(replica.probe_port),
            health: watch::Sender::new(Health::Unready),
            process: None,
            replica,
        };
        Self(replicas.into_iter().map(member).collect())
    }

    pub(super) fn backends(&self) -> Vec<Backend> {
        let backend = |member: &Member| Backend {
            port: member.replica.webhook_port,
            probe: member.probe.clone(),
            health: member.health.subscribe(),
        };
        self.0.iter().map(backend).collect()
    }

    /// Keeps the replicas running, until one turns out not to start at all.
    pub(super) async fn run(
        &mut self,
        group: &Group,
        command: &impl Fn(&Replica) -> Command,
        changes: &mpsc::UnboundedSender<Change>,
    ) -> Error {
        let members = self.0.iter_mut();
        let running = members.map(|member| Box::pin(member.run(group, command, changes)));
        let (Err(error), ..) = select_all(running).await;
        error
    }

    /// Stops all at once, so that the Lease is not handed from one to the next.
    pub(super) async fn stop(self, grace: Duration) {
        let processes = self.0.into_iter().filter_map(|member| member.process);
        join_all(processes.map(|process| process.stop(grace))).await;
    }
}

impl Member {
    async fn run(
        &mut self,
        group: &Group,
        command: &impl Fn(&Replica) -> Command,
        changes: &mpsc::UnboundedSender<Change>,
    ) -> Result<Infallible, Error> {
        // Nobody listens once the supervisor is stopping.
        let tell = |change| _ = changes.send(change);
        let number = self.replica.number;
        let (mut ever_ready, mut delay) = (false, Duration::ZERO);
        loop {
            let process = group.spawn(command(&self.replica), &self.log)?;
            let process = self.process.insert(process);
            let started = Instant::now();
            tell(Change::Started(self.replica.clone(), process.id()));

            let probing = self.probe.follow(|health| {
                ever_ready |= health == Health::Ready;
                self.health.send_replace(health);
                tell(Change::Health(number, health));
            });
            let exit = tokio::select! {
                exit = process.exited() => exit,
                never = probing => match never {},
            };
            self.health.send_replace(Health::Unready);
            if !ever_ready {
                return Err(Error::ReplicaFailed(number, exit));
            }
            delay = restart_delay(delay, started.elapsed());
            tell(Change::Exited(number, exit, delay));
            sleep(delay).await;
        }
    }
}

pub(super) fn restart_delay(last: Duration, ran_for: Duration) -> Duration {
    if ran_for >= STABLE_AFTER {
        FIRST_DELAY
    } else {
        (last * 2).clamp(FIRST_DELAY, LONGEST_DELAY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restarts_slow_down_while_a_replica_crashes_and_recover_after_a_good_run() {
        for (last, ran_for, expected) in [
            (0, 5, 100),
            (100, 5, 200),
            (25_600, 9_999, 30_000),
            (30_000, 5, 30_000),
            (30_000, 10_000, 100),
        ] {
            let [last, ran_for, expected] = [last, ran_for, expected].map(Duration::from_millis);
            assert_eq!(restart_delay(last, ran_for), expected);
        }
    }
}
