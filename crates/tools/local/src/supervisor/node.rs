//! Does for packages' Deployments what a node would: runs one pod of each, as a process in a sandbox.
//!
//! The package manager needs to know nothing of this. It reads each Deployment's status as in a cluster.

mod host;
mod image;
mod pod;
mod services;
mod template;
mod volumes;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Command;

use crossplane_api::names::labels::REVISION;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use k8s_openapi::api::apps::v1::Deployment;
use kube::{Api, ResourceExt};
use kube_runtime::{WatchStreamExt, reflector, watcher};
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use self::host::Host;
use self::services::Routes;
pub(super) use self::services::prepare_api_server;
use super::fleet::restart_delay;
use super::state_dir::StateDir;
use super::{Context, Error, Packages};
use crate::images::Images;
use crate::process::Group;

pub(super) struct Node {
    host: Host,
    control_plane_dir: PathBuf,
}

impl Node {
    pub(super) fn new(
        packages: &Packages,
        state: &StateDir,
        client: kube::Client,
        context: &Context,
    ) -> Result<Self, Error> {
        let host = Host {
            client,
            namespace: packages.namespace.clone(),
            api_server: crate::ports::loopback(
                context.config.cluster_url.port_u16().unwrap_or_default(),
            ),
            authority: state.control_plane_dir().join("pki/ca.crt"),
            images: Images {
                dir: state.images_dir(),
                registries: packages.registries.clone(),
                default_registry: packages.default_registry.clone(),
            },
            program: packages.program.clone(),
            sandbox: OnceCell::new(),
            pods_dir: state.fresh_pods_dir()?,
            log_dir: state.log_dir(),
            routes: Routes::default(),
        };
        Ok(Self {
            host,
            control_plane_dir: state.control_plane_dir(),
        })
    }

    /// Runs the packages until `stop`, and then stops them in order. Providers get their rights from the RBAC manager.
    pub(super) async fn run(
        &self,
        group: &Group,
        rbac_manager: &impl Fn() -> Command,
        stop: &CancellationToken,
    ) -> Result<(), Error> {
        let Host {
            client,
            routes,
            log_dir,
            ..
        } = &self.host;
        tokio::select! {
            () = self.run_pods(stop) => Ok(()),
            error = services::serve(&self.control_plane_dir, client, routes) => Err(error.into()),
            error = keep_running(group, rbac_manager, log_dir) => Err(error),
        }
    }

    async fn run_pods(&self, stop: &CancellationToken) {
        let deployments =
            Api::<Deployment>::namespaced(self.host.client.clone(), &self.host.namespace);
        let (store, writer) = reflector::store();
        let mut events = pin!(
            watcher(deployments, watcher::Config::default())
                .default_backoff()
                .reflect(writer)
        );
        let mut wanted = HashMap::<_, watch::Sender<_>>::new();
        let mut pods = FuturesUnordered::new();
        loop {
            tokio::select! {
                () = stop.cancelled() => break,
                Some(()) = pods.next() => continue,
                _ = events.next() => {}
            }
            let all = store.state().into_iter().filter(|it| is_of_package(it));
            let all: HashMap<_, _> = all.map(|it| (it.uid(), it)).collect();
            // A pod ends when its sender is dropped.
            wanted.retain(|uid, _| all.contains_key(uid));
            for (uid, deployment) in all {
                let sender = wanted.entry(uid).or_insert_with(|| {
                    let (sender, receiver) = watch::channel(deployment.clone());
                    pods.push(pod::keep(&self.host, receiver));
                    sender
                });
                sender
                    .send_if_modified(|last| std::mem::replace(last, deployment).spec != last.spec);
            }
        }
        drop(wanted);
        pods.collect::<()>().await;
    }
}

fn is_of_package(deployment: &Deployment) -> bool {
    let labels = deployment
        .spec
        .as_ref()
        .and_then(|it| it.template.metadata.as_ref()?.labels.as_ref());
    labels.is_some_and(|it| it.contains_key(REVISION))
        && deployment.metadata.deletion_timestamp.is_none()
}

async fn keep_running(group: &Group, command: &impl Fn() -> Command, log_dir: &Path) -> Error {
    let mut delay = std::time::Duration::ZERO;
    loop {
        let started = Instant::now();
        match group.spawn(command(), &log_dir.join("rbac-manager.log")) {
            Ok(mut process) => drop(process.exited().await),
            Err(error) => return error.into(),
        }
        delay = restart_delay(delay, started.elapsed());
        sleep(delay).await;
    }
}
