//! The tree of commands, and the flags that all of them take.

use clap::{Arg, ArgAction, Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::{
    AdmissionFilesFlags, ApisFlags, ConvertFlags, DiffFlags, ExplainFlags, InitFlags,
    PreflightFlags, RbacFlags, RbacInitFlags, RenderFilesFlags, RenderFlags, RolloutCommand,
    SandboxFlags, StartFlags, StatusFlags, TestFlags, TimelineFlags, WaitFlags, help, inert,
    values,
};
use crate::logging;
use crate::version::{UPSTREAM_VERSION, VERSION};

/// Crossplane's core, highly available by default
#[derive(Parser)]
#[command(
    name = "crossplane",
    args_override_self = true,
    disable_version_flag = true
)]
pub(super) struct Cli {
    #[command(flatten)]
    pub log: LogFlags,
    #[command(subcommand)]
    pub group: Group,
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
pub(super) enum Group {
    /// Inspect, preview and test a platform, and run the control plane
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
    Completion {
        /// The shell that the script is for
        shell: Shell,
    },
    /// Commands that other programs run
    #[command(subcommand)]
    Internal(Internal),
}

#[derive(Subcommand)]
pub(super) enum Core {
    /// Run one replica in a pod, or supervise several outside one
    Start(Box<StartFlags>),
    /// Give a cluster the certificates, CRDs and webhook configuration that replicas need
    Init(Box<InitFlags>),
    /// Show what applying files would create, change and delete. Exits with 1 for changes, 2 for an error
    Diff(Box<DiffFlags>),
    /// Show what files compose, with no cluster. Exits with 1 if they would be refused or fail, 2 for an error
    Render(Box<RenderFilesFlags>),
    /// Play scenarios through in memory, and check what they expect. Exits with 1 if one fails, 2 for an error
    Test(Box<TestFlags>),
    /// Print Compositions in Resources mode as pipelines. Exits with 1 if the result differs in effect, 2 for an error
    Convert(Box<ConvertFlags>),
    /// Draw the tree of a claim or XR with its root cause, or list the connection details of a Composition, XRD or KIND
    Explain(Box<ExplainFlags>),
    /// Show what has happened to a claim or XR and its resources: edits, revisions, holds, and deletions with their causes
    History(Box<TimelineFlags>),
    /// Show the replicas, the leader, webhooks, certificates, packages and XRs, or with --all everything that needs a person. Exits with 1 for a problem, 2 for an error
    Status(Box<StatusFlags>),
    /// Wait for claims, XRs or packages to be ready or gone. Exits with 1 on a timeout, 2 for an error
    Wait(Box<WaitFlags>),
    /// Show and steer the staged rollout of a Composition's edits
    #[command(subcommand)]
    Rollout(Box<RolloutCommand>),
    /// List a provider's APIs with their state and the reason, or preview a list against a package
    Apis(Box<ApisFlags>),
    /// Write the files from which an API server registers the webhooks, or check who has loaded them
    AdmissionManifests(Box<AdmissionFilesFlags>),
    /// Say what a move between this core and upstream's would change or break. It only reads
    Preflight(Box<PreflightFlags>),
}

#[derive(Subcommand)]
pub(super) enum Rbac {
    /// Run one replica
    Start(Box<RbacFlags>),
    /// Wait until `core init` has installed the CRDs
    Init(RbacInitFlags),
}

#[derive(Subcommand)]
pub(super) enum Local {
    /// Fetch etcd, kube-apiserver, kube-controller-manager, kubectl and bubblewrap
    Install,
}

#[derive(Subcommand)]
pub(super) enum Internal {
    /// Render one composite resource or Operation for Crossplane's CLI, from protobuf on standard input
    Render(RenderFlags),
    /// Carry the connections of a package that runs in a sandbox
    #[command(hide = true)]
    Sandbox(SandboxFlags),
}

pub(super) fn command() -> clap::Command {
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
    help::extend(Cli::command())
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
