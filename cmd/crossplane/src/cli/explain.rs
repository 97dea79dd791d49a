//! The flags of `core explain`, `core history`, `core wait` and `core status`.

use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};
use crossplane_inspect::commands;
use crossplane_view::ObjectArgument;

use super::values::{dns_label, duration};
use super::{ClusterFlags, ViewFlags};

#[derive(Args)]
pub struct Subject {
    /// The object, by any name of its kind that kubectl knows
    #[arg(value_name = "KIND/NAME")]
    first: String,

    /// Its name, if the kind stands alone
    #[arg(value_name = "NAME")]
    second: Option<String>,
}

impl Subject {
    pub fn target(&self) -> Result<ObjectArgument> {
        Ok(ObjectArgument::parse(&self.first, self.second.as_deref())?)
    }
}

#[derive(Args)]
pub struct ExplainFlags {
    #[command(flatten)]
    pub subject: Subject,

    /// How to print it
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Drawing,

    /// Show every resource and key of a big tree
    #[arg(long)]
    pub all: bool,

    #[command(flatten)]
    pub view: ViewFlags,
}

#[derive(Args)]
pub struct TimelineFlags {
    #[command(flatten)]
    pub subject: Subject,

    /// How to print it
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Format,

    #[command(flatten)]
    pub view: ViewFlags,
}

#[derive(Args)]
pub struct WaitFlags {
    #[command(flatten)]
    pub subject: Subject,

    /// Wait for all objects of the kind that have these labels, as in tier=dev,team!=a
    #[arg(long, short = 'l', value_name = "SELECTOR", group = "many", value_parser = NonEmptyStringValueParser::new())]
    pub selector: Option<String>,

    /// Wait for all objects of the kind
    #[arg(long, group = "many")]
    pub all: bool,

    /// With --selector or --all, look in every namespace
    #[arg(long, short = 'A', requires = "many", conflicts_with = "namespace")]
    pub all_namespaces: bool,

    /// What to wait for
    #[arg(
        long = "for",
        default_value = "ready",
        value_name = "STATE",
        ignore_case = true
    )]
    pub goal: Goal,

    /// When to give up. With 0, look once
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
    pub timeout: Duration,

    /// How to print the outcome. Progress goes to standard error
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Format,

    #[command(flatten)]
    pub view: ViewFlags,
}

#[derive(Args)]
pub struct StatusFlags {
    /// List everything that needs a person, grouped by root cause
    #[arg(long)]
    pub all: bool,

    /// With --all, look only at the objects that have these labels, as in tier=dev,team!=a
    #[arg(long, short = 'l', requires = "all", value_name = "SELECTOR", value_parser = NonEmptyStringValueParser::new())]
    pub selector: Option<String>,

    /// With --all, go on looking, and print the answer again whenever it changes
    #[arg(long, short, requires = "all")]
    pub watch: bool,

    /// How to print it
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: Format,

    #[command(flatten)]
    pub cluster: ClusterFlags,

    /// With --all, the one namespace to look at. Without it, the same as --crossplane-namespace
    #[arg(long, short, value_name = "NAME", value_parser = dns_label)]
    pub namespace: Option<String>,

    /// Crossplane's namespace [default: that of its webhooks' Service, or else crossplane-system]
    #[arg(long, value_name = "NAME", value_parser = dns_label)]
    crossplane_namespace: Option<String>,
}

impl StatusFlags {
    /// Crossplane's namespace, if a flag names it.
    pub fn installed_in(&self) -> Option<&str> {
        let short = self.namespace.as_deref().filter(|_| !self.all);
        self.crossplane_namespace.as_deref().or(short)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Drawing {
    Text,
    Json,
    Mermaid,
    Dot,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Goal {
    /// It is ready or, if it is a package, installed and healthy
    #[value(aliases = ["condition=Ready", "condition=Healthy", "healthy"])]
    Ready,
    /// It no longer exists
    #[value(alias = "delete")]
    Gone,
}

impl From<Drawing> for commands::explain::Format {
    fn from(flag: Drawing) -> Self {
        match flag {
            Drawing::Text => Self::Text,
            Drawing::Json => Self::Json,
            Drawing::Mermaid => Self::Mermaid,
            Drawing::Dot => Self::Dot,
        }
    }
}

impl From<Format> for commands::Format {
    fn from(flag: Format) -> Self {
        match flag {
            Format::Text => Self::Text,
            Format::Json => Self::Json,
        }
    }
}

impl From<Goal> for commands::wait::Goal {
    fn from(flag: Goal) -> Self {
        match flag {
            Goal::Ready => Self::Ready,
            Goal::Gone => Self::Gone,
        }
    }
}
