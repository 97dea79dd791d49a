//! The package manager's flags.

use std::path::PathBuf;
use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::registry::Registries;
use crossplane_oci::signature::Verifier;
use crossplane_packages::dependencies::Moves;
use crossplane_packages::reference::Source;
use crossplane_runtime::Key;

/// How packages are fetched, installed and run.
#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct Settings {
    /// Where packages run, and where their pull Secrets are.
    pub namespace: String,
    /// Core's ServiceAccount, whose pull Secrets serve every package.
    pub service_account: String,
    /// The Secret of the authority that signs packages' certificates.
    pub authority_secret: String,
    /// Core's own two Secrets: its client's, and its webhooks'.
    pub own_secrets: [String; 2],
    /// The version of Crossplane that packages are told of.
    pub version: &'static str,
    pub registries: Registries,
    /// The registry of a reference that names none.
    pub default_registry: String,
    /// What checks signatures, if they are checked.
    pub verifier: Option<Verifier>,
    /// Where fetched packages are kept.
    pub cache_dir: PathBuf,
    /// The most bytes that `cache_dir` may hold.
    pub cache_size: u64,
    /// The most bytes that a package may unpack to.
    pub size_limit: u64,
    /// How many of a package's objects are written at once.
    pub establishers: usize,
    /// Whether providers' CRDs become ManagedResourceDefinitions.
    pub converts_crds: bool,
    /// How long a CRD stays sealed before it is removed.
    pub removal_delay: Duration,
    /// Which way installed dependencies may be moved.
    pub moves: Moves,
    /// The types of package that another controller runs.
    pub external: Vec<PackageType>,
    /// Whether DeploymentRuntimeConfigs are read.
    pub reads_runtime_configs: bool,
    /// Whether a provider cannot be deleted while it has resources.
    pub protects_providers: bool,
    /// Whether the cluster has nodes.
    pub cluster_runs_pods: bool,
    /// Whether this process is in the cluster, and so can reach Services.
    pub reaches_services: bool,
}

impl Settings {
    /// The source of a reference, with or without a version.
    pub(crate) fn source_of(&self, reference: &str) -> Source<'_> {
        Source::of(reference, &self.default_registry)
    }

    /// The key of an object in Crossplane's namespace.
    pub(crate) fn namespaced_key(&self, name: &str) -> Key {
        Key::namespaced(&self.namespace, name)
    }

    /// Whether packages of this type have pods that this controller runs.
    pub(crate) fn runs(&self, package_type: PackageType) -> bool {
        package_type != PackageType::Configuration && !self.external.contains(&package_type)
    }
}
