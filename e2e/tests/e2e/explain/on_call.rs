//! The questions of whoever is on call, each answered by one command.

use std::process::Stdio;

use anyhow::{Context, Result};
use crossplane_api::protocol::function::{Ready, Severity};
use crossplane_e2e::{Local, ObjectExt, Platform, Role, Scope, merged, shared};
use crossplane_testkit::Registry;
use crossplane_testkit::function::ResponseExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::lifecycle::{stick, unstick};
use super::{command, core, saved, tenant, until_said};
use crate::pipelines::config_maps;
use crate::support::{READY, set_value, widget};

/// `status --all` lists every kind, so another test's broken kind would change its exit code.
#[tokio::test]
async fn what_needs_a_person_is_listed() -> Result<()> {
    let local = Local::start(&[]).await?;
    tokio::try_join!(
        one_stuck_composite(&local),
        a_resource_that_outlasts_its_composite(&local)
    )?;
    Ok(())
}

/// An administrator, a tenant and a watch each find it.
async fn one_stuck_composite(local: &Local) -> Result<()> {
    let (cluster, admin) = (local.cluster().await?, local.kubeconfig());
    let platform = Platform::scoped("on-call-stuck", Scope::Namespaced);
    platform.install(&cluster).await?;
    let mut template = platform.config_map("settings");
    template["patches"][0]["policy"] = json!({"fromFieldPath": "Required"});
    cluster
        .apply(&platform.composition("main", [template]))
        .await?;
    for name in ["a", "b", "c"] {
        let xr = cluster
            .apply(&platform.composite(name, json!({"value": "set"})))
            .await?;
        cluster.until_condition(&xr, "Ready", READY).await?;
    }
    let labels = json!({"metadata": {"labels": {"on-call": "stuck"}}});
    let stuck = merged(platform.composite("stuck", json!({})), &labels);
    let stuck = cluster.apply(&stuck).await?;

    let all = "status --all -n on-call-stuck";
    let found = [
        "1 object needs a person",
        "XApp on-call-stuck/stuck: a required patch of settings",
        "spec.value",
        "explain xapps.on-call-stuck.example.org/stuck -n on-call-stuck",
    ];
    until_said(&admin, all, 1, &found).await?;
    until_said(&admin, "status --all -l on-call=stuck", 1, &found).await?;
    until_said(
        &admin,
        &format!("{all} -l on-call!=stuck"),
        0,
        &["Nothing needs a person", "3 checked"],
    )
    .await?;
    until_said(&admin, &format!("{all} -l ==="), 2, &["Not seen"]).await?;
    let (_, printed) = core(&admin, &format!("{all} -o json")).await?;
    let overview: Value = serde_json::from_str(&printed)?;
    assert_eq!(overview.text("/problems/0/objects/0/name"), "stuck");

    let tenant = saved(&tenant(&cluster, &admin, platform.namespace()).await?)?;
    until_said(tenant.path(), "status --all", 1, &[found[1], "Not seen"]).await?;
    let blind = "No claim or composite resource could be listed";
    until_said(tenant.path(), "status --all -n default", 2, &[blind]).await?;

    let mut watch = command(&admin, &format!("{all} --watch"))?
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(watch.stdout.take().context("no output")?).lines();
    let first = lines.next_line().await?.context("the watch has ended")?;
    assert!(first.starts_with(found[0]), "{first}");
    set_value(&cluster, &stuck, "set").await?;
    let mended = async {
        while lines.next_line().await?.context("the watch has ended")? != "Nothing needs a person."
        {
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(std::time::Duration::from_mins(2), mended).await?
}

async fn a_resource_that_outlasts_its_composite(local: &Local) -> Result<()> {
    let (cluster, admin) = (local.cluster().await?, local.kubeconfig());
    let platform = Platform::new("on-call-left");
    platform.install(&cluster).await?;
    let template = widget(&cluster, "instance").await?;
    cluster
        .apply(&platform.composition("main", [template]))
        .await?;
    let claim = cluster.apply(&platform.claim("shop", json!({}))).await?;
    let xr = cluster.composite_of(&claim).await?;
    let instance = cluster.composed(&xr, "instance").await?;
    stick(&cluster, &instance).await?;
    let all = "status --all -n on-call-left";
    until_said(
        &admin,
        all,
        1,
        &["Error: 1 App, 1 XApp", "deletion protection is on"],
    )
    .await?;

    cluster.delete(&claim).await?;
    let left = format!(
        "Widget {}: its composite resource has gone, and its deletion fails: deletion protection is on",
        instance.name
    );
    until_said(&admin, all, 1, &[&left]).await?;
    unstick(&cluster, &instance).await
}

#[tokio::test]
async fn a_deletion_is_explained_once_its_event_has_gone() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let platform = Platform::scoped("on-call-history", Scope::Namespaced);
    platform.install(&cluster).await?;
    let composition = |names: &[&str]| {
        platform.composition("main", names.iter().map(|it| platform.config_map(it)))
    };
    cluster.apply(&composition(&["kept", "cache"])).await?;
    let manual = json!({"crossplane": {"compositionUpdatePolicy": "Manual"}});
    let pinned = cluster.apply(&platform.composite("pinned", manual)).await?;
    let xr = cluster
        .apply(&platform.composite("shop", json!({})))
        .await?;
    cluster.until_condition(&pinned, "Ready", READY).await?;
    cluster.until_condition(&xr, "Ready", READY).await?;
    let cache = cluster.composed(&xr, "cache").await?;

    let history = "history xapp.on-call-history/shop -n on-call-history";
    set_value(&cluster, &xr, "hunter2").await?;
    until_said(
        &admin,
        history,
        0,
        &["Edited XApp on-call-history/shop the spec changed"],
    )
    .await?;
    let consent = json!({"metadata": {"annotations": {"crossplane.io/allow-removal": "cache"}}});
    cluster
        .apply(&merged(composition(&["kept"]), &consent))
        .await?;
    cluster.until_gone(&cache).await?;
    let path = "/api/v1/namespaces/on-call-history/events";
    let expiry = http::Request::delete(path).body(Vec::new())?;
    cluster.client().request::<Value>(expiry).await?;

    let deleted = format!(
        "Deleted ConfigMap on-call-history/{} cache of XApp",
        cache.name
    );
    let why = [&*deleted, "has no template for it", "How far back"];
    until_said(&admin, history, 0, &why).await?;
    let text = until_said(&admin, history, 0, &["Revised", "Moved XApp"]).await?;
    assert!(!text.contains("hunter2"), "{text}");
    let gone = format!("history cm/{} -n on-call-history", cache.name);
    until_said(&admin, &gone, 0, &why).await?;
    until_said(
        &admin,
        "history cm/never -n on-call-history",
        1,
        &["there is no ConfigMap"],
    )
    .await?;

    let revisions = [
        "Z 1 on-call-history/pinned",
        "latest 1 on-call-history/shop",
    ];
    until_said(
        &admin,
        "rollout history on-call-history-main",
        0,
        &revisions,
    )
    .await?;
    Ok(())
}

#[tokio::test]
async fn a_pipeline_that_waits_or_cannot_run_has_its_function_as_the_cause() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let admin = cluster.local().kubeconfig();
    let platform = Platform::scoped("on-call-steps", Scope::Namespaced);
    platform.install(&cluster).await?;
    let function = Role::new("on-call-steps", |request| {
        let mut response =
            config_maps(request, &[]).saying(Severity::Warning, "spec.value is not set");
        response.composite().set_ready(Ready::False);
        Ok(response)
    });
    let waiting = merged(function.step(), &json!({"step": "only"}));
    let image = format!(
        "{}/on-call/absent@sha256:{}",
        registry.address(),
        "a".repeat(64)
    );
    for (step, words) in [
        (waiting, ["pipeline step \"only\" says:", "spec.value"]),
        (
            json!({"step": "only", "function": image}),
            [
                "pipeline step \"only\" cannot run, since FunctionRevision",
                "on-call/absent",
            ],
        ),
    ] {
        cluster.apply(&platform.pipeline("main", [step])).await?;
        cluster
            .apply(&platform.composite("shop", json!({})))
            .await?;
        let cause = format!("Root cause: XApp on-call-steps/shop {}", words[0]);
        let explain = "explain xapp.on-call-steps/shop -n on-call-steps";
        until_said(&admin, explain, 0, &[&cause, words[1]]).await?;
    }
    Ok(())
}
