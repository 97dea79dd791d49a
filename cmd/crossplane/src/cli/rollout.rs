//! The commands under `core rollout`, and their flags.

use std::time::Duration;

use clap::{Args, Subcommand};

use super::ClusterFlags;
use super::explain::Format;
use super::values::duration;

#[derive(Subcommand)]
pub enum RolloutCommand {
    /// Show where a rollout stands, or list all. Exits with 1 if one has stopped, 2 for an error
    Status(RolloutStatusFlags),
    /// List a Composition's revisions and who is on each, or compare two. It needs no rollout
    History(HistoryFlags),
    /// Let the step that waits begin
    Approve(ApproveFlags),
    /// Stop an unfinished rollout, and bring its composite resources back to the stable revision
    Undo(RolloutFlags),
    /// Try a halted or rolled-back revision again, from the first step
    Retry(RolloutFlags),
}

#[derive(Args)]
pub struct RolloutFlags {
    /// The CompositionRollout, or its Composition
    pub name: String,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Args)]
pub struct RolloutStatusFlags {
    /// The CompositionRollout, or its Composition
    pub name: Option<String>,

    /// Follow it until it is complete or has stopped. Progress goes to standard error
    #[arg(long, short, requires = "name")]
    pub watch: bool,

    /// When to give up watching, and exit with 1 [default: never]
    #[arg(long, requires = "watch", value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,

    /// How to print it
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Format,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Args)]
pub struct HistoryFlags {
    /// Show the difference between two revisions, each given by its number or its name
    #[arg(long, num_args = 2, value_names = ["FROM", "TO"], action = clap::ArgAction::Set)]
    pub diff: Vec<String>,

    /// Name every composite resource
    #[arg(long, conflicts_with = "diff")]
    pub all: bool,

    /// How to print it
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Format,

    #[command(flatten)]
    pub rollout: RolloutFlags,
}

#[derive(Args)]
pub struct ApproveFlags {
    /// Approve only if this is the candidate's name
    #[arg(long, value_name = "NAME")]
    pub revision: Option<String>,

    /// Approve this step, counted from 1, even before it waits
    #[arg(long, value_name = "NUMBER")]
    pub step: Option<i32>,

    #[command(flatten)]
    pub rollout: RolloutFlags,
}
