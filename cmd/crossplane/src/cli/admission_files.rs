//! The flags of `core admission-manifests`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use crossplane_install::admission_files::KubernetesVersion;
use http::Uri;

use super::values::webhook_url;

#[derive(Args)]
pub struct AdmissionFilesFlags {
    /// Where API servers reach the webhooks, as https://HOST[:PORT]. Few can resolve a Service's name
    #[arg(long, value_name = "URL", value_parser = webhook_url, requires = "ca_file", required_unless_present = "check")]
    pub url: Option<Uri>,

    /// The certificates, in PEM, of the authorities that may sign the webhooks' certificate
    #[arg(
        long,
        value_name = "FILE",
        requires = "url",
        required_unless_present = "check"
    )]
    pub ca_file: Option<PathBuf>,

    /// The folder to write
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,

    /// The absolute path at which API servers see that folder [default: as in the last run, or else that of --out]
    #[arg(long, value_name = "DIR")]
    pub server_dir: Option<PathBuf>,

    /// An AdmissionConfiguration to add to. It is only read [default: the one in --out, if any]
    #[arg(long, value_name = "FILE")]
    pub merge: Option<PathBuf>,

    /// The oldest Kubernetes that will read the files
    #[arg(long, default_value = "1.36", value_name = "VERSION")]
    pub target_version: KubernetesVersion,

    /// Leave out every webhook but the one that protects objects in use
    #[arg(long)]
    pub only_usages: bool,

    /// Write nothing, and say whether each API server has loaded the files: those in --out, or
    /// those that --url and --ca-file would put there
    #[arg(long)]
    pub check: bool,

    /// The cluster to check
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// An API server to check, in the place of those that the cluster lists. Repeatable
    #[arg(long, value_name = "URL", value_delimiter = ',', value_parser = webhook_url)]
    pub server: Vec<Uri>,
}

impl AdmissionFilesFlags {
    /// Refuses flags that contradict each other.
    pub(super) fn check_consistent(&self) -> Result<()> {
        ensure!(
            self.check || (self.kubeconfig.is_none() && self.server.is_empty()),
            "--kubeconfig and --server need --check: writing the files takes no cluster"
        );
        ensure!(
            self.check || self.url.is_some(),
            "writing the files needs --url and --ca-file"
        );
        Ok(())
    }
}
