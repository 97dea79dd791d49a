//! Decides, from what happens to the replicas and the Lease, when all is ready and what to report.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::LeaseSpec;

use super::health::Health;
use super::{Event, Leader, Replica};
use crate::process::{Exit, printable};

/// Something observed. Replicas go by their numbers.
#[derive(Debug)]
pub(super) enum Change {
    Started(Replica, u32),
    Health(usize, Health),
    Exited(usize, Exit, Duration),
    Lease(LeaseSpec),
    LeaseUnreadable(String),
}

#[derive(Debug)]
struct Running {
    replica: Replica,
    pid: u32,
    ready: bool,
    /// Whether the user was last told that this replica is down.
    reported_down: bool,
}

#[derive(Debug, Default)]
pub(super) struct Overview {
    count: usize,
    elects: bool,
    running: BTreeMap<usize, Running>,
    lease: LeaseSpec,
    lease_error: Option<String>,
    /// Set while the Lease names a holder that is known to have been alive.
    leader: Option<Leader>,
    announced: bool,
}

impl Overview {
    pub(super) fn new(count: usize, elects: bool) -> Self {
        Self {
            count,
            elects,
            ..Self::default()
        }
    }

    /// Says nothing until all is ready, then sums up, ending in [`Event::Ready`], and from there on
    /// reports each change.
    pub(super) fn apply(&mut self, change: Change) -> Vec<Event> {
        let event = self.record(change);
        if self.announced {
            return Vec::from_iter(event);
        }
        if self.first_unready().is_some() || (self.elects && self.leader.is_none()) {
            return Vec::new();
        }
        self.announced = true;
        let replicas = self.running.values().map(Running::started);
        let leader = self.leader.clone().map(Event::Leader);
        replicas.chain(leader).chain([Event::Ready]).collect()
    }

    /// What the start still waits for.
    pub(super) fn awaited(&self, log_dir: &Path) -> Option<Event> {
        if self.announced {
            return None;
        }
        let what = match (self.first_unready(), &self.lease_error) {
            (Some(number), _) => format!("replica {number} to be ready"),
            (None, Some(error)) => format!("the Lease, which cannot be read: {}", printable(error)),
            (None, None) => "a leader".to_owned(),
        };
        let logs = log_dir.display();
        Some(Event::Waiting(format!("{what}; logs are in {logs}")))
    }

    fn first_unready(&self) -> Option<usize> {
        (1..=self.count).find(|number| !self.running.get(number).is_some_and(|one| one.ready))
    }

    fn record(&mut self, change: Change) -> Option<Event> {
        match change {
            Change::Started(replica, pid) => {
                let running = Running {
                    replica,
                    pid,
                    ready: false,
                    reported_down: self.announced,
                };
                let event = running.started();
                self.running.insert(running.replica.number, running);
                Some(event)
            }
            Change::Health(number, health) => self.running.get_mut(&number)?.probed(health),
            Change::Exited(number, exit, restart_in) => Some(Event::ReplicaExited {
                number,
                pid: self.running.remove(&number)?.pid,
                exit,
                restart_in,
            }),
            Change::Lease(lease) => self.record_lease(lease),
            Change::LeaseUnreadable(error) => {
                self.lease_error = Some(error);
                None
            }
        }
    }

    fn record_lease(&mut self, lease: LeaseSpec) -> Option<Event> {
        self.lease_error = None;
        let before = mem::replace(&mut self.lease, lease);
        let same_holder = before.holder_identity == self.lease.holder_identity;
        if same_holder && self.leader.is_some() {
            return None;
        }
        let renewed = same_holder && before.renew_time != self.lease.renew_time;
        let holder = self.lease.holder_identity.as_deref();
        let holder = holder.filter(|holder| !holder.is_empty());
        self.leader = holder.and_then(|holder| self.identify(holder, renewed));
        self.leader.clone().map(Event::Leader)
    }

    /// A holder that is none of our replicas counts only once it renews, since the Lease may be
    /// left over from a run that was killed.
    fn identify(&self, holder: &str, renewed: bool) -> Option<Leader> {
        let holds = |one: &&Running| holder.ends_with(&format!("_{}", one.pid));
        match self.running.values().find(holds) {
            Some(one) => Some(Leader::Replica {
                number: one.replica.number,
                pid: one.pid,
            }),
            None => renewed.then(|| Leader::Other(holder.to_owned())),
        }
    }
}

impl Running {
    fn started(&self) -> Event {
        Event::ReplicaStarted {
            replica: self.replica.clone(),
            pid: self.pid,
        }
    }

    fn probed(&mut self, health: Health) -> Option<Event> {
        self.ready = health == Health::Ready;
        let number = self.replica.number;
        match health {
            Health::Ready => {
                mem::take(&mut self.reported_down).then_some(Event::ReplicaBack(number))
            }
            Health::Unready => None,
            Health::Silent => {
                self.reported_down = true;
                Some(Event::ReplicaSilent(number))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
    use k8s_openapi::jiff::Timestamp;

    use super::*;

    fn started(number: usize, pid: u32) -> Change {
        let replica = Replica {
            number,
            dir: "dir".into(),
            webhook_port: 1,
            probe_port: 2,
            metrics_port: 3,
        };
        Change::Started(replica, pid)
    }

    fn held(holder: &str, second: i64) -> Change {
        Change::Lease(LeaseSpec {
            holder_identity: Some(holder.to_owned()),
            renew_time: Some(MicroTime(Timestamp::from_second(second).unwrap())),
            ..LeaseSpec::default()
        })
    }

    fn lines(overview: &mut Overview, changes: impl IntoIterator<Item = Change>) -> Vec<String> {
        let events = changes.into_iter().flat_map(|one| overview.apply(one));
        events.map(|event| event.to_string()).collect()
    }

    fn awaited(overview: &Overview) -> Option<String> {
        Some(overview.awaited(Path::new("logs"))?.to_string())
    }

    /// One ready replica, process 11, and no leader yet.
    fn leaderless() -> Overview {
        let mut overview = Overview::new(1, true);
        let changes = [started(1, 11), Change::Health(1, Health::Ready)];
        assert_eq!(lines(&mut overview, changes), [""; 0]);
        overview
    }

    #[test]
    fn nothing_is_announced_until_every_replica_is_ready_and_one_leads() {
        let mut overview = Overview::new(2, true);
        let ready = |number| Change::Health(number, Health::Ready);
        let early = [started(2, 12), started(1, 11), ready(1), held("a_12", 0)];
        assert_eq!(lines(&mut overview, early), [""; 0]);
        assert_eq!(
            awaited(&overview).unwrap(),
            "Still waiting for replica 2 to be ready; logs are in logs"
        );
        assert_eq!(
            lines(&mut overview, [ready(2)]),
            [
                "Replica 1: pid 11, webhooks 127.0.0.1:1, probes 127.0.0.1:2, metrics 127.0.0.1:3",
                "Replica 2: pid 12, webhooks 127.0.0.1:1, probes 127.0.0.1:2, metrics 127.0.0.1:3",
                "Leader: replica 2 (pid 12)",
                "Ready. Press Ctrl-C to stop.",
            ]
        );
        assert_eq!(awaited(&overview), None);

        let later = [held("a_12", 1), held("b_11", 2), held("b_11", 3)];
        assert_eq!(lines(&mut overview, later), ["Leader: replica 1 (pid 11)"]);
    }

    #[test]
    fn a_holder_that_does_not_renew_is_no_leader() {
        let mut overview = leaderless();
        let stale = [held("old_111", 0), held("old_111", 0)];
        let released = [held("", 1), held("", 2)];
        let changes = stale.into_iter().chain(released);
        assert_eq!(lines(&mut overview, changes), [""; 0]);
        assert!(awaited(&overview).unwrap().contains("for a leader"));
    }

    #[test]
    fn a_stranger_that_renews_leads_and_cannot_steer_the_terminal() {
        let changes = [held("pod\x1b[2J", 0), held("pod\x1b[2J", 1)];
        assert_eq!(
            lines(&mut leaderless(), changes)[1],
            r#"Leader: "pod\u{1b}[2J", which is not one of these replicas"#
        );
    }

    #[test]
    fn an_unreadable_lease_is_named_as_the_cause_of_waiting() {
        let mut overview = leaderless();
        overview.apply(Change::LeaseUnreadable("forbidden".to_owned()));
        let line = awaited(&overview).unwrap();
        assert!(line.contains("cannot be read: forbidden"), "{line}");
    }

    #[test]
    fn a_frozen_replica_is_reported_and_a_slow_answer_is_not() {
        use Health::{Ready, Silent, Unready};
        let mut overview = Overview::new(1, false);
        let start = lines(&mut overview, [started(1, 11), Change::Health(1, Ready)]);
        assert_eq!(start.last().unwrap(), "Ready. Press Ctrl-C to stop.");

        let probes = [Unready, Ready, Unready, Silent, Ready];
        assert_eq!(
            lines(&mut overview, probes.map(|found| Change::Health(1, found))),
            ["Replica 1 does not answer", "Replica 1 is ready again"]
        );
    }
}
