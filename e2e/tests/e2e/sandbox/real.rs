//! The real functions and provider-nop, each run from its image.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Local, ObjectExt, parse_yaml, real_package};
use crossplane_testkit::{Registry, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::until_all_end;
use crate::examples::Terminal;
use crate::replay;

const TUTORIAL: &str = include_str!("../../../../docs/starting/tutorial.md");
const PLATFORM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/real-packages");
const EXPORTS: &str = "export KUBECONFIG=$PWD/.state/kubeconfig PATH=$PWD/.tools/bin:$PATH";

const PATCH_AND_TRANSFORM: &str = "function-patch-and-transform:v0.10.8";
const NOP: &str = "provider-nop:v0.4.0";

/// The fields of `v1-patches` that are merged with the live resource's, which `convert` warns of.
const MERGED: [&str; 2] = ["~ spec.tags.cost:", "~ spec.zones:"];

/// Unpacking images keeps a debug build busy for a minute, and two such tests would time each other out.
static ALONE: Mutex<()> = Mutex::const_new(());

/// Local mode, and a terminal beside it, whose default registry has these packages.
async fn start(packages: &[&str], exports: &str) -> Result<(Registry, Local, Terminal)> {
    let registry = Registry::start().await?;
    let address = registry.address();
    for package in packages {
        let (name, _) = package.split_once(':').context("it has no tag")?;
        let reference = format!("{address}/crossplane-contrib/{package}");
        real_package(name)?.push(&reference).await?;
    }
    let local = Local::start(&["--run-packages=true", &format!("--registry={address}")]).await?;
    let exports = format!("export REGISTRY={address} XDG_CACHE_HOME=$PWD/cache\n{exports}");
    let terminal = Terminal::beside(&local, &exports)?;
    Ok((registry, local, terminal))
}

#[tokio::test]
#[ignore = "needs a sandbox, and REAL_PACKAGES"]
async fn the_real_packages_do_what_the_tutorial_says() -> Result<()> {
    let _alone = ALONE.lock().await;
    let blocks = TUTORIAL.split("```");
    let mut blocks = blocks.filter_map(|it| it.strip_prefix("sh\n"));
    let exports = blocks.next().context("it has no commands")?;
    let (registry, _local, terminal) = start(&[PATCH_AND_TRANSFORM, NOP], exports).await?;
    for commands in blocks {
        terminal.succeed(commands).await?;
    }
    // The registry's last answers stand while it is away.
    drop(registry);
    terminal.succeed("crossplane core test .").await
}

#[tokio::test]
#[ignore = "needs a sandbox, and REAL_PACKAGES"]
async fn the_real_functions_and_a_provider_make_one_platform_and_stop_in_order() -> Result<()> {
    let _alone = ALONE.lock().await;
    let others = ["go-templating", "auto-ready", "python"].map(|it| format!("function-{it}:v1"));
    let [templating, auto_ready, python] = others.each_ref().map(String::as_str);
    let packages = [PATCH_AND_TRANSFORM, NOP, templating, auto_ready, python];
    let exports = format!("{EXPORTS}\ncd '{PLATFORM}'");
    let (_registry, local, terminal) = start(&packages, &exports).await?;
    let commands = "kubectl apply -f packages.yaml -f definition.yaml
        crossplane core wait providers --all --timeout 10m
        crossplane core wait functions --all --timeout 10m
        crossplane core wait xrd/shops.real.example.org
        kubectl apply -f composition.yaml -f shop.yaml
        crossplane core wait shop/books
        crossplane core test .";
    terminal.succeed(commands).await?;

    let cluster = local.cluster().await?;
    let resources = cluster
        .list("nop.crossplane.io/v1alpha1", "NopResource")
        .await?;
    let made = resources
        .iter()
        .map(|it| it.text("/spec/forProvider/fields/made"));
    let expected = [
        "patched for paper",
        "scripted for paper",
        "templated for paper",
    ];
    assert_eq!(made.collect::<BTreeSet<_>>(), expected.into());

    // This upgrade of function-python is another function, which cannot read a script.
    let upgrade =
        "sed s/function-python:v1/function-auto-ready:v1/ packages.yaml | crossplane core diff -";
    let diff = terminal.run(upgrade).await?;
    let said = String::from_utf8_lossy(&diff.stdout);
    assert!(
        diff.status.code() == Some(2) && said.contains("cannot get Function input"),
        "{diff:#?}"
    );

    until_all_end(&local, Signal::INT).await?;
    assert!(local.supervisor().exited().await?.success());
    Ok(())
}

/// Runs `core convert` on the cluster's Compositions, and gives what it prints and what it says.
async fn convert(local: &Local, terminal: &Terminal, flags: &str) -> Result<(Vec<Value>, String)> {
    let cluster = local.cluster().await?;
    let mut files = cluster
        .list("apiextensions.crossplane.io/v1", "Composition")
        .await?;
    let package = format!("crossplane-contrib/{PATCH_AND_TRANSFORM}");
    files.push(json!({
        "apiVersion": "pkg.crossplane.io/v1", "kind": "Function",
        "metadata": {"name": "function-patch-and-transform"}, "spec": {"package": package},
    }));
    std::fs::write(terminal.folder().join("all.json"), json!(files).to_string())?;
    let ended = terminal
        .run(&format!("crossplane core convert {flags} all.json"))
        .await?;
    let printed = parse_yaml(&String::from_utf8(ended.stdout)?)?;
    Ok((printed, String::from_utf8(ended.stderr)?))
}

/// `CONVERT_CASES` names other replay cases, with colons between their folders.
#[tokio::test]
#[ignore = "needs a sandbox, and REAL_PACKAGES"]
async fn the_real_function_composes_what_each_converted_composition_did() -> Result<()> {
    let _alone = ALONE.lock().await;
    let own = ["v1-anonymous", "v1-connection", "v1-patches", "v1-required"];
    let cases: Vec<PathBuf> = match env::var_os("CONVERT_CASES") {
        Some(folders) => env::split_paths(&folders).collect(),
        None => own.map(|it| Path::new(replay::CASES).join(it)).into(),
    };
    let (_registry, local, terminal) = start(&[PATCH_AND_TRANSFORM], EXPORTS).await?;
    let cluster = local.cluster().await?;
    for case in &cases {
        replay::play_until_deletion(&cluster, case).await?;
    }

    let (converted, _) = convert(&local, &terminal, "").await?;
    for named in converted
        .iter()
        .filter(|it| it["spec"]["mode"] != "Pipeline")
    {
        cluster.apply(named).await?;
    }
    eventually("the pipelines to change nothing", || async {
        let (converted, said) = convert(&local, &terminal, "--verify").await?;
        let are_pipelines = converted.iter().all(|it| it["spec"]["mode"] == "Pipeline");
        let changed = said.lines().filter_map(|it| it.strip_prefix("      "));
        let mut unforeseen = changed.filter(|it| !MERGED.iter().any(|field| it.contains(field)));
        let is_whole = ["No resource changes in", "none to delete, 0 to create"]
            .iter()
            .any(|it| said.contains(it));
        let is_complete = !said.contains("cannot tell") && !said.contains("would fail");
        ensure!(
            are_pipelines && is_whole && is_complete && unforeseen.next().is_none(),
            "{said}"
        );
        println!("{said}");
        Ok(())
    })
    .await
}
