//! Creations that wait, deletions that are held, and teardowns that are stuck.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Role, Scope, merged, shared};
use serde_json::{Value, json};

use super::{core, until_said};
use crate::pipelines::{compose, config_maps};
use crate::preflight::report;
use crate::support::{READY, report_ready, widget};

const FINALIZER: &str = "finalizer.managedresource.crossplane.io";
const STUCK: &str = "the finalizer finalizer.managedresource.crossplane.io stays until its provider has deleted the external resource, which fails: deletion protection is on";

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {format!("crossplane.io/{key}"): value}}})
}

/// Makes a resource ready, with a provider that will fail to delete it.
pub(super) async fn stick(cluster: &Cluster, resource: &Ref) -> Result<Value> {
    let finalizers = json!({"metadata": {"finalizers": [FINALIZER]}});
    cluster.patch(resource, finalizers).await?;
    let ready = json!({"type": "Ready", "status": "True", "reason": "Available"});
    let error = json!({"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "deletion protection is on"});
    let status = json!({"conditions": [ready, error]});
    cluster.patch_status(resource, status).await
}

pub(super) async fn unstick(cluster: &Cluster, resource: &Ref) -> Result<()> {
    let finalizers = json!({"metadata": {"finalizers": null}});
    cluster.patch(resource, finalizers).await?;
    cluster.until_gone(resource).await
}

#[tokio::test]
async fn an_order_is_followed_up_and_down_to_the_resource_that_holds_it() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let platform = Platform::scoped("explain-order", Scope::Cluster);
    platform.install(&cluster).await?;
    let order = json!({"base": annotated("depends-on", "network")});
    let templates = [
        widget(&cluster, "network").await?,
        merged(widget(&cluster, "instance").await?, &order),
    ];
    let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates});
    let step = json!({"step": "only", "functionRef": {"name": "function-patch-and-transform"}, "input": input});

    for (composition, policy) in [
        (platform.composition("templates", templates), "Foreground"),
        (platform.pipeline("functions", [step]), "Background"),
    ] {
        let name = cluster.apply(&composition).await?.name;
        let spec = json!({"crossplane": {"compositionRef": {"name": name}}});
        let xr = cluster.apply(&platform.composite(&name, spec)).await?;
        let explain = format!("explain xapp.explain-order/{name}");
        let network = cluster.composed(&xr, "network").await?;
        let unborn = "instance: Widget Waiting ! it is not created until network is ready";
        until_said(&admin, &explain, 0, &["Root cause: network (", unborn]).await?;

        report_ready(&cluster, &network, true).await?;
        let instance = cluster.composed(&xr, "instance").await?;
        stick(&cluster, &instance).await?;
        cluster.until_condition(&xr, "Ready", READY).await?;
        let options = json!({"propagationPolicy": policy});
        cluster.delete_with(&xr, &options).await?;
        let cause = format!("Root cause: instance (Widget {}) {STUCK}", instance.name);
        let waiting = format!("{} Waiting", network.name);
        until_said(
            &admin,
            &explain,
            0,
            &[&cause, &waiting, "it waits for instance to go"],
        )
        .await?;
        unstick(&cluster, &instance).await?;
        cluster.until_gone(&xr).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_usage_that_only_orders_is_not_blamed_for_its_stuck_user() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let platform = Platform::new("explain-usage");
    platform.install(&cluster).await?;
    let mut templates = Vec::new();
    for name in ["network", "instance"] {
        let labels = json!({"base": {"metadata": {"labels": {"role": name}}}});
        templates.push(merged(widget(&cluster, name).await?, &labels));
    }
    let side = |role| json!({"apiVersion": "provider.example.org/v1", "kind": "Widget", "resourceSelector": {"matchControllerRef": true, "matchLabels": {"role": role}}});
    let spec = json!({"of": side("network"), "by": side("instance"), "replayDeletion": true});
    templates.push(json!({"name": "usage", "base": {"apiVersion": "protection.crossplane.io/v1beta1", "kind": "ClusterUsage", "spec": spec}}));
    cluster
        .apply(&platform.composition("main", templates))
        .await?;

    for policy in ["Foreground", "Background"] {
        let (name, spec) = (
            policy.to_lowercase(),
            json!({"compositeDeletePolicy": policy}),
        );
        let claim = cluster.apply(&platform.claim(&name, spec)).await?;
        let xr = cluster.composite_of(&claim).await?;
        let network = cluster.composed(&xr, "network").await?;
        let instance = cluster.composed(&xr, "instance").await?;
        let usage = cluster.composed(&xr, "usage").await?;
        cluster.until_condition(&usage, "Ready", READY).await?;
        stick(&cluster, &instance).await?;
        cluster.delete(&claim).await?;

        // In the background the claim and the XR go at once.
        let explain = match policy {
            "Foreground" => format!("explain app.explain-usage/{name} -n explain-usage"),
            _ => format!("explain widgets.provider.example.org/{}", network.name),
        };
        let waiting = format!(
            "it waits for Widget {}, which uses it, to go",
            instance.name
        );
        until_said(&admin, &explain, 0, &[STUCK, &waiting]).await?;
        let (_, printed) = core(&admin, &format!("{explain} -o json")).await?;
        let explanation: Value = serde_json::from_str(&printed)?;
        assert_eq!(explanation.text("/rootCause/object/name"), instance.name);
        ensure!(!printed.contains("InUse"), printed);
        unstick(&cluster, &instance).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_hold_shows_in_every_command_until_the_printed_consent_is_given() -> Result<()> {
    let rig = Rig::start().await?;
    let [roles, _] = Role::flags()?;
    let flags = [
        &roles,
        "--deletion-brake-threshold=0",
        "--enable-function-controlled-deletion",
    ];
    let _leader = rig.leader(&flags).await?;
    let admin = rig.server().kubeconfig();
    let function = Role::new("explain-held", |it| {
        Ok(config_maps(it, &["db", "settings"]))
    });
    let platform = Platform::scoped("explain-held", Scope::Cluster);
    let xr = compose(&rig, &platform, [function.step()]).await?;
    rig.until_condition(&xr, "Ready", READY).await?;
    let (db, settings) = (
        rig.composed(&xr, "db").await?,
        rig.composed(&xr, "settings").await?,
    );
    report(admin, "v2.3", &[]).await?;

    // No generation moves when a function answers differently.
    function.change(|it| Ok(config_maps(it, &["settings"])));
    rig.patch(&settings, annotated("on-removal", "Keep"))
        .await?;
    let wait = "wait xapp/shop --timeout 0";
    let line = "crossplane.io/allow-removal=db";
    let held = [
        "is ready, but a deletion is held",
        "Root cause: db (",
        line,
        "Held",
        "(kept)",
    ];
    until_said(admin, wait, 1, &held).await?;
    until_said(
        admin,
        "status",
        0,
        &["explain-held-main Brake 1 db shop", line],
    )
    .await?;
    report(admin, "v2.3", &["held-deletions", "kept-resources"]).await?;

    let (_, printed) = core(admin, "status -o json").await?;
    let status: Value = serde_json::from_str(&printed)?;
    let (key, value) =
        (status.text("/heldDeletions/0/consent").split_once('=')).context(printed)?;
    let fields =
        json!({"metadata": {"annotations": {key: value}}, "spec": {"deletionPolicy": "Pipeline"}});
    let composition = Ref::of(&platform.pipeline("main", []))?;
    rig.patch(&composition, fields).await?;
    until_said(admin, wait, 0, &["is ready."]).await?;
    assert!(rig.get(&db).await?.is_deleting());
    // This API server has no garbage collector.
    unstick(&rig, &db).await?;
    rig.until_field(&xr, "/status/crossplane/deletionPolicy", "Pipeline")
        .await?;
    let is_armed = |it: &Value| it.to_string().contains("spec.deletionPolicy");
    rig.until(
        &Ref::webhooks("crossplane-rollback-guard"),
        "to be armed",
        is_armed,
    )
    .await?;
    report(
        admin,
        "v2.3",
        &["kept-resources", "deletion-policy", "rollback-guard"],
    )
    .await?;

    rig.delete(&xr).await?;
    let wanted = "Root cause: XApp shop its deletionPolicy is Pipeline, and its functions have yet to let go of settings";
    until_said(admin, &format!("{wait} --for gone"), 1, &[wanted])
        .await
        .map(drop)
}
