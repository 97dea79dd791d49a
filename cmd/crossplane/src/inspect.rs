//! The commands that only read: each turns flags into a request, and prints the answer.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use crossplane_inspect::commands::status::Health;
use crossplane_inspect::commands::{explain, status, wait};
use crossplane_inspect::explain::show::Style;

use crate::cli::{ExplainFlags, StatusFlags, WaitFlags};
use crate::replica::rbac;
use crate::{LEASE, terminal};

pub async fn explain(flags: &ExplainFlags) -> Result<()> {
    let target = flags.subject.target()?;
    let request = explain::Request {
        kind: &target.kind,
        name: target.name.as_deref(),
        format: flags.output.into(),
        style: Style {
            palette: terminal::palette(),
            all: flags.all,
        },
    };
    let output = explain::run(&flags.view.open().await?, &request).await?;
    for warning in &output.warnings {
        terminal::remark(warning);
    }
    terminal::print(&output.text)
}

pub async fn status(flags: &StatusFlags) -> Result<ExitCode> {
    let request = status::Request {
        namespace: flags.namespace.as_deref(),
        leases: &[LEASE, rbac::LEASE],
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    let view = flags.cluster.view(request.namespace).await?;
    let output = status::run(&view, &request).await;
    terminal::print(&output.text)?;
    match output.health {
        Health::Healthy => Ok(ExitCode::SUCCESS),
        Health::Unhealthy => Ok(ExitCode::FAILURE),
        Health::Unknown => bail!("some reads failed, so this is not the whole picture"),
    }
}

pub async fn wait(flags: &WaitFlags) -> Result<ExitCode> {
    let target = flags.subject.target()?;
    let name = target.name.as_deref();
    let request = wait::Request {
        kubeconfig: &flags.view.cluster.user_kubeconfig(),
        namespace: flags.view.namespace.as_deref(),
        kind: &target.kind,
        name: name.context("name the object to wait for, as KIND/NAME")?,
        goal: flags.goal.into(),
        timeout: flags.timeout,
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    let output = wait::run(&request, terminal::remark).await?;
    terminal::print(&output.text)?;
    Ok(u8::from(!output.is_met).into())
}
