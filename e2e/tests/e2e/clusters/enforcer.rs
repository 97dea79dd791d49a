//! The admissions enforcer of AKS, as it would be if it ignored the exemption.

use std::time::Duration;

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Service};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{authority, compose_config_maps, rotate, until_rotated};

/// Gives every entry of a configuration a namespace selector with these expressions.
async fn select(cluster: &Cluster, configuration: &Ref, expressions: &[Value]) -> Result<Value> {
    eventually("an edit without a conflict", || async {
        let mut stored = cluster.get(configuration).await?;
        for entry in stored["webhooks"].as_array_mut().into_iter().flatten() {
            entry["namespaceSelector"]["matchExpressions"] = json!(expressions);
        }
        cluster.patch(configuration, stored).await
    })
    .await
}

fn selects(configuration: &Value, expressions: &[Value]) -> bool {
    let mut entries = configuration.items("/webhooks").iter();
    entries.all(|it| it.items("/namespaceSelector/matchExpressions") == expressions)
}

/// Edits a configuration more often than the overlap, as any other operator of webhooks might.
async fn keep_annotating(cluster: &Cluster, configuration: &Ref) -> Result<()> {
    let mut ticks = tokio::time::interval(Duration::from_millis(200));
    loop {
        let seen = format!("{:?}", ticks.tick().await);
        let patch = json!({"metadata": {"annotations": {"example.org/seen": seen}}});
        cluster.patch(configuration, patch).await?;
    }
}

#[tokio::test]
async fn its_expressions_stay_and_hold_up_no_rotation_while_any_other_is_taken_out() -> Result<()> {
    let rig = Rig::start().await?;
    let service = Service::start(&rig).await?;
    let leader = service.backend(&rig, &["--certificate-overlap=2s"]).await?;
    service.select([&leader]);
    // A Composition in Resources mode gives the rollback guard an entry.
    compose_config_maps(&rig, &Platform::new("enforced"), &["settings"]).await?;
    let configurations = [
        Ref::webhooks("crossplane"),
        Ref::webhooks("crossplane-no-usages"),
        Ref::webhooks("crossplane-packages"),
        Ref::webhooks("crossplane-guards"),
        Ref::webhooks("crossplane-rollback-guard"),
        Ref::owners_webhooks(),
    ];
    let enforced = [
        json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]}),
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}),
    ];
    let off = json!({"key": "control-plane", "operator": "Exists"});

    for configuration in &configurations {
        rig.until(configuration, "to be exempt, with entries", |it| {
            it["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
                && !it.items("/webhooks").is_empty()
        })
        .await?;
        let widened = [&enforced[..], std::slice::from_ref(&off)].concat();
        select(&rig, configuration, &widened).await?;
        rig.until(configuration, "to be repaired", |it| selects(it, &enforced))
            .await?;
    }

    let old = authority(&rig).await?;
    rotate(&rig).await?;
    tokio::select! {
        rotated = until_rotated(&rig, &old) => drop(rotated?),
        failed = keep_annotating(&rig, &configurations[0]) => failed?,
    }
    for configuration in &configurations {
        let stored = rig.get(configuration).await?;
        assert!(selects(&stored, &enforced), "{stored:#}");
    }
    Ok(())
}
