//! The command line. [`commands`] has the tree of commands, [`invocation`] interprets a line, and the
//! other modules have the flags.

mod admission_files;
mod apis;
mod cluster;
mod commands;
mod dry_run;
mod explain;
mod functions;
mod help;
mod inert;
mod init;
mod installation;
mod invocation;
mod packages;
mod ports;
mod preflight;
mod preview;
mod rbac;
#[cfg(test)]
mod reference;
mod replica;
mod rollout;
mod sandbox;
mod start;
#[cfg(test)]
mod tests;
mod values;

pub use self::admission_files::AdmissionFilesFlags;
pub use self::apis::ApisFlags;
pub use self::cluster::{ClusterFlags, ViewFlags};
pub use self::commands::completion;
pub use self::dry_run::dry_run;
pub use self::explain::{ExplainFlags, StatusFlags, TimelineFlags, WaitFlags};
pub use self::functions::RenderFlags;
pub use self::init::InitFlags;
pub use self::invocation::{Action, parse, withheld_variables};
pub use self::ports::{Addresses, Listen};
pub use self::preflight::PreflightFlags;
pub use self::preview::{
    ConvertFlags, DiffFlags, DiffOutput, FailOn, LiveFlags, OfflineFlags, Reaching,
    RenderFilesFlags, RenderOutput, TestFlags,
};
pub use self::rbac::{RbacFlags, RbacInitFlags};
pub use self::replica::{Candidacy, Election};
pub use self::rollout::{HistoryFlags, RolloutCommand, RolloutFlags, RolloutStatusFlags};
pub use self::sandbox::SandboxFlags;
pub use self::start::StartFlags;
