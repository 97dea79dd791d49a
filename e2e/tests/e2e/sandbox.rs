//! Packages that local mode and the previews run from their images.

mod real;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Local, Package, pkg};
use crossplane_testkit::{Registry, eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::explain::until_said;
use crate::packages::install;
use crate::pods::packages::{pots, running_our_provider, until_called};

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

    // A restart must run the image that was installed, and this one could not be run.
    for name in ["pots", "twin"] {
        let moved = format!("acme/{name}:v1");
        Package::new("Provider")
            .push(&registry.address(), &moved)
            .await?;
    }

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

    until_all_end(&local, Signal::KILL).await
}

/// Sends the supervisor a signal, and waits until no process is left of those below it.
async fn until_all_end(local: &Local, signal: Signal) -> Result<()> {
    let all = descendants(local.supervisor().pid());
    local.supervisor().signal(signal)?;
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
