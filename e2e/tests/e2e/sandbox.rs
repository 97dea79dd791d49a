//! Packages that local mode and the previews run from their images.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Local, Package, pkg};
use crossplane_testkit::{Image, Registry, eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::examples::Terminal;
use crate::explain::until_said;
use crate::packages::install;
use crate::pods::packages::{pots, running_our_provider, until_called};
use crate::support::needed;

const TUTORIAL: &str = include_str!("../../../docs/starting/tutorial.md");

/// The ids of all processes below one.
fn descendants(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let listed: String = tasks
        .filter_map(|it| fs::read_to_string(it.path().join("children")).ok())
        .collect();
    let children = listed.split_whitespace().filter_map(|it| it.parse().ok());
    children
        .flat_map(|it| [vec![it], descendants(it)].concat())
        .collect()
}

fn command_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default()
}

#[tokio::test]
#[ignore = "needs a sandbox"]
async fn providers_run_apart_are_restarted_and_end_with_a_killed_supervisor() -> Result<()> {
    let (registry, local) = (
        Registry::start().await?,
        Local::start(&["--run-packages=true"]).await?,
    );
    let cluster = local.cluster().await?;
    // Both listen on the same port.
    for (name, package) in [("pots", pots()), ("twin", Package::new("Provider"))] {
        let reference = format!("{}/acme/{name}:v1", registry.address());
        running_our_provider(package.image(""))
            .await?
            .push(&reference)
            .await?;
        cluster
            .install_package(&pkg("Provider", name), &reference, json!({}))
            .await?;
        cluster.until_healthy(&pkg("Provider", name)).await?;
    }
    until_called(&cluster, "first").await?;
    install(
        &cluster,
        &registry,
        "Function",
        "empty:v1",
        &Package::new("Function"),
    )
    .await?;
    until_said(
        &local.kubeconfig(),
        "status",
        1,
        &["empty", "its image has no program to run"],
    )
    .await?;

    let supervisor = local.supervisor().pid();
    let programs = || {
        descendants(supervisor)
            .into_iter()
            .filter(|it| command_of(*it) == "/program\0")
            .collect::<Vec<_>>()
    };
    let before = programs();
    assert_eq!(before.len(), 2);
    for pid in &before {
        let root = format!("/proc/{pid}/root");
        let sees = |path: &Path| Path::new(&format!("{root}{}", path.display())).exists();
        assert!(
            sees("/tls/server/tls.key".as_ref())
                && !sees(&local.kubeconfig())
                && !sees("/home".as_ref())
        );
        kill_process(
            Pid::from_raw(pid.cast_signed()).context("it has no id")?,
            Signal::KILL,
        )?;
    }
    until_called(&cluster, "second").await?;
    assert!(programs().iter().all(|it| !before.contains(it)));

    let all = descendants(supervisor);
    local.supervisor().signal(Signal::KILL)?;
    eventually("every process to end", || async {
        let left: Vec<_> = all
            .iter()
            .map(|it| command_of(*it))
            .filter(|it| !it.is_empty())
            .collect();
        ensure!(left.is_empty(), "{left:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs a sandbox, and REAL_PACKAGES"]
async fn the_real_packages_do_what_the_tutorial_says() -> Result<()> {
    let (registry, folder) = (Registry::start().await?, needed("REAL_PACKAGES")?);
    let address = registry.address();
    for (name, tag) in [
        ("function-patch-and-transform", "v0.10.8"),
        ("provider-nop", "v0.4.0"),
    ] {
        let folder = Path::new(&folder).join(name);
        let image = Image::package(&fs::read_to_string(folder.join("package.yaml"))?)
            .with_program(&fs::read(folder.join("program"))?);
        image
            .push(&format!("{address}/crossplane-contrib/{name}:{tag}"))
            .await?;
    }
    let local = Local::start(&["--run-packages=true", &format!("--registry={address}")]).await?;
    let mut blocks = TUTORIAL
        .split("```")
        .filter_map(|it| it.strip_prefix("sh\n"));
    let exports = blocks.next().context("it has no commands")?;
    let terminal = Terminal::beside(
        &local,
        &format!("export REGISTRY={address} XDG_CACHE_HOME=$PWD/cache\n{exports}"),
    )?;
    for commands in blocks {
        terminal.succeed(commands).await?;
    }
    // The registry's last answers stand while it is away.
    drop(registry);
    terminal.succeed("crossplane core test .").await.map(drop)
}
