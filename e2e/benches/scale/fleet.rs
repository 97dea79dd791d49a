//! One namespace creates many XRs of four resources, while another goes about its business.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Platform, Ref, merged};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::sleep;

use crate::floor;
use crate::meter::{HEADING, Stand};
use crate::workload::{Apps, Objects, PARTS, Shape};

const SHAPE: Shape = Shape::SMALL;

/// One run of the floor varies by a third.
const MOST_FLOORS: f64 = 1.5;
const MOST_MIB: u64 = 256;
const LONGEST_EDIT: Duration = Duration::from_secs(2);
const LONGEST_FAILOVER: Duration = Duration::from_secs(4);

pub async fn measure(count: usize) -> Result<()> {
    let floor = floor::measure(SHAPE, count).await?;

    let stand = Stand::start(&[]).await?;
    let cluster = &stand.cluster;
    let platform = &SHAPE.platform(cluster, "flood").await?;
    let mut neighbour = Neighbour::move_in(cluster, platform).await?;
    let transitions = stand.transitions().await?;

    println!("{HEADING}");
    let (apps, mut edits) = (
        Apps {
            cluster,
            platform,
            shape: SHAPE,
            count,
        },
        Vec::new(),
    );
    let creation = async {
        tokio::select! {
            outcome = apps.create() => outcome,
            failure = neighbour.keep_editing(&mut edits) => failure,
        }
    };
    let created = (stand.measure(&format!("Creating {count} XRs"), Box::pin(creation))).await?;
    let recomposed = (stand.measure("Editing their Composition", apps.move_to("gold"))).await?;
    let changes = stand.transitions().await? - transitions;

    // The Lease is longer while the API server is slow.
    (cluster.until_field(&Ref::lease(), "/spec/leaseDurationSeconds", 5)).await?;
    stand.local.leader().await?.signal(Signal::KILL)?;
    let failover = neighbour.edit().await?;

    edits.sort();
    let (median, worst) = (edits[edits.len() / 2], edits[edits.len() - 1]);
    let floors = created.time.div_duration_f64(floor.creating);
    println!(
        "\nThe floor is {:.1?}, and creating took {floors:.2} times that. That of the edit is {:.1?}.",
        floor.creating, floor.editing
    );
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
                .until(SHAPE.widgets, |it| it["spec"]["value"] == value)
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
