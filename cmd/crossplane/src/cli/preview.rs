//! The flags of `core diff`, `render`, `test` and `convert`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};
use crossplane_controllers::Withheld;
use crossplane_functions::Endpoint;
use crossplane_preview::Settings;

use super::functions::{named_endpoint, secured};
use super::packages::Fetching;
use super::values::{dns_label, dns_name};
use super::{RenderFlags, ViewFlags};

#[derive(Args)]
pub struct DiffFlags {
    /// XRs, claims, Compositions and XRDs: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,

    /// How to print the changes
    #[arg(long, short, default_value = "text", value_name = "FORMAT")]
    pub output: DiffOutput,

    /// Show the changes of each composite resource, not groups of like changes
    #[arg(long)]
    pub each: bool,

    /// What makes the exit code 1
    #[arg(long, default_value = "change", value_name = "WHAT")]
    pub fail_on: FailOn,

    #[command(flatten)]
    pub live: LiveFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FailOn {
    /// Any change
    Change,
    /// The deletion of a resource, even if it would be held
    Delete,
}

/// How a preview reaches a cluster and its functions.
#[derive(Args)]
pub struct LiveFlags {
    /// The value of this flag of core's [default: that of core's Deployment, or else 3]
    #[arg(long, value_name = "N")]
    pub deletion_brake_threshold: Option<usize>,

    #[command(flatten)]
    pub core: CoreFlags,

    #[command(flatten)]
    pub calling: Reaching,

    /// The namespace in which Crossplane runs
    #[arg(long, default_value = "crossplane-system", value_name = "NAME", value_parser = dns_label)]
    pub crossplane_namespace: String,

    /// The Secret there with the certificate that is shown to functions
    #[arg(long, default_value = "crossplane-tls-client", value_name = "NAME", value_parser = dns_name)]
    pub tls_client_secret_name: String,

    /// A folder with tls.crt, tls.key and ca.crt, in the place of that Secret
    #[arg(long, value_name = "DIR")]
    pub tls_client_certs_dir: Option<PathBuf>,

    #[command(flatten)]
    pub view: ViewFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DiffOutput {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Args)]
pub struct RenderFilesFlags {
    /// XRs or claims, with their Compositions and XRDs, and any CRDs and objects that those need: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,

    /// Resources that are taken to exist already. Can be repeated
    #[arg(long, alias = "observed-resources", value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub observed: Vec<PathBuf>,

    /// Show what each patch or step did
    #[arg(long)]
    pub trace: bool,

    /// Print secret values as they are
    #[arg(long)]
    pub show_secrets: bool,

    /// Exit with 1 for a warning too
    #[arg(long)]
    pub strict: bool,

    /// How to print the resources
    #[arg(long, short, default_value = "yaml", value_name = "FORMAT")]
    pub output: RenderOutput,

    #[command(flatten)]
    pub offline: OfflineFlags,
}

#[derive(Args)]
pub struct TestFlags {
    /// Folders with files named *.test.yaml, or such files
    #[arg(default_value = ".", value_name = "DIR", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,

    /// Write the golden files, and do not compare with them
    #[arg(long)]
    pub update: bool,

    /// Also write the results into this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,

    /// Play the scenarios again whenever a file changes, until Ctrl-C
    #[arg(long, short)]
    pub watch: bool,

    #[command(flatten)]
    pub offline: OfflineFlags,
}

#[derive(Args)]
pub struct ConvertFlags {
    /// Compositions: files, folders, or - for standard input
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub files: Vec<PathBuf>,

    /// The name under which function-patch-and-transform is installed
    #[arg(long, default_value = "function-patch-and-transform", value_name = "NAME", value_parser = dns_name)]
    pub function_name: String,

    /// Show on a cluster's composite resources that the result creates, changes and deletes nothing
    #[arg(long)]
    pub verify: bool,

    #[command(flatten)]
    pub live: LiveFlags,
}

/// The flags of a preview that has only files.
#[derive(Args)]
pub struct OfflineFlags {
    /// The namespace of objects that need one and name none
    #[arg(long, short, default_value = "default", value_name = "NAME", value_parser = dns_label)]
    namespace: String,

    /// Leave composed resources unchecked if nothing defines their kinds, and pull no provider
    #[arg(long)]
    allow_unknown_kinds: bool,

    #[command(flatten)]
    core: CoreFlags,

    #[command(flatten)]
    pub calling: Reaching,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum RenderOutput {
    Yaml,
    Json,
}

#[derive(Args)]
pub struct CoreFlags {
    /// The value of this flag of core's, if it has one
    #[arg(long, value_name = "PATTERNS")]
    claim_only_metadata: Vec<Withheld>,

    /// The value of this flag of core's, if it is not the default
    #[arg(long, value_name = "LEVELS", default_value_t = crossplane_controllers::Settings::default().max_composite_depth)]
    max_composite_depth: usize,

    /// Give this if core has it
    #[arg(long)]
    enable_function_controlled_deletion: bool,
}

impl CoreFlags {
    pub fn settings(&self, namespace: &str) -> Settings {
        Settings {
            namespace: namespace.to_owned(),
            withheld: self.claim_only_metadata.iter().cloned().collect(),
            max_composite_depth: self.max_composite_depth,
            brake_threshold: crossplane_controllers::Settings::default().deletion_brake_threshold,
            follows_deletion_policy: self.enable_function_controlled_deletion,
            allows_unknown_kinds: true,
            shows_secrets: false,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Functions")]
#[command(mut_arg("timeout", |it| it.help("How long the pipeline of one composite resource may take")))]
pub struct Reaching {
    /// Call this function here. Can be repeated
    #[arg(long, value_name = "NAME=HOST:PORT", value_parser = named_endpoint)]
    function_endpoint: Vec<(String, Endpoint)>,

    #[command(flatten)]
    pub limits: RenderFlags,

    /// Let the functions that are started here call other machines
    #[arg(long)]
    pub function_network: bool,

    #[command(flatten)]
    pub fetching: Fetching,
}

impl LiveFlags {
    /// Functions are sent the cluster's Secrets, so they must be trusted as core would trust them.
    pub fn endpoints(&self) -> BTreeMap<String, Endpoint> {
        secured(&self.calling.function_endpoint, &self.crossplane_namespace)
    }
}

impl OfflineFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            allows_unknown_kinds: self.allow_unknown_kinds,
            ..self.core.settings(&self.namespace)
        }
    }

    /// With no cluster there is no authority, and so no TLS.
    pub fn endpoints(&self) -> BTreeMap<String, Endpoint> {
        let given = self.calling.function_endpoint.iter().cloned();
        given.map(|(name, it)| (name, it.without_tls())).collect()
    }
}
