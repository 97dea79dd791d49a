//! Rollouts to 1,000 XRs: what a bad one reaches, and what a good one costs.

use anyhow::{Context, Result, ensure};
use crossplane_api::names::annotations::UNDO;
use crossplane_e2e::{ObjectExt, Rig, Scope, Standalone};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{Site, gated};
use crate::support::set_value;

const SIZE: usize = 1000;
const FIRST_STEP: usize = SIZE / 10;

struct Leader<'a> {
    rig: &'a Rig,
    replica: Standalone,
}

impl<'a> Leader<'a> {
    /// With no polls, each reconcile has a cause. With no brake, only the rollout holds deletions.
    async fn start(rig: &'a Rig) -> Result<Self> {
        let replica = rig
            .leader(&["--poll-interval=1h", "--deletion-brake-threshold=100000"])
            .await?;
        Ok(Self { rig, replica })
    }

    /// Kills it, and waits until its successor has been through all XRs.
    async fn replace(&mut self) -> Result<()> {
        self.replica.process.signal(Signal::KILL)?;
        self.ensure_nothing_was_deleted()?;
        *self = Self::start(self.rig).await?;
        self.until_idle(SIZE).await.map(drop)
    }

    fn ensure_nothing_was_deleted(&self) -> Result<()> {
        let writes = self.replica.writes();
        let deletion = writes.iter().find(|it| it.method == http::Method::DELETE);
        ensure!(deletion.is_none(), "{:?}", deletion.map(|it| &it.uri));
        Ok(())
    }

    /// Waits for at least so many reconciles of XRs and an empty queue, and gives their number.
    async fn until_idle(&self, least: usize) -> Result<f64> {
        let (controller, least) = (
            "composite/xapps.staged.example.org",
            f64::from(u32::try_from(least)?),
        );
        eventually("the XRs' queue to be empty", || async {
            let metrics = self.replica.endpoints.metrics().await?;
            let (done, left) = (
                metrics.reconciles(controller),
                metrics.sum("workqueue_depth", &[("name", controller)]),
            );
            ensure!(
                done >= least && left < 1.0,
                "{done} are done, and {left} left"
            );
            Ok(done)
        })
        .await
    }

    /// The requests since this was last asked, but for watches and the Lease.
    fn take_requests(&self) -> usize {
        let requests = self.replica.proxy.requests();
        self.replica.proxy.clear();
        requests
            .iter()
            .filter(|it| !it.is_watch() && it.resource() != "leases")
            .count()
    }
}

#[tokio::test]
async fn a_bad_revision_reaches_only_the_first_step_and_a_good_one_reaches_all_cheaply()
-> Result<()> {
    let rig = Rig::start().await?;
    let (mut leader, site) = (
        Leader::start(&rig).await?,
        Site::new(&rig, "staged", Scope::Namespaced)?,
    );
    site.populate(SIZE).await?;
    a_bad_one_whoever_leads(&site, &mut leader)
        .await
        .context("with a bad revision")?;

    rig.patch(
        &site.rollout,
        json!({"spec": {"steps": gated(&[10, 20, 50, 100])["steps"], "deadline": null}}),
    )
    .await?;
    site.until("Complete", 0).await?;
    leader.take_requests();
    rig.apply(&site.composition("2", true)).await?;
    site.until("AwaitingApproval", 1).await?;
    let before = leader.until_idle(0).await?;
    site.approve(2).await?;
    site.until("AwaitingApproval", 2).await?;
    // An XR is reconciled when it is admitted, and for the echoes of that.
    let woken = leader.until_idle(0).await? - before;
    assert!(
        (100.0..=400.0).contains(&woken),
        "moving 100 took {woken} reconciles"
    );
    site.approve(3).await?;
    site.approve(4).await?;
    site.until("Complete", 4).await?;
    site.until_released("2", SIZE).await?;
    leader.until_idle(0).await?;
    leader.ensure_nothing_was_deleted()?;
    let staged = leader.take_requests();

    rig.delete(&site.rollout).await?;
    rig.apply(&site.composition("3", true)).await?;
    site.until_released("3", SIZE).await?;
    let at_once = leader.take_requests();
    println!(
        "{staged} requests with a rollout, and {at_once} without; moving 100 took {woken} reconciles"
    );
    assert!(
        staged * 10 <= at_once * 11,
        "{staged} requests against {at_once}"
    );
    Ok(())
}

async fn a_bad_one_whoever_leads(site: &Site<'_>, leader: &mut Leader<'_>) -> Result<()> {
    let cluster = site.cluster;
    let steps =
        json!([{"percentage": 10, "approval": "Required", "soak": "1h"}, {"percentage": 100}]);
    site.stage(&json!({"steps": steps})).await?;
    cluster.apply(&site.fussy("bad", "1")).await?;
    site.until("AwaitingApproval", 0).await?;
    leader.replace().await?;
    assert_eq!(site.released("bad").await?.len(), 0);

    site.approve(1).await?;
    site.until("Progressing", 1).await?;
    leader.replace().await?;
    let soak_end = site.until("Soaking", 1).await?["status"]["soakEndsAt"].take();
    leader.replace().await?;
    assert_eq!(
        site.until("Soaking", 1).await?["status"]["soakEndsAt"],
        soak_end
    );

    let moved = site.until_released("bad", FIRST_STEP).await?;
    let hurt = site.xr(moved.first().context("none has moved")?)?;
    set_value(cluster, &hurt, "2").await?;
    cluster
        .patch(&site.rollout, json!({"spec": {"deadline": "1s"}}))
        .await?;
    let halted = site.until("Halted", 1).await?;
    assert_eq!(
        halted["status"]["failures"][0]["composite"],
        format!("staged/{}", hurt.name)
    );
    leader.replace().await?;
    site.until("Halted", 1).await?;
    assert_eq!(site.released("bad").await?, moved);

    let undo = json!({UNDO: halted["status"]["candidateRevision"]});
    cluster
        .patch(&site.rollout, json!({"metadata": {"annotations": undo}}))
        .await?;
    site.until("RolledBack", 1).await?;
    leader.replace().await?;
    site.until_released("1", SIZE).await?;

    cluster.apply(&site.composition("1", true)).await?;
    site.until("Complete", 0).await?;
    leader.replace().await?;
    let was_moved = |it: &&Value| !it["status"]["crossplane"]["rollout"].is_null();
    let xrs = site.xrs().await?;
    let ever_moved = xrs
        .iter()
        .filter(was_moved)
        .map(|it| it.text("/metadata/name").to_owned());
    assert_eq!(ever_moved.collect::<std::collections::BTreeSet<_>>(), moved);
    assert_eq!(site.databases().await?, SIZE);
    Ok(())
}
