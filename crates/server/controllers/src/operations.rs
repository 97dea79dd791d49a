//! The controllers of Operations, and of the two kinds that start them.

mod cron;
mod operation;
mod parent;
mod watch;

use std::sync::Arc;

use crossplane_api::names::labels;
use crossplane_api::ops::{CronOperation, Operation, WatchOperation};
use crossplane_reconcile::controller;
use crossplane_runtime::{Cache, Caches, Kind, Running, View};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;

use self::parent::OperationsByParent;
use crate::context::Context;

/// What every replica keeps warm for these controllers.
#[derive(Clone)]
pub struct Operations {
    namespace: String,
    /// All Operations, indexed by their CronOperation.
    all: Cache,
    /// Those of WatchOperations, indexed by them.
    of_watches: Cache,
    crons: Cache,
    watches: Cache,
    /// The pages of WatchOperations' ledgers, indexed by them.
    pages: Cache,
}

impl Operations {
    /// `namespace` is where WatchOperations keep track of what they have run for.
    pub fn watch(caches: &Caches, namespace: String) -> Self {
        let operations = Kind::cluster::<Operation>();
        let config_maps = Kind::namespaced::<ConfigMap>().within(&namespace);
        Self {
            all: caches.watch(&operations, View::IndexedBy(labels::CRON_OPERATION)),
            of_watches: caches.watch(&operations, View::Labelled(labels::WATCH_OPERATION)),
            crons: caches.watch(&Kind::cluster::<CronOperation>(), View::Whole),
            watches: caches.watch(&Kind::cluster::<WatchOperation>(), View::Whole),
            pages: caches.watch(&config_maps, View::Labelled(labels::WATCH_OPERATION)),
            namespace,
        }
    }

    pub(crate) fn start(&self, context: &Arc<Context>) -> [Running; 3] {
        let driver = &context.driver;
        [
            driver.start(
                controller("ops/operation.ops.crossplane.io", &self.all),
                operation::Runner::new(Arc::clone(context), self.all.clone()),
            ),
            driver.start(
                controller("ops/cronoperation.ops.crossplane.io", &self.crons),
                cron::CronOperationReconciler(OperationsByParent(self.all.clone())),
            ),
            driver.start(
                controller(
                    "watchoperation/watchoperation.ops.crossplane.io",
                    &self.watches,
                ),
                watch::WatchOperationReconciler {
                    caches: context.caches.clone(),
                    operations: OperationsByParent(self.of_watches.clone()),
                    pages: self.pages.clone(),
                    namespace: self.namespace.clone(),
                    trackers: Mutex::default(),
                },
            ),
        ]
    }
}
