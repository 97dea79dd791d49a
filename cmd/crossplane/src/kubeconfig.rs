//! Which cluster to talk to.

use std::path::Path;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::cli::ClusterFlags;

/// The current context of `file`, or else the pod's own cluster. Never the ambient kubeconfig.
pub async fn load(file: Option<&Path>) -> Result<Config> {
    let Some(file) = file else {
        return Config::incluster().context("cannot use this pod's service account");
    };
    let read = async {
        Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &KubeConfigOptions::default())
            .await
    };
    let mut config = read
        .await
        .with_context(|| format!("cannot use the kubeconfig {}", file.display()))?;
    // The Lease must take the same way as the writes that it guards, and those use no proxy.
    config.proxy_url = None;
    Ok(config)
}

/// The cluster that kubectl would use. It may be production, so this is only for commands that read.
pub async fn of_user(flags: &ClusterFlags) -> Result<Config> {
    let options = KubeConfigOptions {
        context: flags.context.clone(),
        ..KubeConfigOptions::default()
    };
    let config = match (&flags.kubeconfig, &flags.context) {
        (Some(file), _) => {
            let read = async {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await
            };
            let problem = || format!("cannot use the kubeconfig {}", file.display());
            return read.await.with_context(problem);
        }
        (None, Some(_)) => Config::from_kubeconfig(&options).await?,
        (None, None) => Config::infer().await?,
    };
    Ok(config)
}

/// A client for a process that serves no metrics.
pub fn unmetered_client(config: &Config) -> Result<Client> {
    let metrics = crossplane_cluster::Metrics::register(
        &mut prometheus_client::registry::Registry::default(),
    );
    Ok(crossplane_cluster::connect(config, &metrics)?)
}
