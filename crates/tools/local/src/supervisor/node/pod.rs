//! Keeps one Deployment's pod running, and tells of it in the Deployment's status.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::names::annotations::LOCAL_ADDRESS;
use crossplane_api::names::labels::REVISION;
use crossplane_api::pkg::revision::FunctionRevision;
use crossplane_object::{Unstructured, describe};
use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::host::{Error, Host};
use super::template::Template;
use super::{image, volumes};
use crate::sandbox::{Container, Running, Sandbox};
use crate::supervisor::fleet::restart_delay;

/// How often the token and the volumes' files are written again. The token lasts an hour.
const REFRESH: Duration = Duration::from_secs(30);
/// A provider is available once it listens for webhooks or, as it may have none, has run for this long.
const PROVIDER_STARTUP: Duration = Duration::from_secs(2);
/// A function that does not listen by then has failed.
const FUNCTION_STARTUP: Duration = Duration::from_mins(1);
const GRACE: Duration = Duration::from_secs(30);

enum State<'a> {
    Absent,
    Available,
    Failed(&'a Error),
}

/// Runs the pod of each version of a Deployment in turn, until the sender has gone.
pub async fn keep(host: &Host, mut wanted: watch::Receiver<Arc<Deployment>>) {
    loop {
        let mut pod = Pod::new(host, Arc::clone(&wanted.borrow_and_update()));
        pod.report(State::Absent).await;
        let changed = tokio::select! {
            changed = wanted.changed() => changed,
            never = pod.restart_for_ever() => match never {},
        };
        pod.stop().await;
        // The next version must find neither this one's Secrets nor what it left in an `emptyDir`.
        let _ = std::fs::remove_dir_all(&pod.dir);
        if changed.is_err() {
            return;
        }
    }
}

struct Pod<'a> {
    host: &'a Host,
    deployment: Arc<Deployment>,
    template: Template,
    dir: PathBuf,
    /// Kept here, so that cancelling [`Self::run`] does not kill the process.
    running: Option<Running>,
}

impl<'a> Pod<'a> {
    fn new(host: &'a Host, deployment: Arc<Deployment>) -> Self {
        let mut template = json!(deployment.spec.as_ref().map(|it| &it.template));
        template.overlay(
            &["metadata"],
            &json!({"name": deployment.name_any(), "namespace": host.namespace}),
        );
        Self {
            host,
            dir: host.pods_dir.join(deployment.uid().unwrap_or_default()),
            deployment,
            template: Template(template),
            running: None,
        }
    }

    fn is_function(&self) -> bool {
        self.template.port("grpc").is_some()
    }

    /// The port at which the package is called.
    fn port(&self) -> Option<u16> {
        self.template.port("grpc").or(self.template.port("webhook"))
    }

    async fn restart_for_ever(&mut self) -> std::convert::Infallible {
        if self.deployment.spec.as_ref().and_then(|it| it.replicas) == Some(0) {
            return std::future::pending().await;
        }
        let mut delay = Duration::ZERO;
        loop {
            let started = Instant::now();
            let Err(error) = Box::pin(self.run()).await;
            self.stop().await;
            self.report(State::Failed(&error)).await;
            delay = restart_delay(delay, started.elapsed());
            sleep(delay).await;
        }
    }

    async fn run(&mut self) -> Result<std::convert::Infallible, Error> {
        let host = self.host;
        let sandbox = host
            .sandbox
            .get_or_try_init(|| Sandbox::new(&host.program))
            .await?;
        let container = self.container().await?;
        let log = host
            .log_dir
            .join(format!("package-{:.200}.log", self.deployment.name_any()));
        self.running = Some(sandbox.start(&container, &self.dir, &log).await?);
        self.until_started().await?;
        loop {
            // What fails now is tried again, and is no reason to end a package that works.
            if self.announce().await.is_ok() {
                self.report(State::Available).await;
            }
            if let Some(running) = &mut self.running
                && let Ok(exit) = timeout(REFRESH, running.exited()).await
            {
                return Err(Error::Ended(exit));
            }
            let _ = volumes::write(host, &self.template, &self.dir).await;
        }
    }

    async fn until_started(&mut self) -> Result<(), Error> {
        let is_function = self.is_function();
        let Some((port, running)) = self.port().zip(self.running.as_mut()) else {
            return Ok(());
        };
        let limit = if is_function {
            FUNCTION_STARTUP
        } else {
            PROVIDER_STARTUP
        };
        match timeout(limit, running.until_listening(port)).await {
            Ok(listening) => listening.map_err(Error::Ended),
            Err(_) if is_function => Err(Error::NotListening(port, limit)),
            Err(_) => Ok(()),
        }
    }

    async fn stop(&mut self) {
        if let Some(address) = self.address() {
            self.host.routes.borrow_mut().remove(&address);
        }
        if let Some(running) = self.running.take() {
            running.stop(GRACE).await;
        }
    }

    fn address(&self) -> Option<SocketAddr> {
        self.running.as_ref()?.address(self.port()?)
    }

    async fn container(&self) -> Result<Container, Error> {
        let image = image::pull(self.host, &self.deployment, &self.template).await?;
        let (plan, mounts) = volumes::write(self.host, &self.template, &self.dir).await?;
        let mut container = Container {
            mounts,
            ports: Vec::from_iter(self.port()),
            api_server: Some(self.host.api_server),
            has_internet: true,
            ..Container::of(&image, &plan.command, &plan.args)
        };
        container.variables.extend(plan.variables);
        Ok(container)
    }

    /// Tells the API server's tunnel where the pod is, and core too if it is a function.
    async fn announce(&self) -> kube::Result<()> {
        let Some(address) = self.address() else {
            return Ok(());
        };
        let labels = serde_json::from_value(self.template.0["metadata"]["labels"].clone());
        self.host
            .routes
            .borrow_mut()
            .insert(address, labels.unwrap_or_default());
        if let Some(revision) = self
            .template
            .0
            .label(REVISION)
            .filter(|_| self.is_function())
        {
            let patch =
                Patch::Merge(json!({"metadata": {"annotations": {LOCAL_ADDRESS: address}}}));
            Api::<FunctionRevision>::all(self.host.client.clone())
                .patch(revision, &PatchParams::default(), &patch)
                .await?;
        }
        Ok(())
    }

    /// A report that fails is made again with the next state, or at the next refresh.
    async fn report(&self, state: State<'_>) {
        let count = u8::from(matches!(state, State::Available));
        let mut conditions =
            vec![json!({"type": "Available", "status": if count > 0 { "True" } else { "False" }})];
        if let State::Failed(error) = state {
            conditions.push(json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": describe(error)}));
        }
        let status = json!({
            "observedGeneration": self.deployment.metadata.generation, "conditions": conditions,
            "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        });
        let deployments =
            Api::<Deployment>::namespaced(self.host.client.clone(), &self.host.namespace);
        let patch = Patch::Merge(json!({"status": status}));
        let _ = deployments
            .patch_status(&self.deployment.name_any(), &PatchParams::default(), &patch)
            .await;
    }
}
