//! The controllers of packages, their revisions, the Lock, and the definitions that providers bring.

mod access;
mod activation;
mod apis;
mod cache;
mod definition;
mod disk;
mod dropped;
mod lock;
mod manager;
mod objects;
mod ownership;
mod rbac;
mod resolver;
mod revision;
mod runtime;
mod source;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::managed::{
    ManagedResourceActivationPolicy, ManagedResourceDefinition,
};
use crossplane_api::names::labels;
use crossplane_api::pkg::image_config::ImageConfig;
use crossplane_api::pkg::lock::{Lock, PackageType};
use crossplane_api::pkg::package::{Configuration, Function, Provider};
use crossplane_api::pkg::revision::{ConfigurationRevision, FunctionRevision, ProviderRevision};
use crossplane_api::pkg::runtime::{ControllerConfig, DeploymentRuntimeConfig};
use crossplane_leader::Term;
use crossplane_oci::registry::Registries;
use crossplane_oci::signature::Verifier;
use crossplane_packages::contents::abridge;
pub use crossplane_packages::dependencies::Moves;
use crossplane_packages::reference::Source;
use crossplane_reconcile::{CoreCaches, controller, run_for};
use crossplane_runtime::{Abridge, Cache, Caches, Driver, Key, Kind, View};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Service, ServiceAccount};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use self::cache::PackageCache;
pub use self::rbac::{ProviderRights, RbacManager};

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
    /// The way to registries.
    pub registries: Registries,
    /// The registry of a reference that names none.
    pub default_registry: String,
    /// What checks signatures, if they are checked.
    pub verifier: Option<Verifier>,
    /// Where fetched packages are kept.
    pub cache_dir: PathBuf,
    /// How many bytes of them.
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

/// What every replica keeps warm for these controllers.
#[derive(Clone)]
pub struct Packages {
    core: CoreCaches,
    settings: Settings,
    /// Both in the order of [`PackageType::ALL`]. Revisions are indexed by their package.
    by_type: [(Cache, Cache); 3],
    lock: Cache,
    image_configs: Cache,
    runtime_configs: Cache,
    controller_configs: Cache,
    policies: Cache,
    /// These two are abridged.
    mrds: Cache,
    crds: Cache,
    /// These three hold Crossplane's namespace only.
    deployments: Cache,
    services: Cache,
    accounts: Cache,
}

/// What the controllers of one term share.
struct Shared {
    core: CoreCaches,
    caches: Packages,
    cache: PackageCache,
    /// Revisions take turns to edit the Lock, which spares them conflicts.
    lock_turn: tokio::sync::Mutex<()>,
}

/// The kind of a type's packages, and that of their revisions.
fn kinds_of(package_type: PackageType) -> (Kind, Kind) {
    match package_type {
        PackageType::Configuration => (
            Kind::cluster::<Configuration>(),
            Kind::cluster::<ConfigurationRevision>(),
        ),
        PackageType::Provider => (
            Kind::cluster::<Provider>(),
            Kind::cluster::<ProviderRevision>(),
        ),
        PackageType::Function => (
            Kind::cluster::<Function>(),
            Kind::cluster::<FunctionRevision>(),
        ),
    }
}

impl Packages {
    /// Starts to watch packages and what they bring. Nothing is written until [`Self::lead`].
    pub fn watch(caches: &Caches, core: CoreCaches, settings: Settings) -> Self {
        let whole = |kind| caches.watch(&kind, View::Whole);
        let own = |kind: Kind| whole(kind.within(&settings.namespace));
        let abridged = |kind| caches.watch(&kind, View::Abridged(Abridge(abridge)));
        Self {
            by_type: PackageType::ALL.map(kinds_of).map(|(packages, revisions)| {
                let revisions = caches.watch(&revisions, View::IndexedBy(labels::PACKAGE));
                (whole(packages), revisions)
            }),
            lock: whole(Kind::cluster::<Lock>()),
            image_configs: whole(Kind::cluster::<ImageConfig>()),
            runtime_configs: whole(Kind::cluster::<DeploymentRuntimeConfig>()),
            controller_configs: whole(Kind::cluster::<ControllerConfig>()),
            policies: whole(Kind::cluster::<ManagedResourceActivationPolicy>()),
            mrds: abridged(Kind::cluster::<ManagedResourceDefinition>()),
            crds: abridged(Kind::cluster::<CustomResourceDefinition>()),
            deployments: own(Kind::namespaced::<Deployment>()),
            services: own(Kind::namespaced::<Service>()),
            accounts: own(Kind::namespaced::<ServiceAccount>()),
            settings,
            core,
        }
    }

    /// Starts every controller. They belong to the term, and end with it.
    pub fn lead(&self, term: &Term, driver: &Driver) {
        let shared = Arc::new(Shared {
            core: self.core.clone(),
            caches: self.clone(),
            cache: PackageCache::new(source::Source::new(self.settings.clone())),
            lock_turn: tokio::sync::Mutex::default(),
        });
        let share = || Arc::clone(&shared);
        let named = |cache: &Cache| {
            controller(
                &format!(
                    "packages/{}.pkg.crossplane.io",
                    cache.kind().name().to_lowercase()
                ),
                cache,
            )
        };
        let mut running = vec![
            driver.start(named(&self.lock), resolver::Resolver(share())),
            driver.start(
                controller("mrd/managedresourcedefinition", &self.mrds),
                definition::Definitions::new(share()),
            ),
            driver.start(
                controller("mrap/managedresourceactivationpolicy", &self.policies),
                activation::Policies(share()),
            ),
        ];
        for package_type in PackageType::ALL {
            running.extend([
                driver.start(
                    named(self.packages(package_type)),
                    manager::Manager {
                        package_type,
                        shared: share(),
                    },
                ),
                driver.start(
                    named(self.revisions(package_type)),
                    revision::Revisions {
                        package_type,
                        shared: share(),
                    },
                ),
            ]);
        }
        run_for(term, running);
    }

    fn packages(&self, package_type: PackageType) -> &Cache {
        &self.by_type[package_type as usize].0
    }

    fn revisions(&self, package_type: PackageType) -> &Cache {
        &self.by_type[package_type as usize].1
    }
}

impl Shared {
    /// The source of a reference, with or without a version.
    fn source(&self, text: &str) -> Source<'_> {
        Source::of(text, &self.settings().default_registry)
    }

    fn settings(&self) -> &Settings {
        &self.caches.settings
    }

    /// The key of an object in Crossplane's namespace.
    fn at_home(&self, name: &str) -> Key {
        Key::namespaced(&self.settings().namespace, name)
    }

    fn runs(&self, package_type: PackageType) -> bool {
        package_type != PackageType::Configuration
            && !self.settings().external.contains(&package_type)
    }
}
