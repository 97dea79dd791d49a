//! The cluster that the replicas run against: connecting to it, and what is watched there.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::PartialObjectMeta;
use kube::{Api, Client, Config};
use kube_runtime::{WatchStreamExt, watcher};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::overview::Change;
use super::state_dir::StateDir;
use super::{Error, ObjectName};
use crate::control_plane;
use crate::control_plane::{ControlPlane, Options};
use crate::files::{FileError, write_private};

/// CRDs come in batches, and are served a moment after they are created.
const CRDS_SETTLED: Duration = Duration::from_secs(1);

/// How long a controller manager is left to work. It waits 5 s before it empties a namespace.
const RESTART_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Connection {
    pub(super) kubeconfig: PathBuf,
    pub(super) config: Config,
    pub(super) client: Client,
    plane: Option<ControlPlane>,
}

impl Connection {
    /// [`Self::run`] starts the controller manager, once the first CRDs are there for it to find.
    pub(super) async fn private(
        state: &StateDir,
        api_server_args: Vec<String>,
    ) -> Result<Self, Error> {
        let plane = ControlPlane::start(Options {
            dir: state.control_plane_dir(),
            log_dir: state.log_dir(),
            durable: true,
            api_server_args,
        })
        .await?;
        let client = Client::try_from(plane.config().clone());
        Ok(Self {
            kubeconfig: plane.kubeconfig().to_owned(),
            config: plane.config().clone(),
            client: client.map_err(|error| control_plane::Error::Client(error.into()))?,
            plane: Some(plane),
        })
    }

    pub(super) async fn existing(path: &Path) -> Result<Self, Error> {
        let connect = async {
            let file = Kubeconfig::read_from(path)?;
            let mut config =
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
            // The replicas go straight to the API server too.
            config.proxy_url = None;
            Ok(Self {
                kubeconfig: std::path::absolute(path)?,
                client: Client::try_from(config.clone())?,
                config,
                plane: None,
            })
        };
        let failed = |source| Error::Kubeconfig(path.to_owned(), source);
        connect.await.map_err(failed)
    }

    /// Looks after a private control plane until it fails.
    pub(super) async fn run(&mut self) -> Error {
        match &mut self.plane {
            Some(plane) => {
                let Err(error) = run_controller_manager(plane, self.client.clone()).await;
                error.into()
            }
            None => pending().await,
        }
    }

    pub(super) async fn stop(self) {
        if let Some(plane) = self.plane {
            plane.stop().await;
        }
    }
}

/// Runs the controller manager, and restarts it when CRDs change, so that deleting an object of a
/// new kind cascades at once. A change that this misses is found by its own slow polling.
async fn run_controller_manager(
    plane: &mut ControlPlane,
    client: Client,
) -> Result<Infallible, control_plane::Error> {
    let crds = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(client);
    let changes = watcher(crds, watcher::Config::default())
        .default_backoff()
        .filter(|event| ready(matches!(event, Ok(watcher::Event::Apply(_)))));
    let mut changes = pin!(changes);
    let mut pause = Duration::ZERO;
    loop {
        plane.restart_controller_manager()?;
        let crds_changed = async {
            sleep(pause).await;
            changes.next().await;
            while let Ok(Some(_)) = timeout(CRDS_SETTLED, changes.next()).await {}
        };
        tokio::select! {
            error = plane.failed() => return Err(error),
            () = crds_changed => pause = RESTART_INTERVAL,
        }
    }
}

/// Passes on each state of the Lease.
pub(super) async fn watch_lease(
    client: Client,
    lease: Option<&ObjectName>,
    changes: &mpsc::UnboundedSender<Change>,
) -> Infallible {
    if let Some(ObjectName { namespace, name }) = lease {
        let leases = Api::<Lease>::namespaced(client, namespace);
        let mut states = pin!(watcher::watch_object(leases, name).default_backoff());
        while let Some(state) = states.next().await {
            let _ = changes.send(match state {
                Ok(lease) => Change::Lease(lease.and_then(|it| it.spec).unwrap_or_default()),
                Err(error) => Change::LeaseUnreadable(error.to_string()),
            });
        }
    }
    pending().await
}

/// Keeps a TLS Secret's pair in `dir`. While the Secret is away, the last pair stays.
pub(super) async fn mount(client: Client, secret: Option<&ObjectName>, dir: &Path) -> FileError {
    if let Some(ObjectName { namespace, name }) = secret {
        let secrets = Api::<Secret>::namespaced(client, namespace);
        let mut states = pin!(watcher::watch_object(secrets, name).default_backoff());
        while let Some(state) = states.next().await {
            let data = state.ok().flatten().and_then(|secret| secret.data);
            for (key, value) in data.into_iter().flatten() {
                if matches!(key.as_str(), "tls.crt" | "tls.key")
                    && let Err(error) = write_private(&dir.join(key), value.0)
                {
                    return error;
                }
            }
        }
    }
    pending().await
}
