//! Faults that strike a leader at work. Those that need no controller are tested in `crates/platform/leader`.

use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Platform, Ref, Rig, Standalone};
use crossplane_testkit::{Fault, Request, eventually};
use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{READY, compose_config_maps};

/// The default timings, at two fifths.
const QUICK: &[&str] = &[
    "--lease-duration=2s",
    "--lease-renew-interval=400ms",
    "--lease-margin=400ms",
];
/// A Lease that never expires within a test.
const LONG: &[&str] = &[
    "--lease-duration=10m",
    "--max-lease-duration=10m",
    "--lease-renew-interval=100ms",
];

fn is_lease(request: &Request) -> bool {
    request.resource() == "leases"
}

fn writes_config_map(request: &Request) -> bool {
    request.is_write() && request.resource() == "configmaps"
}

/// Some XRs of two ConfigMaps each, which are edited together.
struct Workload<'a> {
    cluster: &'a Cluster,
    platform: Platform,
    count: usize,
}

impl<'a> Workload<'a> {
    async fn install(cluster: &'a Cluster, count: usize) -> Result<Self> {
        let platform = Platform::new("shop");
        platform.install(cluster).await?;
        compose_config_maps(cluster, &platform, &["a", "b"]).await?;
        Ok(Self {
            cluster,
            platform,
            count,
        })
    }

    async fn settled(cluster: &'a Cluster, count: usize) -> Result<Self> {
        let workload = Self::install(cluster, count).await?;
        for composite in workload.set("first").await? {
            cluster.until_condition(&composite, "Ready", READY).await?;
        }
        Ok(workload)
    }

    async fn set(&self, value: &str) -> Result<Vec<Ref>> {
        let apply = async |number| {
            let composite = self
                .platform
                .composite(&format!("app-{number}"), json!({ "value": value }));
            self.cluster.apply(&composite).await
        };
        try_join_all((0..self.count).map(apply)).await
    }

    /// Waits until there are exactly the right ConfigMaps, all with this value, and returns them.
    async fn until(&self, value: &str) -> Result<Vec<Value>> {
        eventually(&format!("every ConfigMap to hold {value}"), || async {
            let maps = self.platform.config_maps(self.cluster).await?;
            let values: Vec<_> = maps.iter().map(|map| &map["data"]["value"]).collect();
            ensure!(
                values == vec![value; 2 * self.count],
                "they hold {values:?}"
            );
            Ok(maps)
        })
        .await
    }
}

/// Waits until a replica has made this many more requests for the Lease, which shows that it runs.
async fn until_it_has_campaigned(replica: &Standalone, requests: usize) -> Result<()> {
    let made = || {
        replica
            .proxy
            .requests()
            .into_iter()
            .filter(is_lease)
            .count()
    };
    let wanted = made() + requests;
    eventually("requests for the Lease", || async {
        ensure!(made() >= wanted);
        Ok(())
    })
    .await
}

async fn metric(replica: &Standalone, name: &str) -> Result<f64> {
    Ok(replica.endpoints.metrics().await?.sum(name, &[]))
}

#[tokio::test]
async fn a_reconcile_that_was_open_when_the_lease_was_lost_sends_no_further_write() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(QUICK).await?;
    let workload = Workload::settled(&rig, 1).await?;

    let open = leader.proxy.inject(Fault::HoldAnswer, writes_config_map);
    workload.set("second").await?;
    open.struck().await?;
    let _blocked = leader.proxy.inject(Fault::Drop, |request| {
        is_lease(request) && request.is_write()
    });
    let _successor = rig.leader(QUICK).await?;
    leader.proxy.clear();
    open.lift();

    workload.set("third").await?;
    workload.until("third").await?;
    until_it_has_campaigned(&leader, 3).await?;
    assert!(leader.writes().is_empty(), "{:#?}", leader.writes());
    Ok(())
}

#[tokio::test]
async fn a_leader_frozen_in_a_burst_undoes_nothing_of_its_successors() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(QUICK).await?;
    let workload = Workload::settled(&rig, 10).await?;

    // These writes have passed the fence, and freeze on their way out.
    let frozen = leader.proxy.inject(Fault::Hold, writes_config_map);
    workload.set("second").await?;
    frozen.struck().await?;
    leader.process.signal(Signal::STOP)?;
    let _successor = rig.leader(LONG).await?;
    workload.set("third").await?;
    let successors_work = workload.until("third").await?;

    let late_writes = frozen.victims();
    leader.proxy.clear();
    frozen.lift();
    leader.process.signal(Signal::CONT)?;
    leader.until_leading(false).await?;
    until_it_has_campaigned(&leader, 3).await?;
    for write in late_writes {
        let status = eventually("an answer", || async {
            write.status().ok_or(anyhow::anyhow!("none yet"))
        });
        assert!(matches!(status.await?, 409 | 504), "{write:?}");
    }
    assert_eq!(workload.platform.config_maps(&rig).await?, successors_work);
    Ok(())
}

#[tokio::test]
async fn overwriting_the_holder_ends_timers_and_per_xrd_controllers_too() -> Result<()> {
    const RECONCILES: &str = "controller_runtime_reconcile_total";
    let rig = Rig::start().await?;
    let polling = [
        "--enable-realtime-compositions=false",
        "--poll-interval=100ms",
        "--min-poll-interval=100ms",
    ];
    let leader = rig.leader(&[LONG, &polling].concat()).await?;
    let workload = Workload::settled(&rig, 1).await?;

    rig.patch(
        &Ref::lease(),
        json!({"spec": {"holderIdentity": "somebody"}}),
    )
    .await?;
    leader.until_leading(false).await?;
    until_it_has_campaigned(&leader, 2).await?;
    leader.proxy.clear();
    let reconciles = metric(&leader, RECONCILES).await?;
    workload.set("second").await?;
    until_it_has_campaigned(&leader, 10).await?;
    assert!(reconciles > 0.0 && metric(&leader, RECONCILES).await? <= reconciles);
    assert!(
        leader.proxy.writes().is_empty(),
        "{:#?}",
        leader.proxy.writes()
    );

    rig.patch(&Ref::lease(), json!({"spec": {"holderIdentity": ""}}))
        .await?;
    workload.until("second").await.map(drop)
}

#[tokio::test]
async fn a_burst_completes_while_every_request_takes_most_of_a_lease() -> Result<()> {
    const TERMS_LOST: &str = "leader_election_terms_lost_total";
    let rig = Rig::start().await?;
    let replicas = [rig.leader(QUICK).await?, rig.replica(QUICK).await?];
    let workload = Workload::install(&rig, 10).await?;
    let delay = |millis| Fault::Delay(Duration::from_millis(millis));
    let _slow = replicas.each_ref().map(|Standalone { proxy, .. }| {
        [
            proxy.inject(delay(800), |_| true),
            proxy.inject(delay(1600), |request| request.connection % 2 == 0),
        ]
    });
    workload.set("first").await?;
    workload.until("first").await?;

    // The sudden change may cost a term. Once the Lease has been lengthened, its holder stays.
    let lost = async || {
        anyhow::Ok(
            metric(&replicas[0], TERMS_LOST).await? + metric(&replicas[1], TERMS_LOST).await?,
        )
    };
    let lost_at_first = lost().await?;
    workload.set("second").await?;
    workload.until("second").await?;
    assert!(lost().await? <= lost_at_first);
    assert!(rig.get(&Ref::lease()).await?["spec"]["leaseDurationSeconds"].as_u64() > Some(2));
    Ok(())
}

#[tokio::test]
async fn replicas_cut_off_from_the_api_server_stay_up_and_a_leader_returns_unaided() -> Result<()> {
    let rig = Rig::start().await?;
    let replicas = [rig.leader(QUICK).await?, rig.replica(QUICK).await?];
    let workload = Workload::settled(&rig, 2).await?;

    let cut = replicas
        .each_ref()
        .map(|replica| replica.proxy.inject(Fault::Drop, |_| true));
    workload.set("second").await?;
    for replica in &replicas {
        replica.until_leading(false).await?;
        until_it_has_campaigned(replica, 10).await?;
        for probe in ["/healthz", "/readyz"] {
            assert_eq!(
                replica.endpoints.probe(probe).await?,
                (200, "ok".to_owned())
            );
        }
    }
    drop(cut);
    workload.until("second").await?;
    assert!(replicas.iter().all(|replica| replica.process.is_running()));
    Ok(())
}

#[tokio::test]
async fn sigterm_releases_the_lease_even_when_a_stored_renewal_was_never_answered() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(LONG).await?;
    let unanswered = leader.proxy.inject_once(Fault::HoldAnswer, |request| {
        is_lease(request) && request.is_write()
    });
    assert_eq!(unanswered.struck().await?.status(), Some(200));

    leader.process.signal(Signal::TERM)?;
    assert!(leader.process.exited().await?.success());
    assert_eq!(rig.lease_holder().await?, None);
    Ok(())
}
