//! The README's walk-through.

use anyhow::{Context, Result};
use crossplane_e2e::{Local, Ref};
use rustix::process::Signal;
use serde_json::json;

use crate::support::READY;

#[tokio::test]
async fn a_workspace_follows_an_edit_after_the_leader_is_killed() -> Result<()> {
    let local = Local::start(&[]).await?;
    let cluster = local.cluster().await?;
    cluster
        .apply_yaml(include_str!("../../../manifests/examples/definition.yaml"))
        .await?;
    cluster
        .apply_yaml(include_str!("../../../manifests/examples/composition.yaml"))
        .await?;
    let claim = cluster
        .apply_yaml(include_str!("../../../manifests/examples/claim.yaml"))
        .await?
        .pop()
        .context("no claim")?;
    let ready = cluster.until_condition(&claim, "Ready", READY).await?;
    assert_eq!(ready["status"]["namespace"], "team-payments");
    let quota = Ref::new("v1", "ResourceQuota", "payments").within("team-payments");
    cluster.until_field(&quota, "/spec/hard/cpu", "2").await?;

    local.leader().await?.signal(Signal::KILL)?;
    cluster
        .patch(&claim, json!({"spec": {"size": "large"}}))
        .await?;
    cluster.until_field(&quota, "/spec/hard/cpu", "32").await?;

    cluster.delete(&claim).await?;
    cluster.until_gone(&quota).await
}
