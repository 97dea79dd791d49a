//! One namespace creates many XRs of four resources, while another goes about its business.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Platform, Ref, merged};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::meter::{HEADING, Stand};
use crate::workload;
use crate::workload::{Objects, PARTS, in_parallel};

const WIDGETS: usize = 4;

const MOST_FLOORS: f64 = 1.5;
const MOST_MIB: u64 = 256;
const LONGEST_EDIT: Duration = Duration::from_secs(2);
const LONGEST_FAILOVER: Duration = Duration::from_secs(4);

pub async fn measure(count: usize) -> Result<()> {
    let floor = floor(&Stand::start().await?, count).await?;

    let stand = Stand::start().await?;
    let cluster = &stand.cluster;
    let platform = workload::platform(cluster, "flood", WIDGETS).await?;
    let mut neighbour = Neighbour::move_in(cluster, &platform).await?;
    let transitions = stand.transitions().await?;

    println!("{HEADING}");
    let composites = Objects::of(cluster, &platform.api_version(), "XApp", "flood");
    let submit = async |number| {
        let composite = platform.composite(&format!("app-{number}"), json!({"value": "first"}));
        cluster.create(&composite, "").await
    };
    let mut edits = Vec::new();
    let creation = async {
        let arrival =
            async { tokio::try_join!(in_parallel(count, submit), composites.until_ready(count)) };
        tokio::select! {
            outcome = arrival => outcome.map(drop),
            failure = neighbour.keep_editing(&mut edits) => failure,
        }
    };
    let created = (stand.measure(&format!("Creating {count} XRs"), Box::pin(creation))).await?;

    let widgets = Objects::of(cluster, PARTS, "Widget", "flood");
    let recomposition = async {
        (cluster.apply(&workload::composition(&platform, WIDGETS, "gold"))).await?;
        (widgets.until(count * WIDGETS, |it| it["spec"]["tier"] == "gold")).await
    };
    let recomposed = (stand.measure("Editing their Composition", recomposition)).await?;
    let changes = stand.transitions().await? - transitions;

    // The Lease is longer while the API server is slow.
    (cluster.until_field(&Ref::lease(), "/spec/leaseDurationSeconds", 5)).await?;
    stand.local.leader().await?.signal(Signal::KILL)?;
    let failover = neighbour.edit().await?;

    edits.sort();
    let (median, worst) = (edits[edits.len() / 2], edits[edits.len() - 1]);
    let floors = created.time.div_duration_f64(floor);
    println!("\nThe floor is {floor:.1?}, and creating took {floors:.2} times that.");
    println!("An edit in another namespace took {median:.2?}, and at worst {worst:.2?}.");
    println!("The leader changed {changes} times. After a kill, an edit took {failover:.2?}.\n");
    ensure!(floors <= MOST_FLOORS, "creating was too slow");
    ensure!(recomposed.peak_mib < MOST_MIB, "the leader grew too large");
    ensure!(worst <= LONGEST_EDIT, "the other namespace was held up");
    ensure!(changes == 0, "the leader changed");
    ensure!(failover <= LONGEST_FAILOVER, "the failover was too slow");
    Ok(())
}

/// An XR of the same kind in another namespace.
struct Neighbour<'a> {
    cluster: &'a Cluster,
    composite: Ref,
    widgets: Objects,
    edits: usize,
}

impl<'a> Neighbour<'a> {
    async fn move_in(cluster: &'a Cluster, platform: &Platform) -> Result<Self> {
        let composite = platform.composite("neighbour", json!({"value": "first"}));
        let composite = merged(composite, &json!({"metadata": {"namespace": "default"}}));
        let composite = cluster.apply(&composite).await?;
        (cluster.until_condition(&composite, "Ready", "True/Available")).await?;
        Ok(Self {
            cluster,
            composite,
            widgets: Objects::of(cluster, PARTS, "Widget", "default"),
            edits: 0,
        })
    }

    /// How long an edit takes to reach the XR's resources.
    async fn edit(&mut self) -> Result<Duration> {
        self.edits += 1;
        let (value, started) = (format!("edit-{}", self.edits), Instant::now());
        let edited = json!({"spec": {"value": value}});
        tokio::try_join!(
            self.cluster.patch(&self.composite, edited),
            self.widgets
                .until(WIDGETS, |it| it["spec"]["value"] == value)
        )?;
        Ok(started.elapsed())
    }

    /// The pause keeps the XR from being slowed down as a busy one.
    async fn keep_editing(&mut self, times: &mut Vec<Duration>) -> Result<()> {
        loop {
            times.push(self.edit().await?);
            sleep(Duration::from_secs(3)).await;
        }
    }
}

/// The time for a client that does no thinking to make the fewest writes that could serve: the XR,
/// its references, each resource and its status. The XR's CRD is a copy, which core does not watch.
async fn floor(stand: &Stand, count: usize) -> Result<Duration> {
    let cluster = &stand.cluster;
    let (original, copy) = (
        workload::platform(cluster, "flood", WIDGETS).await?,
        "floor.example.org",
    );
    let name = format!("xapps.{}", original.group());
    let crd = Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name);
    let spec = merged(
        cluster.get(&crd).await?["spec"].take(),
        &json!({"group": copy}),
    );
    let metadata = json!({"name": format!("xapps.{copy}")});
    let crd = json!({"apiVersion": crd.api_version, "kind": crd.kind, "metadata": metadata, "spec": spec});
    let crd = cluster.apply(&crd).await?;
    (cluster.until_condition(&crd, "Established", "True/InitialNamesAccepted")).await?;

    let api_version = format!("{copy}/v1");
    let compose = async |number| {
        let composite = original.composite(&format!("app-{number}"), json!({"value": "first"}));
        let composite = merged(composite, &json!({"apiVersion": api_version}));
        let target = Ref::of(&cluster.create(&composite, "").await?)?;
        let names = (0..WIDGETS).map(|part| format!("app-{number}-{part}"));
        let references = names
            .clone()
            .map(|name| json!({"apiVersion": PARTS, "kind": "Widget", "name": name}));
        let references = json!({"resourceRefs": references.collect::<Vec<_>>()});
        (cluster.patch(&target, json!({"spec": {"crossplane": references}}))).await?;
        for name in names {
            let metadata = json!({"metadata": {"namespace": "flood", "name": name}});
            (cluster.create(&merged(workload::widget("silver"), &metadata), "")).await?;
        }
        let conditions = ["Synced", "Ready"].map(|it| {
            json!({"type": it, "status": "True", "reason": "Floor", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        });
        (cluster.patch_status(&target, json!({"conditions": conditions}))).await
    };
    let (composites, started) = (
        Objects::of(cluster, &api_version, "XApp", "flood"),
        Instant::now(),
    );
    tokio::try_join!(in_parallel(count, compose), composites.until_ready(count))?;
    Ok(started.elapsed())
}
