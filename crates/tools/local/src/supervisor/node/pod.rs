//! Keeps one Deployment's pod running, and tells of it in the Deployment's status.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::names::annotations::LOCAL_ADDRESS;
use crossplane_api::names::labels::REVISION;
use crossplane_api::pkg::revision::FunctionRevision;
use crossplane_object::{Unstructured, describe};
use crossplane_oci::registry::Logins;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::ResourceExt;
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::sync::{OnceCell, watch};
use tokio::time::{Instant, sleep, timeout};

use super::services::Routes;
use super::template::{self, Files, Plan, Source, Template, data_of};
use crate::files::{FileError, private_dir, write_private};
use crate::images::{self, Images};
use crate::process::Exit;
use crate::sandbox::{self, Container, Mount, Running, Sandbox};
use crate::supervisor::fleet::restart_delay;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// How often the token and the volumes' files are written again. The token lasts an hour.
const REFRESH: Duration = Duration::from_secs(30);
/// A provider is available once it listens for webhooks or, as it may have none, has run for this long.
const STARTING: Duration = Duration::from_secs(2);
const GRACE: Duration = Duration::from_secs(30);

/// What all pods share.
pub struct Host {
    pub client: kube::Client,
    pub namespace: String,
    pub api_server: SocketAddr,
    /// The file with the certificate of the API server's authority.
    pub authority: PathBuf,
    pub images: Images,
    pub program: PathBuf,
    pub sandbox: OnceCell<Sandbox>,
    pub pods_dir: PathBuf,
    pub log_dir: PathBuf,
    pub routes: Routes,
}

/// Why a pod does not run. This goes into a status, so it quotes nothing that the package has printed.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot pull {0}")]
    Pull(String, #[source] Box<images::Error>),
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    #[error(transparent)]
    Template(#[from] template::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot prepare its pod")]
    Api(#[from] Box<kube::Error>),
    #[error("its process has ended: {0}")]
    Ended(Exit),
}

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
        if changed.is_err() {
            // The files of a Deployment that has gone include its Secrets.
            let _ = std::fs::remove_dir_all(&pod.dir);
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

    /// The port at which the package is called, and whether that is a function's.
    fn port(&self) -> Option<(u16, bool)> {
        let named = |name, is_function| Some((self.template.port(name)?, is_function));
        named("grpc", true).or_else(|| named("webhook", false))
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
        let (host, port) = (self.host, self.port());
        let sandbox = host
            .sandbox
            .get_or_try_init(|| Sandbox::new(&host.program))
            .await?;
        let container = self.container().await?;
        let log = host
            .log_dir
            .join(format!("package-{:.200}.log", self.deployment.name_any()));
        let running = self
            .running
            .insert(sandbox.start(&container, &self.dir, &log).await?);
        if let Some((port, is_function)) = port {
            let listening = timeout(
                if is_function { Duration::MAX } else { STARTING },
                running.until_listening(port),
            );
            listening.await.unwrap_or(Ok(())).map_err(Error::Ended)?;
        }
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
            let _ = self.write_files().await;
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
        self.running.as_ref()?.address(self.port()?.0)
    }

    async fn container(&self) -> Result<Container, Error> {
        let mut logins = Logins::default();
        let secrets = self.fetch(self.template.pull_secrets().collect()).await?;
        for config in secrets
            .values()
            .filter_map(|it| it.get(".dockerconfigjson").or(it.get(".dockercfg")))
        {
            // The package manager has said so if a Secret is malformed.
            let _ = logins.add(config);
        }
        let reference = self
            .template
            .container()
            .text(&["image"])
            .unwrap_or_default();
        let image = self.host.images.pull(reference, logins).await;
        let image = image.map_err(|error| Error::Pull(reference.to_owned(), error.into()))?;
        let (plan, mounts) = self.write_files().await?;
        let mut container = Container {
            mounts,
            ports: Vec::from_iter(self.port().map(|(port, _)| port)),
            api_server: Some(self.host.api_server),
            has_internet: true,
            ..Container::of(&image, &plan.command, &plan.args)
        };
        container.variables.extend(plan.variables);
        Ok(container)
    }

    /// Writes the volumes, and the credentials of the pod's ServiceAccount.
    async fn write_files(&self) -> Result<(Plan, Vec<Mount>), Error> {
        let plan = self
            .template
            .plan(&self.fetch(self.template.sources()).await?)?;
        let mut mounts = vec![Mount {
            source: write_folder(&self.dir.join("account"), &self.credentials().await?)?,
            target: ACCOUNT.into(),
            is_writable: false,
        }];
        for volume in &plan.volumes {
            let folder = write_folder(
                &self.dir.join("volumes").join(&volume.name),
                volume.files.as_ref().unwrap_or(&Files::new()),
            )?;
            // A package could turn a path within its own folder into a link to any of this machine's.
            let source = match (&volume.files, &*volume.sub_path) {
                (_, "") => folder,
                (Some(_), sub_path) => folder.join(sub_path),
                (None, _) => {
                    return Err(template::Error::Unsupported(
                        "a subPath of an emptyDir".to_owned(),
                    )
                    .into());
                }
            };
            mounts.push(Mount {
                source,
                target: volume.mount_path.clone().into(),
                is_writable: volume.files.is_none(),
            });
        }
        Ok((plan, mounts))
    }

    async fn credentials(&self) -> Result<Files, Error> {
        let Host {
            client,
            namespace,
            authority,
            ..
        } = self.host;
        let account = self
            .template
            .0
            .text(&["spec", "serviceAccountName"])
            .unwrap_or("default");
        let (accounts, asked) = (
            Api::<ServiceAccount>::namespaced(client.clone(), namespace),
            TokenRequest::default(),
        );
        let issued = accounts
            .create_token_request(account, &PostParams::default(), &asked)
            .await
            .map_err(Box::new)?;
        Ok(Files::from([
            (
                "token".to_owned(),
                json!(issued)
                    .text(&["status", "token"])
                    .unwrap_or_default()
                    .into(),
            ),
            ("namespace".to_owned(), namespace.clone().into()),
            (
                "ca.crt".to_owned(),
                std::fs::read(authority).map_err(FileError::on("read", authority))?,
            ),
        ]))
    }

    async fn fetch(
        &self,
        sources: Vec<Source>,
    ) -> Result<BTreeMap<Source, Files>, Box<kube::Error>> {
        let (
            Host {
                client, namespace, ..
            },
            mut found,
        ) = (self.host, BTreeMap::new());
        for (kind, name) in sources {
            let object = match kind {
                "Secret" => json!(
                    Api::<Secret>::namespaced(client.clone(), namespace)
                        .get_opt(&name)
                        .await?
                ),
                _ => json!(
                    Api::<ConfigMap>::namespaced(client.clone(), namespace)
                        .get_opt(&name)
                        .await?
                ),
            };
            found.extend(object.is_object().then(|| ((kind, name), data_of(&object))));
        }
        Ok(found)
    }

    /// Tells the API server's tunnel where the pod is, and core too if it is a function.
    async fn announce(&self) -> kube::Result<()> {
        let Some((address, (_, is_function))) = self.address().zip(self.port()) else {
            return Ok(());
        };
        let labels = serde_json::from_value(self.template.0["metadata"]["labels"].clone());
        self.host
            .routes
            .borrow_mut()
            .insert(address, labels.unwrap_or_default());
        if let Some(revision) = self.template.0.label(REVISION).filter(|_| is_function) {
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

/// The API server has checked that no file's name leads out of its folder.
fn write_folder(folder: &Path, files: &Files) -> Result<PathBuf, FileError> {
    for (name, contents) in files {
        let path = folder.join(name);
        private_dir(path.parent().unwrap_or(folder))?;
        if std::fs::read(&path).ok().as_ref() != Some(contents) {
            write_private(&path, contents)?;
        }
    }
    private_dir(folder)
}
