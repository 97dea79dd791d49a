//! How long `core diff` takes beside kubectl, and how long `core render` takes.

use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use crossplane_e2e::{Local, Platform, crossplane, hide_logs, median_run, merged};
use serde_json::{Value, json};

const RUNS: usize = 9;

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let mut render = crossplane()?;
    render.current_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../manifests/examples"
    ));
    render.args([
        "core",
        "render",
        "definition.yaml",
        "composition.yaml",
        "claim.yaml",
    ]);
    let rendering = median_run(&mut render, 0, RUNS)?.0.as_millis();
    println!("`render` of the example takes {rendering} ms. The target is under 50 ms.\n");

    let count: usize = env::var("PREVIEW_XRS").map_or(Ok(500), |it| it.parse())?;
    let (local, platform) = (Local::start(&[]).await?, Platform::new("preview"));
    (platform.populate(
        &local.cluster().await?,
        count,
        &["kept", "edited", "dropped"],
    ))
    .await?;
    let edit = json!({"base": {"data": {"added": "yes"}}});
    let templates = [
        platform.config_map("kept"),
        merged(platform.config_map("edited"), &edit),
        platform.config_map("new"),
    ];
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("composition.json");
    fs::write(&file, platform.composition("main", templates).to_string())?;

    let mut diff = crossplane()?;
    diff.env("KUBECONFIG", local.kubeconfig())
        .args(["core", "diff"])
        .arg(file);
    let (diffing, _) = median_run(&mut diff, 1, RUNS)?;
    let answer: Value = serde_json::from_slice(&diff.arg("--output=json").output()?.stdout)?;
    let summary = &answer["summary"];
    ensure!(
        ["deleted", "created", "changed"]
            .iter()
            .all(|it| summary[it] == count),
        "{summary}"
    );

    println!("| Over {count} XRs with 3 resources each | Time | `diff` takes |\n|---|---|---|");
    println!("| `crossplane core diff` | {} ms | |", diffing.as_millis());
    for flags in [&[][..], &["-o", "json"]] {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .env("KUBECONFIG", local.kubeconfig())
            .env("KUBECACHEDIR", folder.path());
        kubectl
            .args(["get", "xapps,configmaps", "--all-namespaces"])
            .args(flags);
        let (listing, _) = median_run(&mut kubectl, 0, RUNS)?;
        let (name, ratio) = (
            [&["kubectl get"], flags].concat().join(" "),
            diffing.div_duration_f64(listing),
        );
        println!(
            "| `{name}` | {} ms | {ratio:.1} times as long; the target is at most 5 |",
            listing.as_millis()
        );
    }
    Ok(())
}
