//! CronOperations and WatchOperations.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Ref, Rig, Role, merged, shared};
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use crossplane_testkit::{Fault, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{API, SUCCEEDED, config_map, until_calls};
use crate::pipelines::calling;
use crate::support::set_paused;

const WATCHED: &str = "ops.crossplane.io/watched-resource";

fn parent(kind: &str, name: &str, step: &Value, spec: &Value) -> Value {
    let template = json!({"operationTemplate": {"spec": {"pipeline": [step]}}});
    json!({"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": merged(template, spec)})
}

fn watching(name: &str, step: &Value, spec: &Value) -> Value {
    let watch = json!({"watch": {"apiVersion": "v1", "kind": "ConfigMap", "matchLabels": {"watched": name}}});
    parent("WatchOperation", name, step, &merged(watch, spec))
}

/// Creates or edits the ConfigMap `name`, which the WatchOperation `by` watches.
async fn touch(cluster: &Cluster, by: &str, name: &str, value: &str) -> Result<Ref> {
    let labels = json!({"metadata": {"labels": {"watched": by}}});
    cluster
        .apply(&merged(config_map(name, &json!({"value": value})), &labels))
        .await
}

/// Waits until a parent's Operations, in the order of their names, are as `holds` wants them.
async fn until_children(
    cluster: &Cluster,
    parent: &Ref,
    holds: impl Fn(&[Value]) -> bool,
) -> Result<Vec<Value>> {
    eventually(&format!("the Operations of {parent}"), || async {
        let mut all = cluster.list(API, "Operation").await?;
        all.retain(|it| it.text("/metadata/ownerReferences/0/name") == parent.name);
        ensure!(holds(&all), "they are {all:#?}");
        Ok(all)
    })
    .await
}

fn has_succeeded(operation: &Value) -> bool {
    operation.state("Succeeded") == SUCCEEDED
}

#[tokio::test]
async fn a_schedule_keeps_its_history_short_and_says_when_it_is_wrong_or_paused() -> Result<()> {
    let cluster = shared().await?;
    let role = Role::new("ticking", |request| Ok(request.reply()));
    let spec = json!({"schedule": "61 * * * *", "successfulHistoryLimit": 1});
    let cron = cluster
        .apply(&parent("CronOperation", "ticking", &role.step(), &spec))
        .await?;
    let invalid = cluster
        .until_condition(&cron, "Scheduling", "False/ScheduleInvalid")
        .await?;
    assert!(invalid.message("Scheduling").contains("61"), "{invalid:#}");

    cluster
        .patch(&cron, json!({"spec": {"schedule": "@every 1s"}}))
        .await?;
    eventually("three runs", || async {
        ensure!(role.requests().len() >= 3);
        Ok(())
    })
    .await?;
    let far = cluster
        .patch(&cron, json!({"spec": {"schedule": "@every 1000h"}}))
        .await?;
    assert_eq!(far.state("Scheduling"), "True/ScheduleActive");
    assert!(far["status"]["lastScheduleTime"].is_string());
    until_children(
        &cluster,
        &cron,
        |all| matches!(all, [last] if has_succeeded(last)),
    )
    .await?;
    cluster
        .until(&cron, "to record a success", |it| {
            it["status"]["lastSuccessfulTime"].is_string()
        })
        .await?;

    set_paused(&cluster, &cron, true).await?;
    cluster
        .until_condition(&cron, "Scheduling", "False/SchedulePaused")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_schedule_survives_its_leader_with_the_run_that_fell_into_the_gap() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let flags = [&function.flag("f"), "--enable-operations"];
    let leader = rig.leader(&flags).await?;
    function.answer_later(|_| std::future::pending());
    let spec = json!({"schedule": "@every 2s", "concurrencyPolicy": "Forbid", "successfulHistoryLimit": 100});
    let cron = rig
        .apply(&parent("CronOperation", "nightly", &calling("f"), &spec))
        .await?;
    until_calls(&function, 1).await?;
    let running = rig
        .until(&cron, "to list its run", |it| {
            it.items("/status/runningOperationRefs").len() == 1
        })
        .await?;
    let last: jiff::Timestamp = running.text("/status/lastScheduleTime").parse()?;

    // The Lease is waited out, which takes longer than the schedule's interval.
    leader.process.signal(Signal::KILL)?;
    function.answer(|request| Ok(request.reply()));
    let _successor = rig.leader(&flags).await?;
    until_children(&rig, &cron, |all| all.len() >= 2).await?;
    rig.patch(&cron, json!({"spec": {"schedule": "@every 1000h"}}))
        .await?;
    rig.until(&cron, "to see the edit", |it| {
        it.condition("Synced")["observedGeneration"] == 2
    })
    .await?;
    let all = until_children(&rig, &cron, |all| all.iter().all(has_succeeded)).await?;
    assert_eq!(
        all[1].text("/metadata/name"),
        format!("nightly-{}", last.as_second() + 2)
    );
    assert_eq!(function.requests().len(), all.len() + 1);
    Ok(())
}

#[tokio::test]
async fn history_is_not_pruned_by_a_limit_that_has_since_been_raised() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let flags = [&function.flag("f"), "--enable-operations"];
    let leader = rig.leader(&flags).await?;
    function.answer(|request| Ok(request.reply()));
    // The refusal keeps the leader trying to prune.
    let refusal = (leader.proxy).inject(Fault::Refuse(500), |it| it.method == "DELETE");
    touch(&rig, "raised", "watched", "1").await?;
    let no_history = json!({"successfulHistoryLimit": 0});
    let watch = rig
        .apply(&watching("raised", &calling("f"), &no_history))
        .await?;
    refusal.struck().await?;

    let deaf = (leader.proxy).inject(Fault::HoldAnswer, |it| {
        it.is_watch() && it.resource() == "watchoperations"
    });
    rig.patch(&watch, json!({"spec": {"successfulHistoryLimit": 1}}))
        .await?;
    leader.proxy.clear();
    eventually("a live read of the WatchOperation", || async {
        let requests = leader.proxy.requests();
        ensure!(
            requests
                .iter()
                .any(|it| { it.method == "GET" && it.path().ends_with("/watchoperations/raised") })
        );
        Ok(())
    })
    .await?;
    refusal.lift();
    deaf.lift();
    rig.until_condition(&watch, "Synced", "True/ReconcileSuccess")
        .await?;
    assert_eq!(rig.list(API, "Operation").await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_watch_survives_its_leader_and_runs_once_for_each_change() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let flags = [&function.flag("f"), "--enable-operations"];
    let leader = rig.leader(&flags).await?;
    for name in ["calm", "edited", "deleted", "unlabelled"] {
        touch(&rig, "keeper", name, "1").await?;
    }
    // With no history, no Operation is left to show what has been run.
    let watch = rig
        .apply(&watching(
            "keeper",
            &calling("f"),
            &json!({"successfulHistoryLimit": 0}),
        ))
        .await?;
    until_calls(&function, 4).await?;
    until_children(&rig, &watch, <[_]>::is_empty).await?;
    rig.until_field(&watch, "/status/watchingResources", 4)
        .await?;
    function.answer_later(|_| std::future::pending());
    touch(&rig, "keeper", "interrupted", "1").await?;
    until_calls(&function, 5).await?;

    leader.process.signal(Signal::KILL)?;
    function.answer(|request| Ok(request.reply()));
    rig.patch(&watch, json!({"spec": {"successfulHistoryLimit": 100}}))
        .await?;
    touch(&rig, "keeper", "edited", "2").await?;
    touch(&rig, "nobody", "unlabelled", "1").await?;
    rig.delete(&Ref::new("v1", "ConfigMap", "deleted").within("default"))
        .await?;
    let _successor = rig.leader(&flags).await?;
    rig.until_field(&watch, "/status/watchingResources", 3)
        .await?;
    touch(&rig, "keeper", "last", "1").await?;

    let fact = |it: &Value, fact| {
        it["metadata"]["annotations"][format!("{WATCHED}-{fact}")]
            .text("")
            .to_owned()
    };
    let is_over = |all: &[Value]| {
        all.iter().all(has_succeeded) && all.iter().any(|it| fact(it, "name") == "last")
    };
    let all = until_children(&rig, &watch, is_over).await?;
    let runs: BTreeSet<_> = all
        .iter()
        .map(|it| {
            (
                fact(it, "name"),
                fact(it, "resourceversion").ends_with("deleted"),
            )
        })
        .collect();
    let expected = [
        ("deleted", true),
        ("edited", false),
        ("interrupted", false),
        ("last", false),
        ("unlabelled", false),
    ];
    assert_eq!(
        runs,
        expected
            .map(|(name, is_gone)| (name.to_owned(), is_gone))
            .into()
    );
    let requests = function.requests();
    assert_eq!(requests.len(), 10);
    assert!(
        requests
            .iter()
            .flat_map(|it| it.required(WATCHED))
            .any(|it| it["data"]["value"] == "2")
    );
    Ok(())
}

#[tokio::test]
async fn forbid_defers_a_change_and_replace_ends_the_run_before_it() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let _leader = rig
        .leader(&[&function.flag("f"), "--enable-operations"])
        .await?;
    function.freeze(true);
    let mut parents = Vec::new();
    for (name, policy) in [("forbid", "Forbid"), ("replace", "Replace")] {
        let watch = rig
            .apply(&watching(
                name,
                &calling("f"),
                &json!({"concurrencyPolicy": policy}),
            ))
            .await?;
        touch(&rig, name, &format!("{name}-1"), "1").await?;
        let first = until_children(&rig, &watch, |all| all.len() == 1).await?;
        touch(&rig, name, &format!("{name}-2"), "1").await?;
        rig.until_field(&watch, "/status/watchingResources", 2)
            .await?;
        let stays = policy == "Forbid";
        until_children(
            &rig,
            &watch,
            |all| matches!(all, [only] if (only.uid() == first[0].uid()) == stays),
        )
        .await?;
        parents.push((watch, if stays { 2 } else { 1 }));
    }
    function.freeze(false);
    for (watch, count) in parents {
        until_children(&rig, &watch, |all| {
            all.len() == count && all.iter().all(has_succeeded)
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_watch_says_when_its_kind_is_not_served_and_ignores_its_own_ledger() -> Result<()> {
    let cluster = shared().await?;
    let role = Role::new("watchful", |request| Ok(request.reply()));
    let blind = cluster
        .apply(&watching(
            "blind",
            &role.step(),
            &json!({"watch": {"kind": "Unheard"}}),
        ))
        .await?;
    let failed = cluster
        .until_condition(&blind, "Watching", "False/WatchFailed")
        .await?;
    assert!(failed.message("Watching").contains("Unheard"));
    set_paused(&cluster, &blind, true).await?;
    cluster
        .until_condition(&blind, "Watching", "False/WatchPaused")
        .await?;
    cluster.delete(&blind).await?;
    cluster.until_gone(&blind).await?;

    // These are the labels of its ledger.
    let labels = json!({"watched": null, "ops.crossplane.io/watchoperation": "vain"});
    let vain = cluster
        .apply(&watching(
            "vain",
            &role.step(),
            &json!({"watch": {"matchLabels": labels}}),
        ))
        .await?;
    for (count, name) in [(1, "vain-1"), (2, "vain-2")] {
        cluster
            .apply(&merged(
                config_map(name, &json!({})),
                &json!({"metadata": {"labels": labels}}),
            ))
            .await?;
        until_children(&cluster, &vain, |all| {
            all.len() == count && all.iter().all(has_succeeded)
        })
        .await?;
    }
    cluster
        .until_field(&vain, "/status/watchingResources", 2)
        .await?;
    assert_eq!(role.requests().len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_long_queue_is_not_slowed_and_misses_no_object_that_came_and_went() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let flags = [
        &function.flag("f"),
        "--enable-operations",
        "--circuit-breaker-burst=1",
        "--circuit-breaker-refill-rate=0.001",
    ];
    let _leader = rig.leader(&flags).await?;
    function.freeze(true);
    let spec = json!({"concurrencyPolicy": "Forbid", "successfulHistoryLimit": 100});
    let watch = rig.apply(&watching("queue", &calling("f"), &spec)).await?;
    touch(&rig, "queue", "first", "1").await?;
    until_children(&rig, &watch, |all| all.len() == 1).await?;
    for number in 0..15 {
        rig.delete(&touch(&rig, "queue", &format!("brief-{number}"), "1").await?)
            .await?;
    }
    function.freeze(false);
    until_children(&rig, &watch, |all| {
        all.len() == 16 && all.iter().all(has_succeeded)
    })
    .await
    .map(drop)
}

#[tokio::test]
async fn an_operation_that_always_writes_the_same_to_its_object_comes_to_rest() -> Result<()> {
    let cluster = shared().await?;
    let role = Role::new("marking", |request| {
        Ok(request
            .reply()
            .wanting("mark", &config_map("marked", &json!({"seen": "yes"}))))
    });
    let watch = cluster
        .apply(&watching(
            "marking",
            &role.step(),
            &json!({"concurrencyPolicy": "Forbid"}),
        ))
        .await?;
    let marked = touch(&cluster, "marking", "marked", "1").await?;
    until_children(&cluster, &watch, |all| {
        all.len() == 2 && all.iter().all(has_succeeded)
    })
    .await?;
    // The test's own manager, and the first Operation's.
    assert_eq!(
        cluster
            .get(&marked)
            .await?
            .items("/metadata/managedFields")
            .len(),
        2
    );
    Ok(())
}
