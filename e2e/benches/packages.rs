//! What large providers cost: to install, and to start on beside many XRs.

use std::time::Instant;

use anyhow::{Result, ensure};
use crossplane_e2e::node::Task;
use crossplane_e2e::{Platform, Rig, Standalone, hide_logs, large_provider, pkg};
use crossplane_testkit::{Image, Registry, eventually};
use serde_json::{Value, json};

/// The chart's default for core.
const LIMIT_MIB: u64 = 1024;
const COMPOSITES: u16 = 2000;

fn report(what: &str, started: Instant, replica: &Standalone) -> Result<()> {
    let peak = Task::from(replica.process.pid()).peak_mib()?;
    println!(
        "| {what} | {:.0} s | {peak} MiB | {} |",
        started.elapsed().as_secs_f64(),
        replica.writes().len()
    );
    ensure!(
        peak <= LIMIT_MIB,
        "the peak is past the chart's limit of {LIMIT_MIB} MiB"
    );
    Ok(())
}

/// Installs a provider on a new leader, and waits until each definition has its status.
async fn install(rig: &Rig, registry: &Registry, name: &str, count: usize) -> Result<Standalone> {
    let (yaml, reference) = (
        large_provider(name, count)?,
        format!("{}/acme/{name}:v1", registry.address()),
    );
    Image::package(&yaml).push(&reference).await?;
    let (leader, package, started) = (
        rig.leader(&["--cluster-runs-pods=false"]).await?,
        pkg("Provider", name),
        Instant::now(),
    );
    rig.install_package(&package, &reference, json!({})).await?;
    let revision = rig.revision_of(&package).await?;
    rig.until(&revision, "to list its objects", |it: &Value| {
        it["status"]["objectRefs"].is_array()
    })
    .await?;
    eventually("the definitions to settle", || async {
        let writes = leader.writes();
        ensure!(
            writes
                .iter()
                .filter(|it| it.path().contains("example.org/status"))
                .count()
                >= count
        );
        Ok(())
    })
    .await?;
    report(
        &format!(
            "Installing {count} CRDs, {} MB of YAML",
            yaml.len() / 1_000_000
        ),
        started,
        &leader,
    )?;
    Ok(leader)
}

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let registry = Registry::start().await?;
    println!("| | Time | Leader's peak | Writes |\n|---|---|---|---|");
    install(&Rig::start().await?, &registry, "huge", 2000).await?;

    let rig = Rig::start().await?;
    let first = install(&rig, &registry, "large", 900).await?;
    Platform::new("bench")
        .populate(&rig, COMPOSITES.into(), &["a", "b"])
        .await?;
    drop(first);
    let (requests, started) = (registry.requests(), Instant::now());
    let cold = rig.leader(&["--cluster-runs-pods=false"]).await?;
    eventually("a first pass over everything", || async {
        let metrics = cold.endpoints.metrics().await?;
        let revisions = [
            ("controller", "packages/providerrevision.pkg.crossplane.io"),
            ("result", "success"),
        ];
        ensure!(
            registry.requests() > requests
                && metrics.sum("controller_runtime_reconcile_total", &revisions) > 0.0
        );
        ensure!(metrics.reconciles("composite/xapps.bench.example.org") >= COMPOSITES.into());
        Ok(())
    })
    .await?;
    report(
        &format!("Starting cold, with those 900 and {COMPOSITES} XRs"),
        started,
        &cold,
    )
}
