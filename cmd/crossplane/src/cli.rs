//! The command line.

mod admission_files;
mod apis;
mod cluster;
mod explain;
mod functions;
mod inert;
mod init;
mod packages;
mod ports;
mod preflight;
mod preview;
mod rbac;
mod replica;
mod start;
#[cfg(test)]
mod tests;
mod values;

use std::{env, ffi::OsString, fmt::Display, path::Path};

use clap::{
    Arg, ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand,
    error::ErrorKind, parser::ValueSource,
};
use clap_complete::Shell;

use self::replica::ReplicaFlags;
pub use self::{
    admission_files::AdmissionFilesFlags,
    apis::{ApisFlags, Output},
    cluster::{ClusterFlags, ViewFlags},
    explain::{Drawing, ExplainFlags, Format, Goal, StatusFlags, WaitFlags},
    functions::RenderFlags,
    init::InitFlags,
    ports::{Addresses, Listen},
    preflight::{PreflightFlags, rehearse},
    preview::{DiffFlags, DiffOutput, Reaching, RenderFilesFlags, RenderOutput},
    rbac::{RbacFlags, RbacInitFlags},
    replica::{Candidacy, Election},
    start::StartFlags,
};
use crate::{UPSTREAM_VERSION, VERSION, logging};

/// Crossplane's core, highly available by default
#[derive(Parser)]
#[command(
    name = "crossplane",
    args_override_self = true,
    disable_version_flag = true
)]
struct Cli {
    #[command(flatten)]
    log: LogFlags,
    #[command(subcommand)]
    group: Group,
}

#[derive(Args)]
#[command(next_help_heading = "Logs")]
pub struct LogFlags {
    /// Log in detail
    #[arg(long, short, global = true)]
    pub debug: bool,
    /// How to write logs, which go to standard error
    #[arg(
        long,
        global = true,
        env = "LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    pub log_format: logging::Format,
}

#[derive(Subcommand)]
enum Group {
    /// Run the control plane
    #[command(subcommand)]
    Core(Core),
    /// Run the RBAC manager, which grants access to the kinds that XRDs and providers define
    #[command(subcommand)]
    Rbac(Rbac),
    /// Prepare this machine for local mode
    #[command(subcommand)]
    Local(Local),
    /// Print the script with which a shell completes commands and flags
    #[command(alias = "completions")]
    Completion { shell: Shell },
    /// Commands that other programs run
    #[command(subcommand)]
    Internal(Internal),
}

#[derive(Subcommand)]
enum Core {
    /// Run one replica in a pod, or supervise several outside one
    Start(Box<StartFlags>),
    /// Give a cluster the certificates, CRDs and webhook configuration that replicas need
    Init(Box<InitFlags>),
    /// Show what applying files would create, change and delete. Exits with 1 for changes, 2 for an error
    Diff(Box<DiffFlags>),
    /// Show what files compose, with no cluster. Exits with 1 if they would be refused or fail, 2 for an error
    Render(Box<RenderFilesFlags>),
    /// Draw the tree of a claim or XR with its root cause, or list the connection details of a Composition, XRD or KIND
    Explain(Box<ExplainFlags>),
    /// Show the replicas, the leader, webhooks, certificates, packages and XRs. Exits with 1 for a problem, 2 for an error
    Status(Box<StatusFlags>),
    /// Wait for a claim, XR or package to be ready or gone. Exits with 1 on a timeout, 2 for an error
    Wait(Box<WaitFlags>),
    /// List a provider's APIs with their state and the reason, or preview a list against a package
    Apis(Box<ApisFlags>),
    /// Write the files from which an API server registers the webhooks, or check who has loaded them
    AdmissionManifests(Box<AdmissionFilesFlags>),
    /// Say what a move between this core and upstream's would change or break. It only reads
    Preflight(Box<PreflightFlags>),
}

#[derive(Subcommand)]
enum Rbac {
    /// Run one replica
    Start(Box<RbacFlags>),
    /// Wait until `core init` has installed the CRDs
    Init(RbacInitFlags),
}

#[derive(Subcommand)]
enum Local {
    /// Fetch etcd, kube-apiserver, kube-controller-manager and kubectl
    Install,
}

#[derive(Subcommand)]
enum Internal {
    /// Render one composite resource or Operation for Crossplane's CLI, from protobuf on standard input
    Render(RenderFlags),
}

/// A command line that makes sense.
pub struct Invocation {
    pub log: LogFlags,
    /// What was asked for and will not happen.
    pub notices: Vec<String>,
    pub action: Action,
}

pub enum Action {
    Init(Box<InitFlags>),
    Replica(Box<StartFlags>),
    Supervise {
        flags: Box<StartFlags>,
        /// The arguments that every replica is given as they are.
        passed_on: Vec<OsString>,
    },
    RbacInit(RbacInitFlags),
    RbacManager(Box<RbacFlags>),
    Explain(Box<ExplainFlags>),
    Status(Box<StatusFlags>),
    Wait(Box<WaitFlags>),
    Diff(Box<DiffFlags>),
    RenderFiles(Box<RenderFilesFlags>),
    Completion(Shell),
    Apis(Box<ApisFlags>),
    AdmissionFiles(Box<AdmissionFilesFlags>),
    Preflight(Box<PreflightFlags>),
    InstallPrograms,
    Render(RenderFlags),
}

impl Action {
    /// The exit code for an error. It is 2 where 1 is one of the command's answers.
    pub fn failure_code(&self) -> u8 {
        match self {
            Self::Diff(_)
            | Self::Preflight(_)
            | Self::RenderFiles(_)
            | Self::Status(_)
            | Self::Wait(_) => 2,
            _ => 1,
        }
    }
}

/// What the environment says about where this process runs.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub in_pod: bool,
    pub ambient_kubeconfig: bool,
}

impl Surroundings {
    pub fn detect() -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        Self {
            in_pod: is_set("KUBERNETES_SERVICE_HOST"),
            ambient_kubeconfig: is_set("KUBECONFIG"),
        }
    }

    /// Checks that a command without `--kubeconfig` can only mean the pod's own cluster.
    fn check_cluster(self, kubeconfig: Option<&Path>) -> Result<(), &'static str> {
        match (self.in_pod, self.ambient_kubeconfig) {
            _ if kubeconfig.is_some() => Ok(()),
            (true, false) => Ok(()),
            (true, true) => Err(
                "KUBECONFIG is set, but is never used: name the cluster with \
                 --kubeconfig FILE, or unset it to use this pod's cluster",
            ),
            (false, _) => Err(
                "name the cluster with --kubeconfig FILE: the ambient kubeconfig \
                 is never used, since it may be production",
            ),
        }
    }
}

/// Reads `args`, which begin with the program's name, and the variables that stand for flags.
pub fn parse(
    args: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    surroundings: Surroundings,
) -> Result<Invocation, clap::Error> {
    interpret(&command().try_get_matches_from(args)?, surroundings)
}

fn interpret(root: &ArgMatches, surroundings: Surroundings) -> Result<Invocation, clap::Error> {
    let Cli { log, group } = Cli::from_arg_matches(root)?;
    let mut matches = root;
    while let Some((_, inner)) = matches.subcommand() {
        matches = inner;
    }

    let (action, notices) = match group {
        Group::Local(Local::Install) => (Action::InstallPrograms, Vec::new()),
        Group::Internal(Internal::Render(flags)) => (Action::Render(flags), Vec::new()),
        Group::Core(Core::Preflight(flags)) => (Action::Preflight(flags), Vec::new()),
        Group::Rbac(Rbac::Init(flags)) => {
            surroundings
                .check_cluster(flags.kubeconfig.as_deref())
                .map_err(refusal)?;
            (Action::RbacInit(flags), Vec::new())
        }
        Group::Rbac(Rbac::Start(flags)) => {
            surroundings
                .check_cluster(flags.cluster.kubeconfig.as_deref())
                .map_err(refusal)?;
            flags.election.timings().map_err(refusal)?;
            flags.ports.addresses(None).map_err(refusal)?;
            (
                Action::RbacManager(flags),
                inert::notices(&inert::of_rbac(), matches),
            )
        }
        Group::Completion { shell } => (Action::Completion(shell), Vec::new()),
        Group::Core(Core::Diff(flags)) => (Action::Diff(flags), Vec::new()),
        Group::Core(Core::Render(flags)) => (Action::RenderFiles(flags), Vec::new()),
        Group::Core(Core::Explain(flags)) => (Action::Explain(flags), Vec::new()),
        Group::Core(Core::Status(flags)) => (Action::Status(flags), Vec::new()),
        Group::Core(Core::Wait(flags)) => (Action::Wait(flags), Vec::new()),
        Group::Core(Core::Apis(flags)) => (Action::Apis(flags), Vec::new()),
        Group::Core(Core::AdmissionManifests(flags)) => {
            flags.check_consistent().map_err(refusal)?;
            if flags.check {
                surroundings
                    .check_cluster(flags.kubeconfig.as_deref())
                    .map_err(refusal)?;
            }
            (Action::AdmissionFiles(flags), Vec::new())
        }
        Group::Core(Core::Init(flags)) => {
            flags
                .registration
                .check(&flags.installation)
                .map_err(refusal)?;
            surroundings
                .check_cluster(flags.installation.kubeconfig.as_deref())
                .map_err(refusal)?;
            (
                Action::Init(flags),
                inert::notices(&inert::of_init(), matches),
            )
        }
        Group::Core(Core::Start(flags)) => {
            flags.check(surroundings).map_err(refusal)?;
            let enforces_usages =
                flags.installation.enable_webhooks && flags.replica.reconciling.enable_usages;
            let mut notices: Vec<_> = flags.replica.packaging.notices(enforces_usages).collect();
            let mut without_effect = inert::of_start();
            let action = if flags.supervises(surroundings) {
                without_effect.extend(inert::of_supervisor());
                Action::Supervise {
                    flags,
                    passed_on: passed_on(matches),
                }
            } else {
                without_effect.extend(inert::of_replica(flags.deployment.is_some()));
                Action::Replica(flags)
            };
            notices.extend(inert::notices(&without_effect, matches));
            (action, notices)
        }
    };
    Ok(Invocation {
        log,
        notices,
        action,
    })
}

fn command() -> clap::Command {
    let version = Arg::new("version")
        .long("version")
        .short('v')
        .global(true)
        .action(ArgAction::Version)
        .help("Print our version, and the upstream version that it matches");
    let extend = |flags: Vec<Arg>| {
        move |command: clap::Command| {
            command
                .display_name("crossplane")
                .args(flags)
                .mut_args(values::go_style_switch)
        }
    };
    Cli::command()
        .version(&*format!("{VERSION} (matches upstream {UPSTREAM_VERSION})").leak())
        .propagate_version(true)
        .next_help_heading(None)
        .arg(version)
        .mut_args(values::go_style_switch)
        .mut_subcommand("core", |core| {
            core.mut_subcommand("start", extend(inert::of_start()))
                .mut_subcommand("init", extend(inert::of_init()))
        })
        .mut_subcommand("rbac", |rbac| {
            rbac.mut_subcommand("start", extend(inert::of_rbac()))
        })
}

/// The script with which a shell completes commands, flags and their fixed values.
pub fn completion(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "crossplane", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// The variables that a supervisor does not obey, and that its replicas must not either.
pub fn withheld_variables() -> Vec<OsString> {
    let flags = inert::of_supervisor();
    flags
        .iter()
        .filter_map(|flag| Some(flag.get_env()?.to_owned()))
        .collect()
}

/// Spells out again the replica and log flags that were given. Variables are inherited.
fn passed_on(matches: &ArgMatches) -> Vec<OsString> {
    let flags = LogFlags::augment_args(ReplicaFlags::augment_args(clap::Command::new("replica")));
    let spell = |flag: &Arg| {
        let id = flag.get_id().as_str();
        if matches.value_source(id)? != ValueSource::CommandLine {
            return None;
        }
        let name = format!("--{}=", flag.get_long()?);
        let spelt = move |value| OsString::from_iter([name.as_ref(), value]);
        Some(matches.get_raw(id)?.map(spelt))
    };
    flags.get_arguments().filter_map(spell).flatten().collect()
}

fn refusal(message: impl Display) -> clap::Error {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message:#}\n"))
}
