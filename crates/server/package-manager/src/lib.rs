//! The controllers of packages, their revisions, the Lock, and the definitions that providers bring.

mod access;
mod activation;
mod apis;
mod cache;
mod caches;
mod definition;
mod disk;
mod dropped;
mod fetcher;
mod lock;
mod manager;
mod objects;
mod ownership;
mod rbac;
mod reasons;
mod resolver;
mod revision;
mod runtime;
mod settings;
mod shared;

use std::sync::Arc;

use crossplane_api::pkg::lock::PackageType;
use crossplane_leader::Term;
pub use crossplane_packages::dependencies::Moves;
use crossplane_reconcile::{CoreCaches, controller, run_for};
use crossplane_runtime::{Cache, Caches, Driver};

use self::caches::PackageCaches;
pub use self::rbac::{ProviderRights, RbacManager};
pub use self::settings::Settings;
use self::shared::Shared;

/// A replica's readiness to manage packages.
#[derive(Clone)]
pub struct Packages {
    caches: PackageCaches,
    settings: Settings,
}

impl Packages {
    /// Starts to watch packages and what they bring. Nothing is written until [`Self::lead`].
    pub fn watch(caches: &Caches, core: CoreCaches, settings: Settings) -> Self {
        Self {
            caches: PackageCaches::watch(caches, core, &settings.namespace),
            settings,
        }
    }

    /// Starts every controller. They belong to the term, and end with it.
    pub fn lead(&self, term: &Term, driver: &Driver) {
        let caches = &self.caches;
        let shared = Arc::new(Shared::new(caches.clone(), self.settings.clone()));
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
            driver.start(named(&caches.lock), resolver::LockReconciler(share())),
            driver.start(
                controller("mrd/managedresourcedefinition", &caches.mrds),
                definition::DefinitionReconciler::new(share()),
            ),
            driver.start(
                controller("mrap/managedresourceactivationpolicy", &caches.policies),
                activation::PolicyReconciler(share()),
            ),
        ];
        for package_type in PackageType::ALL {
            running.extend([
                driver.start(
                    named(caches.packages(package_type)),
                    manager::PackageReconciler {
                        package_type,
                        shared: share(),
                    },
                ),
                driver.start(
                    named(caches.revisions(package_type)),
                    revision::RevisionReconciler {
                        package_type,
                        shared: share(),
                    },
                ),
            ]);
        }
        run_for(term, running);
    }
}
