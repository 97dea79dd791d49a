//! `core preflight`: what a move to another core would change or break. It only reads.

mod observe;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use crossplane_migration::preflight::assess;
use serde_json::json;

use crate::cli::{Output, PreflightFlags, rehearse};
use crate::terminal;

pub async fn run(flags: &PreflightFlags) -> Result<ExitCode> {
    let config = flags.cluster.user_kubeconfig().load().await?;
    let report = assess(&observe::cluster(&config, flags).await?, flags.to, rehearse);
    terminal::print(&match flags.output {
        Output::Json => crossplane_object::text::json(&json!(report)),
        Output::Table => text::render(&report, flags.all, terminal::palette()),
    })?;
    Ok(if report.safe {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
