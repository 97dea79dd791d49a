//! `core admission-manifests`: the files that register the webhooks, and who has loaded them.

mod check;

use anyhow::{Context, Result};
use crossplane_install::admission_files::{Hooks, Plan, Request, written_hash};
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
    check::run(&hash, flags.kubeconfig.as_deref(), &flags.server).await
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
    let labels = url.host().unwrap_or_default().split('.');
    if labels.skip(2).take(1).eq(["svc"]) {
        warn!("{url} names a Service, which most API servers cannot resolve");
    }
    for notice in &plan.notices {
        warn!("{notice}");
    }
    Ok(Some(plan))
}

fn write(plan: &Plan, flags: &AdmissionFilesFlags) -> Result<()> {
    let written = plan.write()?;
    if written.is_empty() {
        say("The files are up to date");
    }
    for path in written {
        say(format_args!("Wrote {}", path.display()));
    }
    say(format_args!(
        "\nStart each API server, of Kubernetes {} or later, with:\n  --admission-control-config-file={}",
        flags.target_version,
        plan.configuration.display()
    ));
    if let Some(gate) = flags.target_version.feature_gate() {
        say(format_args!("  {gate}"));
    }
    say(format_args!("It will then report {}", plan.hash));
    if plan.is_from_scratch {
        say(
            "\nAn API server takes only one such file. If yours has that flag already, first run this again \
             with --merge and the file that it names, or it loses those settings.",
        );
    }
    Ok(())
}
