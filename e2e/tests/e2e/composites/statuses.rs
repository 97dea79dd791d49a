//! In `mode: Resources`, only the status updates that a template reads compose an XR again.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Rig, merged};
use crossplane_testkit::eventually;
use serde_json::json;

use crate::support::{READY, report_ready, widget};

#[tokio::test]
async fn a_status_update_composes_again_only_if_the_present_revision_reads_it() -> Result<()> {
    let (rig, platform) = (Rig::start().await?, Platform::new("reading"));
    let leader = rig.leader(&[]).await?;
    platform.install(&rig).await?;
    let template = widget(&rig, "part").await?;
    let reading = |field| {
        let patch = json!({"type": "ToCompositeFieldPath", "fromFieldPath": format!("status.at.{field}"), "toFieldPath": "status.value"});
        platform.composition(
            "main",
            [merged(template.clone(), &json!({"patches": [patch]}))],
        )
    };
    rig.apply(&reading("id")).await?;
    let composite = rig.apply(&platform.composite("shop", json!({}))).await?;
    let composed = rig.until(&composite, "to have a resource", |it| {
        !it.resource_refs().is_empty()
    });
    let part = &composed.await?.resource_refs()[0];
    rig.until_present(part).await?;
    report_ready(&rig, part, true).await?;
    rig.until_condition(&composite, "Ready", READY).await?;

    let report = async |field: &str, value: &str| {
        rig.patch_status(part, json!({"at": {field: value}})).await
    };
    let reconciles = async || {
        let metrics = leader.endpoints.metrics().await?;
        anyhow::Ok(metrics.reconciles("composite/xapps.reading.example.org"))
    };
    // An update that meets a reconcile under way brings another, so the quietest round counts.
    let mut fewest = f64::MAX;
    for round in ["a", "b", "c", "d"] {
        let before = reconciles().await?;
        for number in 0..20 {
            report("seen", &format!("{round}-{number}")).await?;
        }
        report("id", round).await?;
        rig.until_field(&composite, "/status/value", round).await?;
        let finished = eventually("the reconcile to be counted", || async {
            let count = reconciles().await? - before;
            ensure!(count > 0.0);
            Ok(count)
        });
        fewest = fewest.min(finished.await?);
    }
    assert!(fewest <= 4.0, "there were {fewest} reconciles");

    report("seen", "before").await?;
    rig.apply(&reading("seen")).await?;
    rig.until_field(&composite, "/status/value", "before")
        .await?;
    report("seen", "after").await?;
    rig.until_field(&composite, "/status/value", "after")
        .await
        .map(drop)
}
