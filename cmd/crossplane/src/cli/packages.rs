//! The flags of `core start` about packages.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::registry::{Clouds, DockerConfig, HostPattern, Registries};
use crossplane_oci::signature::Verifier;
use crossplane_package_manager::{Moves, Settings};

use super::installation::Installation;
use super::values::{DEFAULT_REGISTRY, bytes, either_variable, interval, registry};
use crate::version::{UPSTREAM_VERSION, VERSION};

/// How long the API server lets a create take.
const LONGEST_CREATE: Duration = Duration::from_secs(34);

#[derive(Args)]
#[command(next_help_heading = "Packages")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct Packaging {
    #[command(flatten)]
    fetching: Fetching,

    /// How long a CRD stays sealed before it is removed. Keep it above the API server's 34 s for a create
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = interval)]
    api_removal_delay: Duration,

    /// Where fetched packages are kept [default: /cache/xpkg; under a supervisor, in --state-dir]
    #[arg(long, short = 'c', alias = "cache-dir", env = either_variable("XPKG_CACHE_DIR", "CACHE_DIR"), value_name = "DIR")]
    pub xpkg_cache_dir: Option<PathBuf>,

    /// How much of them is kept, compressed. Stay below the size limit of the volume
    #[arg(long, default_value = "16Mi", value_name = "BYTES", value_parser = bytes)]
    xpkg_cache_size: usize,

    /// How many of a package's objects are written at once
    #[arg(long, default_value = "10", value_name = "N")]
    max_concurrent_package_establishers: NonZeroUsize,

    /// Who runs packages: Deployment or External, for all or as in Provider=External;Function=Deployment
    #[arg(long, env = "PACKAGE_RUNTIME", default_value = "Deployment", value_name = "RUNTIME", value_parser = external_types)]
    package_runtime: External,

    /// Whether the cluster has nodes. Without any, a provider or a function says that it cannot run
    #[arg(long, default_value = "true")]
    cluster_runs_pods: bool,

    /// Shape packages' pods by their DeploymentRuntimeConfigs
    #[arg(long, default_value = "true")]
    enable_deployment_runtime_configs: bool,

    /// Install providers' CRDs as ManagedResourceDefinitions, which policies activate
    #[arg(long, default_value = "true")]
    enable_custom_to_managed_resource_conversion: bool,

    /// Upgrade an installed dependency that another package does not accept
    #[arg(long)]
    enable_dependency_version_upgrades: bool,

    /// Downgrade it if no upgrade will do. It implies the flag for upgrades
    #[arg(long)]
    enable_dependency_version_downgrades: bool,

    /// Refuse the deletion of a provider that still has resources. It needs Usages
    #[arg(long)]
    enable_provider_deletion_protection: bool,

    /// Check the signatures that ImageConfigs ask for
    #[arg(long, default_value = "true")]
    enable_signature_verification: bool,

    /// The trusted_root.json of a Sigstore instance to trust in the place of the public one
    #[arg(long, value_name = "FILE")]
    sigstore_trusted_root: Option<PathBuf>,
}

/// The types of package that another controller runs.
#[derive(Clone, Debug, PartialEq)]
struct External(Vec<PackageType>);

fn external_types(text: &str) -> Result<External> {
    let mut types = Vec::new();
    for setting in text.split(';').filter(|it| !it.trim().is_empty()) {
        let (kind, runtime) = setting
            .split_once('=')
            .map_or((None, setting), |(kind, it)| (Some(kind.trim()), it));
        let meant: Vec<_> = PackageType::ALL
            .into_iter()
            .filter(|it| kind.is_none_or(|kind| kind == it.kind()))
            .collect();
        match runtime.trim() {
            _ if meant.is_empty() => {
                bail!("the kinds of package are Provider, Function and Configuration")
            }
            "External" => types.extend(meant),
            "Deployment" => types.retain(|it| !meant.contains(it)),
            _ => bail!("the runtimes are Deployment and External"),
        }
    }
    Ok(External(types))
}

impl Packaging {
    /// What was asked for and has no effect without another flag.
    pub(super) fn notices(&self, enforces_usages: bool) -> impl Iterator<Item = String> + use<> {
        [
            (
                self.sigstore_trusted_root.is_some() && !self.enable_signature_verification,
                "sigstore-trusted-root",
                "--enable-signature-verification",
            ),
            (
                self.enable_provider_deletion_protection && !enforces_usages,
                "enable-provider-deletion-protection",
                "--enable-webhooks and --enable-usages",
            ),
        ]
        .into_iter()
        .filter(|(is_idle, ..)| *is_idle)
        .map(|(_, flag, needed)| format!("--{flag} has no effect: it needs {needed}"))
        .chain((self.api_removal_delay <= LONGEST_CREATE).then(|| {
            format!("With an --api-removal-delay of {LONGEST_CREATE:?} or less, an object whose creation is slow can be lost")
        }))
    }

    /// Reads the files that the flags name.
    pub fn settings(&self, installation: &Installation) -> Result<Settings> {
        Ok(Settings {
            namespace: installation.namespace.clone(),
            service_account: installation.service_account.clone(),
            authority_secret: installation.tls_ca_secret_name.clone(),
            own_secrets: [
                &installation.tls_client_secret_name,
                &installation.tls_server_secret_name,
            ]
            .map(String::clone),
            version: UPSTREAM_VERSION,
            registries: self.fetching.registries()?,
            default_registry: self.fetching.registry.clone(),
            verifier: self
                .enable_signature_verification
                .then(|| self.verifier())
                .transpose()?,
            cache_dir: self
                .xpkg_cache_dir
                .clone()
                .unwrap_or_else(|| "/cache/xpkg".into()),
            cache_size: self.xpkg_cache_size as u64,
            size_limit: self.fetching.max_package_size as u64,
            establishers: self.max_concurrent_package_establishers.get(),
            converts_crds: self.enable_custom_to_managed_resource_conversion,
            removal_delay: self.api_removal_delay,
            moves: match (
                self.enable_dependency_version_upgrades,
                self.enable_dependency_version_downgrades,
            ) {
                (false, false) => Moves::Never,
                (true, false) => Moves::Up,
                (_, true) => Moves::UpOrDown,
            },
            external: self.package_runtime.0.clone(),
            reads_runtime_configs: self.enable_deployment_runtime_configs,
            protects_providers: self.enable_provider_deletion_protection,
            cluster_runs_pods: self.cluster_runs_pods,
            reaches_services: installation.kubeconfig.is_none(),
        })
    }

    fn verifier(&self) -> Result<Verifier> {
        let Some(path) = &self.sigstore_trusted_root else {
            return Ok(Verifier::new(None)?);
        };
        Verifier::new(Some(&read(path)?)).with_context(|| format!("cannot use {}", path.display()))
    }
}

#[derive(Args)]
pub struct Fetching {
    /// The registry of a package whose reference names none
    #[arg(long, short, env = "REGISTRY", default_value = DEFAULT_REGISTRY, value_name = "HOST", value_parser = registry)]
    pub registry: String,

    /// Certificates in PEM form to trust for registries, beside the system's
    #[arg(long, env = "CA_BUNDLE_PATH", value_name = "FILE")]
    ca_bundle_path: Option<PathBuf>,

    /// Registries that may be reached by plain HTTP if HTTPS fails, such as *.svc.cluster.local
    #[arg(
        long,
        env = "PLAIN_HTTP_REGISTRIES",
        value_name = "HOSTS",
        value_parser = host_patterns
    )]
    plain_http_registries: Vec<Vec<HostPattern>>,

    /// What registries are told that their client is [default: crossplane/ and the version]
    #[arg(long, env = "USER_AGENT", value_name = "TEXT")]
    user_agent: Option<String>,

    /// The largest package.yaml, unpacked
    #[arg(long, default_value = "256Mi", value_name = "BYTES", value_parser = bytes)]
    pub max_package_size: usize,
}

impl Fetching {
    pub fn registries(&self) -> Result<Registries> {
        let bundle = self.ca_bundle_path.as_deref();
        let settings = crossplane_oci::registry::Settings {
            user_agent: self
                .user_agent
                .clone()
                .unwrap_or_else(|| format!("crossplane/{UPSTREAM_VERSION} ({VERSION})")),
            extra_roots_pem: bundle.map(read).transpose()?.unwrap_or_default().into(),
            clouds: Clouds::from_environment(),
            docker_config: DockerConfig::from_environment(),
            plain_http: self.plain_http_registries.concat(),
        };
        Registries::new(settings).with_context(|| match bundle {
            Some(path) => format!("cannot prepare for registries with {}", path.display()),
            None => "cannot prepare for registries".to_owned(),
        })
    }
}

/// A chart may render an empty value, or leave a comma at the end.
fn host_patterns(text: &str) -> Result<Vec<HostPattern>> {
    let entries = text.split(',').filter(|it| !it.trim().is_empty());
    Ok(entries.map(str::parse).collect::<Result<_, _>>()?)
}

fn read(path: &Path) -> Result<String> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_is_chosen_for_all_kinds_or_for_each() {
        for (text, expected) in [
            ("Deployment", Some(&[][..])),
            ("", Some(&[])),
            ("External", Some(&PackageType::ALL)),
            (
                "Provider = External; Function=Deployment",
                Some(&[PackageType::Provider]),
            ),
            ("external", None),
            ("Pod=External", None),
        ] {
            assert_eq!(
                external_types(text).ok().as_ref().map(|it| &*it.0),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn empty_entries_among_hosts_are_ignored() {
        for (text, count) in [
            ("", Some(0)),
            ("a.org, *.b.org,", Some(2)),
            ("a.org,http://b", None),
        ] {
            assert_eq!(host_patterns(text).ok().map(|it| it.len()), count, "{text}");
        }
    }
}
