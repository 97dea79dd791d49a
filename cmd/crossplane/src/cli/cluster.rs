//! The flags by which a person names a cluster, as they do for kubectl.

use std::path::PathBuf;

use clap::Args;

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
