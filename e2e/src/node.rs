//! The node of the one-node cluster, from inside it: its images, and harming its processes.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::process::send_signal;
use crate::{NAMESPACE, ObjectExt, Ref, run};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/cluster/cluster.sh");

/// The address of the Service `kubernetes` in that cluster.
const API_SERVICE: &str = "10.96.0.1";

pub(crate) fn state() -> Result<PathBuf> {
    let folder = env::var_os("CLUSTER_STATE");
    Ok(folder
        .context("this needs the one-node cluster; see docs/reference/testing.md")?
        .into())
}

/// A process of the cluster.
#[derive(Clone, Copy, Debug)]
pub struct Task(u32);

impl From<u32> for Task {
    fn from(pid: u32) -> Self {
        Self(pid)
    }
}

impl Task {
    /// The main container of one of Crossplane's pods.
    pub async fn of(pod: &Ref) -> Result<Self> {
        Ok(Self(
            run(SCRIPT, &["pod-pid", NAMESPACE, &pod.name])
                .await?
                .trim()
                .parse()?,
        ))
    }

    pub fn api_server() -> Result<Self> {
        let pid = fs::read_to_string(state()?.join("k8s-state/kube-apiserver.pid"))?;
        Ok(Self(pid.trim().parse()?))
    }

    pub fn signal(self, signal: Signal) -> Result<()> {
        send_signal(self.0, signal)
    }

    /// Drops all packets between its pod and the API server, or stops doing so.
    pub async fn cut_off(self, is_cut: bool) -> Result<()> {
        let chain = |hook, field| {
            format!(
                "chain {hook} {{ type filter hook {hook} priority 0; ip {field} {API_SERVICE} drop; }}"
            )
        };
        let rules = if is_cut {
            format!(
                "table ip cut {{\n{}\n{}\n}}",
                chain("output", "daddr"),
                chain("input", "saddr")
            )
        } else {
            "delete table ip cut".to_owned()
        };
        run(
            "nsenter",
            &["--target", &self.0.to_string(), "--net", "nft", &rules],
        )
        .await
        .map(drop)
    }

    /// The processor time that its living threads have used, in nanoseconds.
    pub fn cpu_nanoseconds(self) -> Result<u64> {
        let mut total = 0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0))? {
            let figures = fs::read_to_string(thread?.path().join("schedstat"))?;
            total += figures
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse::<u64>()?;
        }
        Ok(total)
    }

    pub fn resident_mib(self) -> Result<u64> {
        self.memory_mib("VmRSS:")
    }

    /// The most resident memory that it has had.
    pub fn peak_mib(self) -> Result<u64> {
        self.memory_mib("VmHWM:")
    }

    fn memory_mib(self, figure: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0))?;
        let line = status.lines().find_map(|it| it.strip_prefix(figure));
        let kib = line.context("it has no memory")?.trim_end_matches("kB");
        Ok(kib.trim().parse::<u64>()? / 1024)
    }
}

/// Kills the API server, and returns when a new one is ready.
pub async fn restart_api_server() -> Result<()> {
    run(SCRIPT, &["restart-api-server"]).await.map(drop)
}

/// Loads an OCI archive into the node, and returns the image's name.
pub async fn import(archive: &Path) -> Result<String> {
    let archive = archive.to_string_lossy();
    run(SCRIPT, &["import", &archive]).await?;
    let index = run("tar", &["-xOf", &archive, "index.json"]).await?;
    let index: serde_json::Value = serde_json::from_str(&index)?;
    let name = index.text("/manifests/0/annotations/io.containerd.image.name");
    Ok(name.to_owned())
}
