//! From a command line to what is to be done, unless its flags contradict each other.

use std::ffi::OsString;

use anyhow::Error;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, FromArgMatches};
use clap_complete::Shell;
use crossplane_runtime::kubeconfig::Environment;

use super::cluster::check_named;
use super::commands::{Cli, Core, Group, Internal, Local, LogFlags, Rbac, command};
use super::replica::ReplicaFlags;
use super::{
    AdmissionFilesFlags, ApisFlags, ConvertFlags, DiffFlags, ExplainFlags, InitFlags,
    PreflightFlags, RbacFlags, RbacInitFlags, RenderFilesFlags, RenderFlags, RolloutCommand,
    SandboxFlags, StartFlags, StatusFlags, TestFlags, TimelineFlags, WaitFlags, help, inert,
};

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
    History(Box<TimelineFlags>),
    Status(Box<StatusFlags>),
    Wait(Box<WaitFlags>),
    Rollout(Box<RolloutCommand>),
    Diff(Box<DiffFlags>),
    RenderFiles(Box<RenderFilesFlags>),
    Completion(Shell),
    Apis(Box<ApisFlags>),
    AdmissionFiles(Box<AdmissionFilesFlags>),
    Preflight(Box<PreflightFlags>),
    InstallPrograms,
    Render(RenderFlags),
    Sandbox(SandboxFlags),
    Test(Box<TestFlags>),
    Convert(Box<ConvertFlags>),
}

impl Action {
    /// The exit code for an error. It is 2 where 1 is one of the command's answers.
    pub fn failure_code(&self) -> u8 {
        match self {
            Self::Diff(_)
            | Self::Preflight(_)
            | Self::RenderFiles(_)
            | Self::Rollout(_)
            | Self::Test(_)
            | Self::Convert(_)
            | Self::Status(_)
            | Self::Wait(_) => 2,
            _ => 1,
        }
    }
}

/// Reads `args`, which begin with the program's name, and the variables that stand for flags.
pub fn parse(
    args: impl IntoIterator<Item = impl Into<OsString> + Clone>,
    environment: Environment,
) -> Result<Invocation, clap::Error> {
    let args: Vec<OsString> = args.into_iter().map(Into::into).collect();
    let mut root = command();
    let matches = root.try_get_matches_from_mut(&args).map_err(|error| {
        let words = args.iter().skip(1).filter_map(|it| it.to_str());
        let words: Vec<_> = words.skip_while(|it| it.starts_with('-')).collect();
        match help::directions(&root, &words) {
            Some(directions) if error.kind() == ErrorKind::InvalidSubcommand => {
                let message = format!("there is no command {:?}\n\n{directions}\n", words[0]);
                clap::Error::raw(error.kind(), message)
            }
            _ => error,
        }
    });
    interpret(&matches?, environment)
}

pub(super) fn interpret(
    root: &ArgMatches,
    environment: Environment,
) -> Result<Invocation, clap::Error> {
    let Cli { log, group } = Cli::from_arg_matches(root)?;
    let mut matches = root;
    while let Some((_, inner)) = matches.subcommand() {
        matches = inner;
    }

    let action = match group {
        Group::Core(Core::Start(flags)) if flags.supervises(environment) => Action::Supervise {
            flags,
            passed_on: passed_on(matches),
        },
        Group::Core(Core::Start(flags)) => Action::Replica(flags),
        Group::Core(Core::Init(flags)) => Action::Init(flags),
        Group::Core(Core::Diff(flags)) => Action::Diff(flags),
        Group::Core(Core::Render(flags)) => Action::RenderFiles(flags),
        Group::Core(Core::Test(flags)) => Action::Test(flags),
        Group::Core(Core::Convert(flags)) => Action::Convert(flags),
        Group::Internal(Internal::Sandbox(flags)) => Action::Sandbox(flags),
        Group::Core(Core::Explain(flags)) => Action::Explain(flags),
        Group::Core(Core::History(flags)) => Action::History(flags),
        Group::Core(Core::Status(flags)) => Action::Status(flags),
        Group::Core(Core::Wait(flags)) => Action::Wait(flags),
        Group::Core(Core::Rollout(command)) => Action::Rollout(command),
        Group::Core(Core::Apis(flags)) => Action::Apis(flags),
        Group::Core(Core::AdmissionManifests(flags)) => Action::AdmissionFiles(flags),
        Group::Core(Core::Preflight(flags)) => Action::Preflight(flags),
        Group::Rbac(Rbac::Start(flags)) => Action::RbacManager(flags),
        Group::Rbac(Rbac::Init(flags)) => Action::RbacInit(flags),
        Group::Local(Local::Install) => Action::InstallPrograms,
        Group::Completion { shell } => Action::Completion(shell),
        Group::Internal(Internal::Render(flags)) => Action::Render(flags),
    };
    check(&action, environment)
        .map_err(|why| clap::Error::raw(ErrorKind::ArgumentConflict, format!("{why:#}\n")))?;
    Ok(Invocation {
        log,
        notices: notices(&action, matches),
        action,
    })
}

/// Refuses flags that contradict each other or the environment.
fn check(action: &Action, environment: Environment) -> Result<(), Error> {
    match action {
        Action::Replica(flags) | Action::Supervise { flags, .. } => flags.check(environment),
        Action::Init(flags) => {
            let installation = &flags.installation;
            flags.registration.check(installation)?;
            check_named(environment, installation.kubeconfig.as_deref())
        }
        Action::RbacInit(flags) => check_named(environment, flags.kubeconfig.as_deref()),
        Action::RbacManager(flags) => {
            check_named(environment, flags.cluster.kubeconfig.as_deref())?;
            flags.election.timings()?;
            flags.ports.addresses(None).map(drop)
        }
        Action::AdmissionFiles(flags) => {
            flags.check_consistent()?;
            if flags.check {
                check_named(environment, flags.kubeconfig.as_deref())?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// What was asked for and will not happen.
fn notices(action: &Action, matches: &ArgMatches) -> Vec<String> {
    let of_start = |flags: &StartFlags, unused: Vec<Arg>| {
        let enforces_usages =
            flags.installation.enable_webhooks && flags.replica.reconciling.enable_usages;
        let inert = inert::notices(&[inert::of_start(), unused].concat(), matches);
        let idle = flags.replica.packaging.notices(enforces_usages);
        idle.chain(inert).collect()
    };
    match action {
        Action::Replica(flags) => of_start(flags, inert::of_replica(flags.deployment.is_some())),
        Action::Supervise { flags, .. } => of_start(flags, inert::of_supervisor()),
        Action::Init(_) => inert::notices(&inert::of_init(), matches),
        Action::RbacManager(_) => inert::notices(&inert::of_rbac(), matches),
        _ => Vec::new(),
    }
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
