//! Queries and dashboards that were written for upstream, over three replicas.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Metrics, Platform, Rig, Role};

use crate::pipelines::config_maps;
use crate::support::READY;

const CALL: &[&str] = &[
    "function_name",
    "function_package",
    "grpc_target",
    "grpc_method",
];
const RESULT: &[&str] = &["function_name", "grpc_code", "result_severity"];
const QUEUE: &[&str] = &["name", "controller"];

/// The series that only work adds to, with the labels that queries group them by.
const OF_THE_LEADER: [(&str, &[&str]); 17] = [
    ("leader_election_master_status", &["name"]),
    ("function_run_function_request_total", CALL),
    ("function_run_function_response_total", RESULT),
    (
        "function_run_function_seconds_bucket",
        &["function_name", "le"],
    ),
    ("engine_controllers_started_total", &["controller"]),
    ("engine_watches_started_total", &["controller", "type"]),
    (
        "controller_runtime_reconcile_total",
        &["controller", "result"],
    ),
    ("controller_runtime_reconcile_errors_total", &["controller"]),
    (
        "controller_runtime_reconcile_time_seconds_bucket",
        &["controller", "le"],
    ),
    ("controller_runtime_active_workers", &["controller"]),
    (
        "controller_runtime_max_concurrent_reconciles",
        &["controller"],
    ),
    ("workqueue_depth", QUEUE),
    ("workqueue_adds_total", QUEUE),
    ("workqueue_retries_total", QUEUE),
    ("workqueue_queue_duration_seconds_bucket", &["name", "le"]),
    ("workqueue_work_duration_seconds_bucket", &["name", "le"]),
    ("workqueue_unfinished_work_seconds", QUEUE),
];

/// Those that each replica has for itself.
const OF_EVERY_REPLICA: [(&str, &[&str]); 3] = [
    ("rest_client_requests_total", &["code", "host", "method"]),
    ("process_cpu_seconds_total", &[]),
    ("process_resident_memory_bytes", &[]),
];

fn ensure_served(metrics: &Metrics, (name, labels): (&str, &[&str])) -> Result<()> {
    let mut lines = metrics.0.lines();
    let series = lines.find(|line| line.split(['{', ' ']).next() == Some(name));
    let series = series.with_context(|| format!("{name} is not served"))?;
    for label in labels {
        let has = |before| series.contains(&format!("{before}{label}=\""));
        ensure!(has('{') || has(','), "{series} lacks {label}");
    }
    Ok(())
}

#[tokio::test]
async fn upstreams_names_and_labels_are_served_and_standbys_add_nothing_to_sums() -> Result<()> {
    let (cluster, platform) = (Rig::start().await?, Platform::new("queried"));
    let [function, _] = Role::flags()?;
    let flags = [&function, "--lease-duration=60s"];
    let leader = cluster.leader(&flags).await?;
    let standbys = [
        cluster.replica(&flags).await?,
        cluster.replica(&flags).await?,
    ];
    platform.install(&cluster).await?;
    let role = Role::new("queried", |request| Ok(config_maps(request, &["settings"])));
    cluster
        .apply(&platform.pipeline("main", [role.step()]))
        .await?;
    let composite = platform.composite("shop", serde_json::json!({"value": "1"}));
    let composite = cluster.apply(&composite).await?;
    cluster.until_condition(&composite, "Ready", READY).await?;

    let metrics = leader.endpoints.metrics().await?;
    for series in OF_THE_LEADER.into_iter().chain(OF_EVERY_REPLICA) {
        ensure_served(&metrics, series)?;
    }
    for standby in &standbys {
        standby.endpoints.until_probe("/readyz", true).await?;
        let metrics = standby.endpoints.metrics().await?;
        for (name, _) in OF_THE_LEADER {
            ensure!(metrics.sum(name, &[]) < 1e-9, "a standby adds to {name}");
        }
    }
    Ok(())
}
