//! The walk-throughs of the README and of `docs/tasks/functions.md`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Local, ObjectExt, Ref, binary, shared};
use crossplane_testkit::eventually;
use regex::Regex;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::READY;

const README: &str = include_str!("../../../README.md");

/// The reader's second terminal, in what looks like a checkout where `make run` is running.
pub struct Terminal {
    checkout: TempDir,
    exports: String,
}

impl Terminal {
    pub fn beside(local: &Local, exports: &str) -> Result<Self> {
        let checkout = TempDir::new()?;
        let at = |path| checkout.path().join(path);
        let manifests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../manifests");
        fs::create_dir_all(at(".tools/bin"))?;
        symlink(binary()?.canonicalize()?, at(".tools/bin/crossplane"))?;
        symlink(local.state_dir(), at(".state"))?;
        symlink(manifests, at("manifests"))?;
        Ok(Self {
            checkout,
            exports: exports.to_owned(),
        })
    }

    /// Where the commands run.
    pub fn folder(&self) -> &Path {
        self.checkout.path()
    }

    pub async fn run(&self, commands: &str) -> Result<Output> {
        let output = Command::new("sh")
            .args(["-ec", &format!("{}\n{commands}", self.exports)])
            .current_dir(&self.checkout)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.checkout.path())
            .kill_on_drop(true)
            .output();
        Ok(output.await?)
    }

    pub async fn succeed(&self, commands: &str) -> Result<()> {
        let output = self.run(commands).await?;
        ensure!(output.status.success(), "{commands}\ngave {output:#?}");
        Ok(())
    }
}

#[tokio::test]
async fn the_readmes_commands_do_what_it_says_and_the_status_stays_good() -> Result<()> {
    let mut sections = README.split("\n## ");
    let section = sections.find(|it| it.starts_with("The first five minutes"));
    let section = section.context("the README has no walk-through")?;
    let exports = section.lines().find(|it| it.starts_with("export "));
    let local = Local::start(&[]).await?;
    let terminal = Terminal::beside(&local, exports.context("it exports nothing")?)?;

    let generated = Regex::new(r"payments-\w{5}\b")?;
    let masked = |text: &str| generated.replace_all(text.trim(), "").into_owned();
    for block in section.split("```").skip(1).step_by(2) {
        if let Some(commands) = block.strip_prefix("sh\n") {
            terminal.succeed(commands).await?;
        } else {
            let session = block.strip_prefix("console\n$ ");
            let (command, shown) = session.and_then(|it| it.split_once('\n')).context(block)?;
            let output = terminal.run(command).await?;
            let printed = String::from_utf8_lossy(&output.stdout);
            assert_eq!(masked(&printed), masked(shown), "{output:#?}");
        }
        let status = || terminal.succeed("crossplane core status");
        eventually("a status with no problem", status).await?;
    }

    let cluster = local.cluster().await?;
    let core = Ref::new("apps/v1", "Deployment", "crossplane").within("crossplane-system");
    let version = &cluster.get(&core).await?["metadata"]["labels"]["app.kubernetes.io/version"];
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
    let guard = Ref::webhooks("crossplane-rollback-guard");
    let is_armed = |it: &serde_json::Value| !it.items("/webhooks").is_empty();
    cluster.until(&guard, "to be armed", is_armed).await?;
    let status = terminal.run("crossplane core status").await?;
    let shown = String::from_utf8_lossy(&status.stdout);
    assert!(status.status.success(), "{status:#?}");
    for configuration in ["crossplane-guards", "crossplane-owners", &guard.name] {
        assert!(shown.contains(configuration), "{shown}");
    }

    let quota = Ref::new("v1", "ResourceQuota", "payments").within("team-payments");
    assert_eq!(cluster.get(&quota).await?["spec"]["hard"]["cpu"], "32");
    terminal
        .succeed("kubectl delete workspace payments")
        .await?;
    cluster.until_gone(&quota).await
}

#[tokio::test]
async fn a_site_gets_what_both_of_its_steps_want() -> Result<()> {
    let cluster = shared().await?;
    for file in [
        include_str!("../../../manifests/examples/pipeline/definition.yaml"),
        include_str!("../../../manifests/examples/pipeline/composition.yaml"),
        include_str!("../../../manifests/examples/pipeline/site.yaml"),
    ] {
        cluster.apply_yaml(file).await?;
    }
    let site = Ref::new("platform.example.org/v1", "Site", "hello").within("default");
    let ready = cluster.until_condition(&site, "Ready", READY).await?;
    let page = Ref::new("v1", "ConfigMap", ready.text("/status/page")).within("default");
    assert_eq!(
        cluster.get(&page).await?["data"]["index.html"],
        "<h1>Hello</h1>"
    );
    cluster.composed(&site, "account").await.map(drop)
}
