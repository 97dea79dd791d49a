//! The watches that every replica keeps warm for the package controllers.

use crossplane_api::apiextensions::managed::{
    ManagedResourceActivationPolicy, ManagedResourceDefinition,
};
use crossplane_api::names::labels;
use crossplane_api::pkg::image_config::ImageConfig;
use crossplane_api::pkg::lock::{Lock, PackageType};
use crossplane_api::pkg::package::{Configuration, Function, Provider};
use crossplane_api::pkg::revision::{ConfigurationRevision, FunctionRevision, ProviderRevision};
use crossplane_api::pkg::runtime::{ControllerConfig, DeploymentRuntimeConfig};
use crossplane_packages::contents::abridge;
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::{Abridge, Cache, Caches, Kind, View};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Service, ServiceAccount};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

#[derive(Clone)]
pub struct PackageCaches {
    pub core: CoreCaches,
    /// Both in the order of [`PackageType::ALL`]. Revisions are indexed by their package.
    by_type: [(Cache, Cache); 3],
    pub lock: Cache,
    pub image_configs: Cache,
    pub runtime_configs: Cache,
    pub controller_configs: Cache,
    pub policies: Cache,
    /// ManagedResourceDefinitions and CRDs are held without their schemas.
    pub mrds: Cache,
    pub crds: Cache,
    /// Deployments, Services and ServiceAccounts are held for Crossplane's namespace only.
    pub deployments: Cache,
    pub services: Cache,
    pub accounts: Cache,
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

impl PackageCaches {
    pub fn watch(caches: &Caches, core: CoreCaches, namespace: &str) -> Self {
        let whole = |kind| caches.watch(&kind, View::Whole);
        let own = |kind: Kind| whole(kind.within(namespace));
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
            core,
        }
    }

    pub fn packages(&self, package_type: PackageType) -> &Cache {
        &self.by_type[package_type as usize].0
    }

    pub fn revisions(&self, package_type: PackageType) -> &Cache {
        &self.by_type[package_type as usize].1
    }
}
