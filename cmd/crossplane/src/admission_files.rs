//! `core admission-manifests`: the files that register the webhooks, and who has loaded them.

use anyhow::{Context, Result};
use crossplane_install::admission_files::{Hooks, Plan, Request, advice, check, written_hash};
use crossplane_runtime::kubeconfig;
use tracing::warn;

use crate::cli::AdmissionFilesFlags;
use crate::terminal::say;

pub async fn run(flags: &AdmissionFilesFlags) -> Result<()> {
    let plan = plan(flags)?;
    if !flags.check {
        return write(&plan.context("there is no --url to write")?, flags);
    }
    let hash = match plan {
        Some(plan) => plan.hash,
        None => written_hash(&flags.out)?,
    };
    let config = kubeconfig::load(flags.kubeconfig.as_deref()).await?;
    let report = check::run(&config, &hash, &flags.server).await?;
    report.lines().into_iter().for_each(say);
    Ok(report.verdict()?)
}

fn plan(flags: &AdmissionFilesFlags) -> Result<Option<Plan>> {
    let Some((url, ca_file)) = flags.url.as_ref().zip(flags.ca_file.as_ref()) else {
        return Ok(None);
    };
    let plan = Plan::new(&Request {
        url: &url.to_string(),
        ca_file,
        hooks: if flags.only_usages {
            Hooks::Usages
        } else {
            Hooks::All
        },
        out: &flags.out,
        server_dir: flags.server_dir.as_deref(),
        merge: flags.merge.as_deref(),
    })?;
    for notice in advice::url_warning(url).iter().chain(&plan.notices) {
        warn!("{notice}");
    }
    Ok(Some(plan))
}

fn write(plan: &Plan, flags: &AdmissionFilesFlags) -> Result<()> {
    let lines = advice::instructions(plan, &plan.write()?, flags.target_version);
    lines.into_iter().for_each(say);
    Ok(())
}
