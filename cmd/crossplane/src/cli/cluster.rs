//! The flags by which a person names a cluster, as they do for kubectl.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use crossplane_runtime::kubeconfig::Environment;
use crossplane_view::{UserKubeconfig, View};

use super::values::dns_label;

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig to use, in the place of those in KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The context to use, in the place of the current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterFlags {
    pub fn user_kubeconfig(&self) -> UserKubeconfig {
        UserKubeconfig {
            file: self.kubeconfig.clone(),
            context: self.context.clone(),
        }
    }

    pub async fn view(&self, namespace: Option<&str>) -> Result<View> {
        let config = self.user_kubeconfig().load().await?;
        Ok(View::open(&config, namespace).await?)
    }
}

/// The same, for a command that is given objects or their names.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ViewFlags {
    #[command(flatten)]
    pub cluster: ClusterFlags,

    /// The namespace to use, in the place of the context's
    #[arg(long, short, value_name = "NAME", value_parser = dns_label)]
    pub namespace: Option<String>,
}

impl ViewFlags {
    pub async fn open(&self) -> Result<View> {
        self.cluster.view(self.namespace.as_deref()).await
    }
}

/// Checks that a command that writes, and has no `--kubeconfig`, can only mean the pod's own cluster.
pub(super) fn check_named(environment: Environment, kubeconfig: Option<&Path>) -> Result<()> {
    match (environment.in_pod, environment.ambient_kubeconfig) {
        _ if kubeconfig.is_some() => Ok(()),
        (true, false) => Ok(()),
        (true, true) => bail!(
            "KUBECONFIG is set, but is never used: name the cluster with \
             --kubeconfig FILE, or unset it to use this pod's cluster"
        ),
        (false, _) => bail!(
            "name the cluster with --kubeconfig FILE: the ambient kubeconfig \
             is never used, since it may be production"
        ),
    }
}
