//! Which cluster to talk to.

use std::path::Path;

use anyhow::{Context, Result};
use crossplane_view::View;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use crate::cli::{ClusterFlags, Surroundings, ViewFlags};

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
        // A kubeconfig that is there but broken must not lead to the pod's own cluster instead.
        (None, None) if Surroundings::detect().in_pod && !has_kubeconfig() => {
            return load(None).await;
        }
        (None, _) => Config::from_kubeconfig(&options).await,
    };
    config.context("cannot find a cluster in KUBECONFIG or ~/.kube/config")
}

pub fn has_kubeconfig() -> bool {
    Surroundings::detect().ambient_kubeconfig
        || std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists())
}

/// That cluster, as far as the person may read it.
pub async fn view(flags: &ViewFlags) -> Result<View> {
    let config = of_user(&flags.cluster).await?;
    Ok(View::open(&config, flags.namespace.as_deref()).await?)
}

/// A client for a process that serves no metrics.
pub fn unmetered_client(config: &Config) -> Result<Client> {
    let metrics = crossplane_runtime::Metrics::register(
        &mut prometheus_client::registry::Registry::default(),
    );
    Ok(crossplane_runtime::connect(config, &metrics)?)
}
