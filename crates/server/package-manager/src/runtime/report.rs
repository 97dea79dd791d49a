//! The conditions about a runtime.

use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_object::Unstructured;
use crossplane_packages::conditions::health;
use crossplane_packages::runtime::health::{explain, is_available, is_stalled, stalled};
use crossplane_packages::runtime::{activation, claimed_host_ports, port_conflict};
use crossplane_reconcile::{all_to_json, set_condition, set_or_remove_condition};
use crossplane_runtime::{During, Failure, Kind, Next, Subject};
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::prepared::PreparedRuntime;
use super::probe;
use crate::reasons::SYNC;

/// Pods are not watched, and a webhook tells nobody when it begins or stops to answer.
const POLL_WHILE_UNHEALTHY: Duration = Duration::from_secs(10);
const POLL_WHILE_HEALTHY: Duration = Duration::from_mins(2);

const NO_NODES: &str =
    "Its pod cannot run: this control plane has no kubelet, and runs no packages itself";

impl PreparedRuntime<'_> {
    pub(super) async fn report(
        &self,
        subject: &mut Subject,
        deployment: &Value,
        calls_provider: bool,
    ) -> Result<Next, Failure> {
        let mut conflict = None;
        if !claimed_host_ports(deployment).is_empty() {
            conflict = port_conflict(
                deployment,
                &all_to_json(self.ctx.list(&self.shared.caches.deployments).await).during(SYNC)?,
            );
        }
        set_or_remove_condition(subject, types::PORTS_AVAILABLE, conflict);
        let mut stall = None;
        if is_available(deployment) && is_stalled(deployment) {
            stall = Some(stalled(deployment, &self.pods().await));
        }
        set_or_remove_condition(subject, types::ROLLED_OUT, stall);

        let (settings, mut unreachable) = (&self.shared.settings, None);
        let is_awaited = self.runtime.awaits_activation;
        let (problem, next) = if is_awaited {
            (None, Next::OnChange)
        } else if !is_available(deployment) && !settings.cluster_runs_pods {
            (Some(NO_NODES.to_owned()), Next::OnChange)
        } else if !is_available(deployment) {
            (
                Some(explain(deployment, &self.pods().await)),
                Next::After(POLL_WHILE_UNHEALTHY),
            )
        } else if calls_provider && settings.reaches_services {
            let answer = probe::webhook(&self.service, &self.server_secret).await;
            let pause = if answer.is_ok() {
                POLL_WHILE_HEALTHY
            } else {
                POLL_WHILE_UNHEALTHY
            };
            unreachable = answer
                .err()
                .and_then(|why| probe::warning(deployment, &why));
            (None, Next::After(pause))
        } else {
            (None, Next::OnChange)
        };
        set_condition(subject, health(types::RUNTIME_HEALTHY, problem.as_deref()));
        set_condition(subject, activation::condition(is_awaited));
        set_or_remove_condition(subject, types::WEBHOOK_REACHABLE, unreachable);
        Ok(next)
    }

    /// Upstream's chart gives no right to read pods. The Deployment then has to speak for them.
    async fn pods(&self) -> Vec<Value> {
        let kind = Kind::namespaced::<Pod>().within(self.runtime.namespace);
        let selector = [(labels::REVISION, self.runtime.revision.name())];
        self.shared
            .caches
            .core
            .reader()
            .list_labelled(&kind, selector)
            .await
            .unwrap_or_default()
    }
}
