//! What a provider's APIs cost the API server, with and without a list, and how long narrowing is reviewed.

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, Local, Metrics, Ref, hide_logs, large_provider, pkg};
use crossplane_testkit::{Image, Registry};
use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_mins(20);

async fn scrape(cluster: &Cluster) -> Result<Metrics> {
    let request = http::Request::get("/metrics").body(Vec::new())?;
    Ok(Metrics(cluster.client().request_text(request).await?))
}

/// Sets the list, waits until the controller manager watches `count` kinds, and prints the API server's memory.
async fn measure(cluster: &Cluster, reference: &str, list: Value, count: usize) -> Result<()> {
    let (provider, started) = (pkg("Provider", "large"), Instant::now());
    cluster
        .install_package(&provider, reference, json!({"includedAPIs": list}))
        .await?;
    let [heap, resident] = loop {
        tokio::time::sleep(Duration::from_secs(5)).await;
        let metrics = scrape(cluster).await?;
        let is_watched = |line: &&str| {
            line.starts_with("apiserver_longrunning_requests{")
                && line.contains(".large.example.org")
        };
        let is_counted = cluster.get(&provider).await?["status"]["apis"]["installed"] == count;
        if is_counted && metrics.0.lines().filter(is_watched).count() >= count {
            break ["go_gc_heap_live_bytes", "process_resident_memory_bytes"]
                .map(|it| metrics.sum(it, &[]) / f64::from(1 << 20));
        }
        ensure!(
            started.elapsed() < PATIENCE,
            "the kinds are not all watched"
        );
    };
    println!("| {count} | {heap:.0} MiB | {resident:.0} MiB |");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let total: usize = env::var("FILTERING_APIS").map_or(Ok(900), |it| it.parse())?;
    let (registry, local) = (Registry::start().await?, Local::start(&[]).await?);
    let (cluster, reference) = (
        local.cluster().await?,
        format!("{}/acme/large:v1", registry.address()),
    );
    Image::package(&large_provider("large", total)?)
        .push(&reference)
        .await?;

    println!("| Of {total} APIs, allowed | The API server's live heap | Resident |\n|---|---|---|");
    let thirty = json!([{"group": "service[0-2].large.example.org"}]);

    measure(&cluster, &reference, thirty.clone(), 30).await?;
    measure(&cluster, &reference, json!([{}]), total).await?;

    let last = total - 1;
    let kind = Ref::new(
        &format!("service{}.large.example.org/v1", last / 10),
        &format!("Thing{last}"),
        "only",
    );
    cluster.apply(&json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": kind.name}})).await?;
    let (provider, started) = (pkg("Provider", "large"), Instant::now());
    let review = cluster
        .dry_run(&provider, json!({"spec": {"includedAPIs": thirty}}))
        .await;
    let took = started.elapsed().as_secs_f64();
    let refusal = review
        .err()
        .with_context(|| format!("narrowing was allowed, after {took:.1} s"))?;
    ensure!(
        format!("{refusal:#}").contains(&format!("thing{last}s")),
        "{refusal:#}"
    );
    println!(
        "\nNarrowing to 30 was refused for the one object of the last kind after {took:.1} s."
    );
    Ok(())
}
