//! Prometheus, with the chart's rules, scraping replicas and their API server.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    NAMESPACE, ObjectExt, Platform, Process, Ref, Rig, Service, http_get, protect,
};
use crossplane_testkit::{Proxy, eventually};
use regex::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::alerts;
use crate::rollouts::rollout;
use crate::support::{compose_config_maps, ready_composite};

struct Prometheus {
    address: SocketAddr,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// Starts it. The `replicas` get the labels that a ServiceMonitor would give them.
    async fn start(rules: &Value, replicas: &[SocketAddr], api_server: &Proxy) -> Result<Self> {
        let pod = |it: &SocketAddr| json!({"targets": [it], "labels": {"namespace": NAMESPACE, "pod": it}});
        let api_server = api_server
            .config()
            .cluster_url
            .authority()
            .context("it has no address")?;
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": ["rules.json"],
            "scrape_configs": [
                {"job_name": "crossplane", "static_configs": replicas.iter().map(pod).collect::<Value>()},
                {"job_name": "apiserver", "scrape_interval": "5s", "static_configs": [{"targets": [api_server.as_str()]}]},
            ],
        });
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("rules.json"), rules.to_string())?;
        fs::write(folder.path().join("config.json"), config.to_string())?;
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).args([
            "--config.file=config.json",
            "--web.listen-address=127.0.0.1:0",
        ]);
        let process = Process::spawn("prometheus", command)?;
        let listening = Regex::new(r#""Listening on".* address=(\S+)\s"#)?;
        let address = eventually("Prometheus to listen", || async {
            let log = process.stderr();
            Ok(listening.captures(&log).context("it does not")?[1].parse()?)
        })
        .await?;
        Ok(Self {
            address,
            _process: process,
            _folder: folder,
        })
    }

    async fn get(&self, path: &str) -> Result<Value> {
        let (status, body) = http_get(self.address, &format!("/api/v1/{path}")).await?;
        ensure!(status == 200, "{status}: {body}");
        Ok(serde_json::from_str::<Value>(&body)?["data"].take())
    }

    /// Succeeds if a query gives a number.
    async fn ensure_found(&self, query: &str) -> Result<()> {
        let encoded: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let answer = self.get(&format!("query?query={encoded}")).await?;
        let mut samples = answer.items("/result").iter();
        ensure!(samples.any(|it| it["value"][1] != "NaN"), "{answer}");
        Ok(())
    }

    async fn until_found(&self, query: &str) -> Result<()> {
        eventually(query, || self.ensure_found(query)).await
    }

    /// Succeeds if every rule has been evaluated, and just these are pending or firing.
    async fn ensure_active(&self, alerts: &[&str]) -> Result<()> {
        let answer = self.get("rules").await?;
        let rules = answer.items("/groups/0/rules");
        ensure!(
            !rules.is_empty() && rules.iter().all(|it| it["health"] == "ok"),
            "{answer}"
        );
        let active = rules.iter().filter(|it| it["state"] != "inactive");
        let active: Vec<_> = active.map(|it| it.text("/name")).collect();
        ensure!(active == alerts, "the active ones are {active:?}");
        Ok(())
    }

    async fn until_active(&self, alerts: &[&str]) -> Result<()> {
        eventually(&format!("the alerts {alerts:?}"), || {
            self.ensure_active(alerts)
        })
        .await
    }
}

/// Creates core's Deployment, which no controller acts on.
async fn deployment(rig: &Rig) -> Result<Ref> {
    let labels = json!({"app": "crossplane"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "core", "image": "localhost/none"}]}});
    rig.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"namespace": NAMESPACE, "name": "crossplane"},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }))
    .await
}

#[tokio::test]
async fn every_panel_has_data_and_real_faults_raise_their_alerts() -> Result<()> {
    let (rig, platform) = (Rig::start().await?, Platform::new("scraped"));
    let service = Service::start(&rig).await?;
    let deployment = deployment(&rig).await?;
    let report_ready =
        |count| rig.patch_status(&deployment, json!({"replicas": 2, "readyReplicas": count}));
    report_ready(2).await?;
    let flags = [
        "--deployment=crossplane",
        "--replicas=2",
        "--deletion-brake-threshold=0",
        "--sync-interval=1s",
    ];
    let replicas = [
        service.backend(&rig, &flags).await?,
        service.backend(&rig, &flags).await?,
    ];
    service.select(&replicas);
    let (rules, dashboard) = alerts::rendered().await?;
    let api_server = Proxy::start(rig.server().config()).await?;
    let targets = replicas.each_ref().map(|it| it.endpoints.metrics);
    let prometheus = Prometheus::start(&rules, &targets, &api_server).await?;

    ready_composite(&rig, &platform, &["app", "db"]).await?;
    let staging = rig.apply(&rollout("scraped-main", &json!({}))).await?;
    prometheus.until_found("sum(up) == 3").await?;
    let protected = protect(&rig, "default", "precious").await?;
    let own_series = Regex::new(r"\w+\{namespace=[^}]*\}")?;
    let panels = dashboard
        .items("/panels")
        .iter()
        .flat_map(|it| it.items("/targets"));
    let queries: Vec<_> = panels.map(|it| it.text("/expr")).collect();
    assert!(queries.len() > 10);
    for query in queries {
        // A rate needs a call after the first scrape that has seen its counter.
        eventually(query, || async {
            rig.is_refused(&protected).await?;
            prometheus.ensure_found(query).await
        })
        .await?;
    }
    for rule in rules.items("/groups/0/rules") {
        for series in own_series.find_iter(rule.text("/expr")) {
            prometheus.until_found(series.as_str()).await?;
        }
    }
    prometheus.until_active(&[]).await?;

    let lost = json!({"compositionRef": {"name": "none"}});
    let lost = rig.apply(&platform.composite("lost", lost)).await?;
    let unready = "crossplane_composite_resource_longest_unready_seconds";
    prometheus.until_found(&format!("{unready} > 0")).await?;
    rig.delete(&lost).await?;
    prometheus.until_found(&format!("{unready} == 0")).await?;

    let composition = compose_config_maps(&rig, &platform, &["app"]).await?;
    prometheus
        .until_active(&["CrossplaneHoldsDeletions"])
        .await?;
    rig.patch(&staging, json!({"spec": {"deadline": "0s"}}))
        .await?;
    report_ready(1).await?;
    prometheus
        .until_active(&[
            "CrossplaneLacksReplicas",
            "CrossplaneHoldsDeletions",
            "CrossplaneRolloutHasStopped",
        ])
        .await?;

    for replica in &replicas {
        replica.process.signal(Signal::KILL)?;
    }
    // Under the chart, edits of Compositions pass while no replica answers.
    let registered = Ref::webhooks("crossplane");
    let mut webhooks = rig.get(&registered).await?["webhooks"].take();
    for webhook in webhooks.as_array_mut().into_iter().flatten() {
        webhook["failurePolicy"] = "Ignore".into();
    }
    rig.patch(&registered, json!({"webhooks": webhooks}))
        .await?;
    // The API server's counters begin at their first failure, so only further ones make a rate.
    let edit = json!({"spec": {"writeConnectionSecretsToNamespace": "default"}});
    eventually("the alerts of an outage", || async {
        rig.dry_run(&composition, edit.clone()).await?;
        ensure!(rig.delete(&protected).await.is_err());
        prometheus
            .ensure_active(&["CrossplaneHasNoLeader", "CrossplaneWebhooksAreFailing"])
            .await
    })
    .await?;
    let api_servers_series = Regex::new(r"apiserver_\w+\{[^}]*\}")?;
    for rule in rules.items("/groups/0/rules") {
        for series in api_servers_series.find_iter(rule.text("/expr")) {
            prometheus.until_found(series.as_str()).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_replica_without_an_election_counts_as_the_leader() -> Result<()> {
    let rig = Rig::start().await?;
    let replica = rig.leader(&["--leader-election=false"]).await?;
    let lease = [("name", &*Ref::lease().name)];
    let metrics = replica.endpoints.metrics().await?;
    assert!(metrics.sum("leader_election_master_status", &lease) > 0.0);
    Ok(())
}
