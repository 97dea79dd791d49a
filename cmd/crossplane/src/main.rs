//! Flags and wiring.

mod admission_files;
mod apis;
mod cli;
mod init;
mod kubeconfig;
mod logging;
mod preflight;
mod render;
mod replica;
mod supervise;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tracing::Level;

use self::cli::{Action, Surroundings};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The upstream release whose behaviour this one matches.
const UPSTREAM_VERSION: &str = "v2.3.4";

/// Upstream's Lease. Holding the same one is what keeps the two from writing at once.
const LEASE: &str = "crossplane-leader-election-core";

fn main() -> ExitCode {
    let invocation = cli::parse(std::env::args_os(), Surroundings::detect())
        .unwrap_or_else(|error| error.exit());
    let level = match invocation.action {
        _ if invocation.log.debug => Level::DEBUG,
        // A supervisor tells its user what happens in its own words.
        Action::Supervise { .. } => Level::WARN,
        _ => Level::INFO,
    };
    logging::init(invocation.log.log_format, level);
    for notice in &invocation.notices {
        tracing::warn!("{notice}");
    }
    let failure = match invocation.action {
        Action::Preflight(_) => ExitCode::from(preflight::ERROR),
        _ => ExitCode::FAILURE,
    };
    match run(invocation.action) {
        Ok(code) => code,
        Err(error) => {
            logging::fatal(
                invocation.log.log_format,
                &crossplane_cluster::describe(error.as_ref()),
            );
            render::exit_code(&error).map_or(failure, ExitCode::from)
        }
    }
}

fn run(action: Action) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let mut code = ExitCode::SUCCESS;
    let outcome = match action {
        Action::Init(flags) => runtime.block_on(init::core(&flags)),
        Action::Replica(flags) => runtime.block_on(replica::run(replica::core::start(&flags))),
        Action::RbacInit(flags) => runtime.block_on(init::rbac(&flags)),
        Action::RbacManager(flags) => runtime.block_on(replica::run(replica::rbac::start(&flags))),
        Action::Supervise { flags, passed_on } => {
            runtime.block_on(supervise::run(&flags, &passed_on))
        }
        Action::AdmissionFiles(flags) => runtime.block_on(admission_files::run(&flags)),
        Action::Apis(flags) => runtime.block_on(apis::run(&flags)),
        Action::Preflight(flags) => {
            let verdict = runtime.block_on(preflight::run(&flags));
            verdict.map(|verdict| code = verdict)
        }
        Action::Render(flags) => runtime.block_on(render::run(&flags)),
        Action::InstallPrograms => install_programs(),
    };
    // A hung task must not keep the process alive.
    runtime.shutdown_background();
    outcome.map(|()| code)
}

fn install_programs() -> Result<()> {
    let folder = crossplane_local::programs::install()?;
    say(format_args!(
        "Local mode is ready to run. What was missing is now in {}",
        folder.display()
    ));
    Ok(())
}

/// Prints a line. A reader that has gone, as `head` does, is no reason to stop a control plane.
fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
