//! Flags and wiring.

mod admission_files;
mod cli;
mod init;
mod inspect;
mod lease;
mod logging;
mod preview;
mod render;
mod replica;
mod rollout;
mod scenarios;
mod supervise;
mod terminal;
mod traces;
mod version;

use std::process::{ExitCode, Termination};

use anyhow::{Context, Result};
use crossplane_runtime::kubeconfig::Environment;
use tracing::Level;

use self::cli::{Action, SandboxFlags};
use self::traces::Traces;

fn main() -> ExitCode {
    let invocation =
        cli::parse(std::env::args_os(), Environment::detect()).unwrap_or_else(|error| error.exit());
    let level = match invocation.action {
        _ if invocation.log.debug => Level::DEBUG,
        // A supervisor tells its user what happens in its own words.
        Action::Supervise { .. } => Level::WARN,
        _ => Level::INFO,
    };
    let traces = match invocation.action {
        Action::Replica(_) => Traces::start("crossplane"),
        Action::RbacManager(_) => Traces::start("crossplane-rbac-manager"),
        _ => Ok(None),
    };
    let exporter = traces.as_ref().ok().and_then(Option::as_ref);
    logging::init(invocation.log.log_format, level, exporter);
    // The variables may come from an operator's injection, and must not keep a control plane down.
    if let Err(error) = &traces {
        tracing::warn!(error = format!("{error:#}"), "No traces are exported");
    }
    for notice in &invocation.notices {
        tracing::warn!("{notice}");
    }
    let failure = invocation.action.failure_code();
    match run(invocation.action) {
        Ok(code) => code,
        Err(error) => {
            logging::fatal(
                invocation.log.log_format,
                &crossplane_runtime::describe(error.as_ref()),
            );
            render::exit_code(&error).unwrap_or(failure).into()
        }
    }
}

fn run(action: Action) -> Result<ExitCode> {
    match action {
        Action::Init(flags) => finish(init::core(&flags)),
        Action::Replica(flags) => finish(replica::run(replica::core::start(&flags))),
        Action::RbacInit(flags) => finish(init::rbac(&flags)),
        Action::RbacManager(flags) => finish(replica::run(replica::rbac::start(&flags))),
        Action::Supervise { flags, passed_on } => finish(supervise::run(&flags, &passed_on)),
        Action::AdmissionFiles(flags) => finish(admission_files::run(&flags)),
        Action::Apis(flags) => finish(inspect::apis(&flags)),
        Action::Preflight(flags) => finish(inspect::preflight(&flags)),
        Action::Diff(flags) => finish(preview::diff(&flags)),
        Action::RenderFiles(flags) => finish(preview::render(&flags)),
        Action::Test(flags) => finish(scenarios::run(&flags)),
        Action::Convert(flags) => finish(preview::convert(&flags)),
        Action::Sandbox(flags) => finish(run_in_sandbox(&flags)),
        Action::Explain(flags) => finish(inspect::explain(&flags)),
        Action::History(flags) => finish(inspect::history(&flags)),
        Action::Status(flags) => finish(inspect::status(&flags)),
        Action::Wait(flags) => finish(inspect::wait(&flags)),
        Action::Rollout(command) => finish(rollout::run(&command)),
        Action::Completion(shell) => {
            terminal::print(&cli::completion(shell)).map(Termination::report)
        }
        Action::Render(flags) => finish(render::run(&flags)),
        Action::InstallPrograms => install_programs().map(Termination::report),
    }
}

/// Runs a command to its end. One that chooses its exit code returns an `ExitCode`.
fn finish(command: impl Future<Output = Result<impl Termination>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(command);
    // A hung task must not keep the process alive.
    runtime.shutdown_background();
    outcome.map(Termination::report)
}

async fn run_in_sandbox(flags: &SandboxFlags) -> Result<ExitCode> {
    let status =
        crossplane_local::sandbox::inside::run(&flags.expose, &flags.reach, &flags.command).await?;
    Ok(status
        .code()
        .and_then(|it| u8::try_from(it).ok())
        .map_or(ExitCode::FAILURE, ExitCode::from))
}

fn install_programs() -> Result<()> {
    let folder = crossplane_local::programs::install()?;
    terminal::say(format_args!(
        "Local mode is ready to run. What was missing is now in {}",
        folder.display()
    ));
    Ok(())
}
