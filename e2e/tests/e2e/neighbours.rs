//! The real programs that share a cluster with Crossplane. Each runs as a plain process, and listens
//! on loopback alone.

mod alerts;
mod cert_manager;
mod flux;
pub mod postgres;
mod prometheus;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use crossplane_e2e::{Cluster, Process, Ref};

use crate::support::needed;

/// A file in the folder that `REAL_NEIGHBOURS` names.
fn file(path: &str) -> Result<PathBuf> {
    Ok(Path::new(&needed("REAL_NEIGHBOURS")?).join(path))
}

/// Runs a controller that inherits no setting, so that it finds neither the user's cluster nor a cloud's credentials.
pub fn start(program: &str, kubeconfig: impl AsRef<OsStr>, flags: &[&str]) -> Result<Process> {
    let mut command = Command::new(file(program)?);
    command
        .env_clear()
        .env("KUBECONFIG", kubeconfig)
        .args(flags);
    Process::spawn(program, command)
}

/// Installs a neighbour's `crds.yaml`.
async fn install_crds(cluster: &Cluster, neighbour: &str) -> Result<Vec<Ref>> {
    let path = file(neighbour)?.join("crds.yaml");
    let yaml =
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let crds = cluster.apply_yaml(&yaml).await?;
    for crd in &crds {
        until_established(cluster, crd).await?;
    }
    Ok(crds)
}

async fn until_established(cluster: &Cluster, crd: &Ref) -> Result<()> {
    let state = "True/InitialNamesAccepted";
    cluster
        .until_condition(crd, "Established", state)
        .await
        .map(drop)
}
