//! Which cluster a process that writes talks to: the one that it is given, or its pod's own.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::{InClusterError, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use prometheus_client::registry::Registry;

use crate::{ConnectError, Metrics, connect};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use this pod's service account")]
    InCluster(#[source] InClusterError),
    #[error("cannot use the kubeconfig {}", path.display())]
    File {
        path: PathBuf,
        source: KubeconfigError,
    },
    #[error("cannot find a cluster in KUBECONFIG or ~/.kube/config")]
    Ambient(#[source] KubeconfigError),
}

/// What the environment variables say about where this process runs.
#[derive(Clone, Copy, Debug)]
pub struct Environment {
    pub in_pod: bool,
    /// Whether `KUBECONFIG` is set.
    pub ambient_kubeconfig: bool,
}

impl Environment {
    pub fn detect() -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        Self {
            in_pod: is_set("KUBERNETES_SERVICE_HOST"),
            ambient_kubeconfig: is_set("KUBECONFIG"),
        }
    }
}

/// The current context of `file`, or else the pod's own cluster. Never the ambient kubeconfig.
pub async fn load(file: Option<&Path>) -> Result<Config, Error> {
    let Some(file) = file else {
        return Config::incluster().map_err(Error::InCluster);
    };
    let mut config = read(file, &KubeConfigOptions::default()).await?;
    // The Lease must take the same way as the writes that it guards, and those use no proxy.
    config.proxy_url = None;
    Ok(config)
}

/// One context of `file`, as it is written there.
pub async fn read(file: &Path, options: &KubeConfigOptions) -> Result<Config, Error> {
    let read =
        async { Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, options).await };
    read.await.map_err(|source| Error::File {
        path: file.to_owned(),
        source,
    })
}

/// A client for a process that serves no metrics.
pub fn unmetered_client(config: &Config) -> Result<Client, ConnectError> {
    connect(config, &Metrics::register(&mut Registry::default()))
}
