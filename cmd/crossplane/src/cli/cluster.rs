//! The flags by which a person names a cluster, as they do for kubectl.

use std::path::PathBuf;

use clap::Args;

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
