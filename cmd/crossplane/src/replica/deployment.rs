//! Reports when a replica's Deployment has fewer ready than were asked for. The Deployment
//! is never scaled from here: it belongs to Helm, or to an autoscaler.

use std::num::NonZeroUsize;
use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Api, Client};
use kube_runtime::{WatchStreamExt, watcher};
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tracing::{info, warn};

pub struct Watch {
    wanted: i64,
    ready: Gauge,
}

/// What the watch last showed. Only a change is logged.
#[derive(PartialEq)]
enum Observation {
    Ready(i64),
    Failed(String),
}

impl Watch {
    pub fn new(wanted: NonZeroUsize, registry: &mut Registry) -> Self {
        let (wanted, ready) = (
            wanted.get().try_into().unwrap_or(i64::MAX),
            Gauge::default(),
        );
        registry.register(
            "crossplane_replicas_wanted",
            "The value of --replicas",
            ConstGauge::new(wanted),
        );
        registry.register(
            "crossplane_replicas_ready",
            "Ready replicas in this one's Deployment",
            ready.clone(),
        );
        Self { wanted, ready }
    }

    /// Logs each change. Never returns.
    pub async fn run(self, client: Client, namespace: String, name: String) {
        let Self {
            wanted,
            ready: gauge,
        } = self;
        let deployments = Api::<Deployment>::namespaced(client, &namespace);
        let mut states = pin!(watcher::watch_object(deployments, &name).default_backoff());
        let mut last = None;
        while let Some(state) = states.next().await {
            let observation = match state {
                Ok(found) => Observation::Ready(ready_replicas(found.as_ref())),
                Err(error) => Observation::Failed(error.to_string()),
            };
            if last.as_ref() == Some(&observation) {
                continue;
            }
            match last.insert(observation) {
                Observation::Ready(ready) if *ready < wanted => warn!(
                    deployment = name,
                    ready, wanted, "Too few replicas are ready"
                ),
                Observation::Ready(ready) => info!(
                    deployment = name,
                    ready, wanted, "Enough replicas are ready"
                ),
                Observation::Failed(error) => warn!(
                    deployment = name,
                    error, "Cannot watch this replica's Deployment"
                ),
            }
            if let Some(Observation::Ready(ready)) = last {
                gauge.set(ready);
            }
        }
    }
}

fn ready_replicas(deployment: Option<&Deployment>) -> i64 {
    deployment
        .and_then(|it| it.status.as_ref()?.ready_replicas)
        .unwrap_or(0)
        .into()
}
