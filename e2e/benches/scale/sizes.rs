//! XRs of four small or four large resources, composed in `mode: Resources` and by real functions.

use std::env;

use anyhow::{Result, ensure};
use crossplane_e2e::{Ref, merged};
use crossplane_testkit::Registry;
use serde_json::json;

use crate::meter::{HEADING, Stand};
use crate::workload::{Apps, PARTS, Shape, in_parallel};
use crate::{floor, pipeline};

/// The CPU for status updates that no template reads, over that for creating the XRs. It is
/// above 1 if they compose the XRs again.
const MOST_CPU_FOR_STATUSES: f64 = 0.7;

pub async fn measure() -> Result<()> {
    for (size, shape, count) in [("small", Shape::SMALL, 500), ("large", Shape::LARGE, 200)] {
        let floor = floor::measure(shape, count).await?;
        println!(
            "{count} XRs of {size} resources. The floor is {:.1?} for creating, and {:.1?} for an edit.\n\n{HEADING}",
            floor.creating, floor.editing
        );
        life(&Stand::start(&[]).await?, shape, count).await?;
        if env::var_os("REAL_PACKAGES").is_some() {
            let (registry, stand) = (
                Registry::start().await?,
                Stand::start(&["--run-packages=true"]).await?,
            );
            pipeline::install(&stand.cluster, &registry).await?;
            life(
                &stand,
                Shape {
                    is_pipeline: true,
                    ..shape
                },
                count,
            )
            .await?;
        }
        println!();
    }
    Ok(())
}

/// Creates the XRs, edits their Composition at once and in a rollout, and updates each Widget's status.
async fn life(stand: &Stand, shape: Shape, count: usize) -> Result<()> {
    let cluster = &stand.cluster;
    let platform = &shape.platform(cluster, "sized").await?;
    let apps = Apps {
        cluster,
        platform,
        shape,
        count,
    };
    let mode = if shape.is_pipeline {
        "Three functions"
    } else {
        "`Resources`"
    };
    let created = (stand.measure(&format!("{mode}: creating"), apps.create())).await?;
    (stand.measure(&format!("{mode}: an edit"), apps.move_to("gold"))).await?;

    let widgets = cluster.list(PARTS, "Widget").await?;
    let report = async |number: usize| {
        (cluster.patch_status(&Ref::of(&widgets[number])?, json!({"id": number}))).await
    };
    let reports = in_parallel(widgets.len(), report);
    let reported = (stand.measure(&format!("{mode}: status updates"), reports)).await?;
    ensure!(
        shape.is_pipeline || reported.cpu.div_duration_f64(created.cpu) <= MOST_CPU_FOR_STATUSES,
        "status updates that nothing reads cost too much"
    );

    let name = Ref::of(&shape.composition(platform, "gold"))?.name;
    let steps = [10, 50, 100].map(|it| json!({"percentage": it}));
    let rollout = json!({"apiVersion": "apiextensions.crossplane.io/v1alpha1", "kind": "CompositionRollout", "metadata": {"name": name}});
    let spec = json!({"spec": {"compositionRef": {"name": name}, "steps": steps}});
    let rollout = cluster.apply(&merged(rollout, &spec)).await?;
    let until_complete = || cluster.until_field(&rollout, "/status/phase", "Complete");
    until_complete().await?;
    let staged = async {
        apps.move_to("platinum").await?;
        until_complete().await.map(drop)
    };
    (stand
        .measure(&format!("{mode}: an edit in a rollout"), staged)
        .await)
        .map(drop)
}
