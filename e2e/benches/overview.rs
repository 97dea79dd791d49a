//! How long `core status --all` takes over many XRs, beside kubectl.

use std::env;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Local, Platform, crossplane, hide_logs};

const RUNS: usize = 5;

/// The median time of a command that must succeed.
fn time(command: &mut Command) -> Result<Duration> {
    let mut runs = Vec::new();
    for _ in 0..RUNS {
        let started = Instant::now();
        let output = command
            .output()
            .with_context(|| format!("cannot run {command:?}"))?;
        ensure!(output.status.success(), "{output:?}");
        runs.push(started.elapsed());
    }
    runs.sort();
    Ok(runs[RUNS / 2])
}

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let count: usize = env::var("OVERVIEW_XRS").map_or(Ok(5_000), |it| it.parse())?;
    let (local, platform) = (Local::start(&[]).await?, Platform::new("overview"));
    platform
        .populate(&local.cluster().await?, count, &["settings"])
        .await?;

    let mut status = crossplane()?;
    status.env("KUBECONFIG", local.kubeconfig());
    status.args(["core", "status", "--all"]);
    let cache = tempfile::tempdir()?;
    let mut kubectl = Command::new("kubectl");
    kubectl
        .env("KUBECONFIG", local.kubeconfig())
        .env("KUBECACHEDIR", cache.path());
    kubectl.args(["get", "xapps", "-o", "json"]);

    println!("| Over {count} XRs with one resource each | Time |\n|---|---|");
    for (name, command) in [
        ("crossplane core status --all", &mut status),
        ("kubectl get xapps -o json", &mut kubectl),
    ] {
        println!("| `{name}` | {} ms |", time(command)?.as_millis());
    }
    Ok(())
}
