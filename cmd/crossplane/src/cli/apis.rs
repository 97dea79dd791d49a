//! The flags of `core apis`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use crossplane_inspect::commands::Format;

use super::ClusterFlags;
use super::packages::Fetching;
use super::values::{dns_name, package};

#[derive(Args)]
#[command(group = ArgGroup::new("subject").required(true).multiple(true))]
pub struct ApisFlags {
    /// The installed Provider whose APIs to list
    #[arg(group = "subject", value_parser = provider, conflicts_with_all = ["file", "package", "docker_config"])]
    pub provider: Option<String>,

    /// Preview the Provider in this YAML file, with no cluster
    #[arg(long, short, group = "subject", value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    pub file: Option<PathBuf>,

    /// Preview this package, in the place of the file's
    #[arg(long, group = "subject", value_name = "REFERENCE", value_parser = package, conflicts_with_all = ["kubeconfig", "context"])]
    pub package: Option<String>,

    /// A config.json of Docker's, with the login for the package's registry
    #[arg(long, value_name = "FILE")]
    pub docker_config: Option<PathBuf>,

    /// How to print them
    #[arg(long, short, default_value = "table", value_name = "FORMAT")]
    pub output: Output,

    #[command(flatten)]
    pub fetching: Fetching,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

/// `NAME`, or `provider/NAME` as `kubectl get -o name` prints it.
fn provider(text: &str) -> Result<String> {
    let Some((kind, name)) = text.split_once('/') else {
        return dns_name(text);
    };
    let kind = kind.to_ascii_lowercase();
    ensure!(
        matches!(
            kind.trim_end_matches(".pkg.crossplane.io"),
            "provider" | "providers"
        ),
        "only a Provider has APIs to list"
    );
    dns_name(name)
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Output {
    Table,
    Json,
}

impl From<Output> for Format {
    fn from(flag: Output) -> Self {
        match flag {
            Output::Table => Self::Text,
            Output::Json => Self::Json,
        }
    }
}
