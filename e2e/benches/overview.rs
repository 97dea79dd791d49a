//! How long `core status --all` takes over many XRs, beside kubectl.

use std::env;
use std::process::Command;

use anyhow::Result;
use crossplane_e2e::{Local, Platform, crossplane, hide_logs, median_run};

const RUNS: usize = 5;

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
        println!(
            "| `{name}` | {} ms |",
            median_run(command, 0, RUNS)?.0.as_millis()
        );
    }
    Ok(())
}
