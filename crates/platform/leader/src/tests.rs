//! Elections on a real API server.
//!
//! A test that needs a term to last uses a long Lease, so that a loaded machine cannot end it. Times
//! are asserted only as lower bounds, which load cannot break.

mod queueing;

use std::future::pending;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossplane_testkit::{ApiServer, Fault, PATIENCE, Proxy, Request, eventually};
use futures::future::join_all;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Api;
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::lease::{Error, LeaseClient};
use crate::{Candidate, Elector, Metrics, Term, Timings, identity, is_fenced};

const LEASE: &str = "leader";
const RENEW: Duration = Duration::from_millis(100);
const SHORT: Duration = Duration::from_secs(2);
/// Longer than any test waits, so whatever happens under this Lease did not wait for its expiry.
const LONG: Duration = Duration::from_mins(10);

/// A namespace with one Lease.
struct Election {
    server: &'static ApiServer,
    namespace: String,
    leases: Api<Lease>,
}

/// An elector behind a proxy.
struct Runner {
    elector: Elector,
    identity: String,
    proxy: Proxy,
    metrics: Metrics,
    namespace: String,
}

impl Election {
    async fn new() -> Result<Self> {
        let server = ApiServer::shared().await?;
        let namespace = server.namespace().await?;
        Ok(Self {
            leases: Api::namespaced(server.client()?, &namespace),
            server,
            namespace,
        })
    }

    async fn enter(&self, duration: Duration) -> Result<Runner> {
        self.enter_with(Timings::new(duration, LONG, RENEW, RENEW)?, None)
            .await
    }

    async fn enter_with(&self, timings: Timings, lock_file: Option<PathBuf>) -> Result<Runner> {
        let (proxy, metrics) = (
            Proxy::start(self.server.config()).await?,
            Metrics::default(),
        );
        let (namespace, identity) = (self.namespace.clone(), identity("pod"));
        let candidate = Candidate {
            namespace: namespace.clone(),
            lease: LEASE.to_owned(),
            identity: identity.clone(),
            timings,
            lock_file,
        };
        let elector = Elector::start(proxy.config().clone(), candidate, &metrics)?;
        Ok(Runner {
            elector,
            identity,
            proxy,
            metrics,
            namespace,
        })
    }

    async fn lease(&self) -> Result<LeaseSpec> {
        Ok(self.leases.get(LEASE).await?.spec.unwrap_or_default())
    }

    async fn holder(&self) -> Result<String> {
        Ok(self.lease().await?.holder_identity.unwrap_or_default())
    }

    /// Writes the Lease as a person or another implementation would.
    async fn overwrite(&self, spec: Value) -> Result<()> {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE},
            "spec": spec,
        });
        let params = PatchParams::apply("by-hand").force();
        self.leases
            .patch(LEASE, &params, &Patch::Apply(lease))
            .await?;
        Ok(())
    }
}

impl Runner {
    async fn leads(&self) -> Result<Term> {
        timeout(PATIENCE, self.elector.next_term())
            .await?
            .context("the elector has stopped")
    }

    async fn sees(&self, holder: &str) -> Result<()> {
        eventually("the holder to be seen", || async {
            ensure!(self.elector.holder().as_deref() == Some(holder));
            Ok(())
        })
        .await
    }

    /// Waits until the API server has carried out this many more of its Lease writes.
    async fn renews(&self, count: usize) -> Result<()> {
        let is_stored =
            |request: &Request| is_lease_write(request) && request.status() == Some(200);
        let stored = || self.proxy.requests().into_iter().filter(is_stored).count();
        let wanted = stored() + count;
        eventually("renewals", || async {
            ensure!(stored() >= wanted);
            Ok(())
        })
        .await
    }

    fn writer(&self, term: &Term) -> Result<Api<ConfigMap>> {
        Ok(Api::namespaced(
            term.fence(self.proxy.client()?),
            &self.namespace,
        ))
    }
}

fn is_lease_write(request: &Request) -> bool {
    request.is_write() && request.resource() == "leases"
}

fn is_work(request: &Request) -> bool {
    request.resource() == "configmaps"
}

async fn work(writer: &Api<ConfigMap>) -> kube::Result<ConfigMap> {
    let metadata = ObjectMeta {
        generate_name: Some("work-".to_owned()),
        ..ObjectMeta::default()
    };
    writer
        .create(
            &PostParams::default(),
            &ConfigMap {
                metadata,
                ..ConfigMap::default()
            },
        )
        .await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn of_three_candidates_for_a_free_lease_exactly_one_wins_500_times() -> Result<()> {
    let election = Election::new().await?;
    let client = || LeaseClient::new(election.server.config().clone(), &election.namespace, LEASE);
    let candidates = [("a", client()?), ("b", client()?), ("c", client()?)];
    let referee = client()?;
    for round in 0..500 {
        let free = referee.read().await?;
        let claims = candidates
            .iter()
            .map(|(name, client)| client.claim(free.as_ref(), name, LONG));
        let mut outcomes = join_all(claims).await;
        outcomes.retain(|outcome| !matches!(outcome, Err(Error::Outdated)));
        let [Ok(won)] = &outcomes[..] else {
            panic!("round {round}: {outcomes:?}");
        };
        // A Lease is free when it is released, and when there is none.
        if round % 5 == 0 {
            election
                .leases
                .delete(LEASE, &DeleteParams::default())
                .await?;
        } else {
            referee.release(won).await?;
        }
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_renewal_is_one_request_and_a_release_is_taken_up_without_waiting() -> Result<()> {
    let election = Election::new().await?;
    let leader = election.enter(LONG).await?;
    let term = leader.leads().await?;
    // It polls too rarely for that to help: only its watch can tell it of the release.
    let standby = election
        .enter_with(Timings::new(LONG, LONG, PATIENCE, RENEW)?, None)
        .await?;
    standby.sees(&leader.identity).await?;

    leader.proxy.clear();
    leader.renews(5).await?;
    let is_read = |request: &Request| !request.is_write() && request.path().ends_with(LEASE);
    assert!(!leader.proxy.requests().iter().any(is_read));
    assert!(standby.elector.term().is_none());

    leader.elector.shutdown().await;
    assert!(!term.is_live());
    standby.leads().await?;
    assert_eq!(leader.metrics.of(LEASE).terms_lost.get(), 0);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_leader_that_cannot_renew_has_stopped_writing_before_a_successor_begins() -> Result<()> {
    let election = Election::new().await?;
    let leader = election.enter(SHORT).await?;
    let term = leader.leads().await?;
    let _blocked = leader.proxy.inject(Fault::Drop, is_lease_write);
    let writer = leader.writer(&term)?;

    let successor = election.enter(SHORT).await?;
    successor.leads().await?;
    assert!(leader.elector.term().is_none());
    assert!(is_fenced(&work(&writer).await.unwrap_err()));
    assert!(!leader.proxy.requests().iter().any(is_work));
    assert_eq!(leader.metrics.of(LEASE).writes_fenced.get(), 1);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn overwriting_the_holder_ends_the_term_and_its_tasks_but_not_the_campaign() -> Result<()> {
    let election = Election::new().await?;
    let leader = election.enter(LONG).await?;
    let term = leader.leads().await?;
    let task = term.spawn(pending::<()>());

    election
        .overwrite(json!({"holderIdentity": "somebody"}))
        .await?;
    assert_eq!(timeout(PATIENCE, task).await??, None);
    assert!(leader.elector.is_alive());

    election.overwrite(json!({"holderIdentity": ""})).await?;
    leader.leads().await?;
    assert!(!term.is_live(), "a term never comes back");
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_holder_is_judged_by_its_changes_and_its_own_duration_never_by_its_clock() -> Result<()> {
    const STORED: Duration = Duration::from_secs(6);
    let election = Election::new().await?;
    let renew = async |minutes| {
        let time = format!(
            "{:.6}",
            Timestamp::now() + SignedDuration::from_mins(minutes)
        );
        let spec = json!({"holderIdentity": "skewed", "leaseDurationSeconds": STORED.as_secs(), "renewTime": time});
        election.overwrite(spec).await
    };
    renew(-10).await?;
    let standby = election.enter(Duration::from_secs(1)).await?;
    standby.sees("skewed").await?;

    let (started, mut ticks) = (Instant::now(), tokio::time::interval(RENEW));
    while started.elapsed() < STORED + SHORT {
        ticks.tick().await;
        renew(-10).await?;
    }
    assert!(standby.proxy.writes().is_empty());

    let last_change = Instant::now();
    renew(10).await?;
    standby.leads().await?;
    assert!(standby.proxy.writes()[0].arrived >= last_change + STORED);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_vanished_lease_is_waited_out() -> Result<()> {
    let election = Election::new().await?;
    election
        .overwrite(json!({"holderIdentity": "somebody", "leaseDurationSeconds": 600}))
        .await?;
    let standby = election.enter(SHORT).await?;
    standby.sees("somebody").await?;
    election
        .overwrite(json!({"holderIdentity": "another", "leaseDurationSeconds": 5}))
        .await?;
    standby.sees("another").await?;

    let deleted = Instant::now();
    election
        .leases
        .delete(LEASE, &DeleteParams::default())
        .await?;
    standby.leads().await?;
    assert!(standby.proxy.writes()[0].arrived >= deleted + Duration::from_secs(5));
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn on_an_api_server_slower_than_the_lease_a_candidate_lengthens_it_and_holds_on() -> Result<()>
{
    let election = Election::new().await?;
    let runner = election.enter(Duration::from_secs(1)).await?;
    let _slow = runner
        .proxy
        .inject(Fault::Delay(Duration::from_millis(1200)), |_| true);
    eventually("a longer Lease", || async {
        ensure!(election.lease().await?.lease_duration_seconds >= Some(10));
        Ok(())
    })
    .await?;

    runner.renews(1).await?;
    let term = runner.leads().await?;
    work(&runner.writer(&term)?).await?;
    runner.renews(3).await?;
    assert!(term.is_live());
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_unanswered_lease_request_is_retried_on_a_new_connection_within_the_term() -> Result<()>
{
    let election = Election::new().await?;
    let leader = election.enter(Duration::from_secs(16)).await?;
    let term = leader.leads().await?;
    let silence = leader.proxy.inject_once(Fault::Silence, is_lease_write);
    let lost = silence.struck().await?;
    leader.proxy.clear();

    leader.renews(2).await?;
    assert!(term.is_live());
    assert!(
        leader
            .proxy
            .writes()
            .iter()
            .all(|write| write.connection > lost.connection)
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_shutdown_releases_the_lease_only_after_the_writes_in_flight() -> Result<()> {
    let election = Election::new().await?;
    let leader = election.enter(LONG).await?;
    let term = leader.leads().await?;
    let writer = leader.writer(&term)?;
    let slow = leader
        .proxy
        .inject(Fault::Delay(Duration::from_secs(1)), is_work);
    term.spawn(async move { work(&writer).await });
    let write = slow.struck().await?;
    assert!(write.parameter("timeout").is_some());

    leader.elector.shutdown().await;
    assert_eq!(write.status(), Some(201));
    assert_eq!(election.holder().await?, "");
    let release = leader.proxy.writes().pop().context("no write")?;
    assert!(release.arrived >= write.arrived + Duration::from_secs(1));
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_restarted_process_frees_its_predecessors_lease_only_with_proof_of_death() -> Result<()> {
    let (election, dir) = (Election::new().await?, tempfile::tempdir()?);
    let timings = Timings::new(LONG, LONG, RENEW, RENEW)?;
    let start = || election.enter_with(timings, Some(dir.path().join("lock")));
    let first = start().await?;
    first.leads().await?;

    let while_it_lives = start().await?;
    while_it_lives.sees(&first.identity).await?;
    first.renews(5).await?;
    assert!(while_it_lives.proxy.writes().is_empty());
    drop((first, while_it_lives));

    // A child that another test is starting can hold the lock for a moment more.
    let lock = std::fs::File::open(dir.path().join("lock"))?;
    eventually("the lock", || async { Ok(lock.try_lock()?) }).await?;
    lock.unlock()?;
    start().await?.leads().await.map(drop)
}
