//! `core preflight`: what a move to another core would change or break. It only reads.

mod observe;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use crossplane_cluster::Reader;
use crossplane_migration::preflight::assess;

use crate::cli::{Output, PreflightFlags, rehearse};
use crate::logging::printable;
use crate::{kubeconfig, say};

pub async fn run(flags: &PreflightFlags) -> Result<ExitCode> {
    let config = kubeconfig::of_user(&flags.cluster).await?;
    let reader = Reader::new(kubeconfig::unmetered_client(&config)?);
    let report = assess(&observe::cluster(&reader, flags).await?, flags.to, rehearse);
    let lines = match flags.output {
        Output::Json => {
            let json = serde_json::to_string_pretty(&report)?;
            json.lines().map(str::to_owned).collect()
        }
        Output::Table => text::lines(&report, flags.all),
    };
    for line in lines {
        say(printable(&line));
    }
    Ok(if report.safe {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
