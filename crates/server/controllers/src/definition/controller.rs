//! The state of one of the two controllers, which includes the child controller that it runs for each XRD.

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, Key, Running};
use crossplane_schema::definition::{Api, Served};
use parking_lot::Mutex;
use serde_json::Value;

use super::trials::Trials;
use crate::context::Context;
use crate::{claim, composite};

pub(super) const RENDER: &str = "RenderCRD";

/// What upstream calls one of the controllers, and its steps in events.
pub(super) struct Names {
    pub controller: &'static str,
    pub establish: &'static str,
    pub terminate: &'static str,
}

pub(super) struct Definitions {
    pub api: Api,
    pub names: Names,
    pub context: Arc<Context>,
    /// The controllers of XRs or claims, by XRD.
    children: Mutex<HashMap<Key, Child>>,
    pub trials: Arc<Trials>,
}

/// The controller of one CRD's objects.
struct Child {
    cache: Cache,
    _running: Running,
}

impl Definitions {
    pub(super) fn new(api: Api, context: Arc<Context>, trials: Arc<Trials>) -> Self {
        let names = match api {
            Api::Composite => Names {
                controller: "defined/compositeresourcedefinition.apiextensions.crossplane.io",
                establish: "EstablishComposite",
                terminate: "TerminateComposite",
            },
            Api::Claim => Names {
                controller: "offered/compositeresourcedefinition.apiextensions.crossplane.io",
                establish: "OfferClaim",
                terminate: "RedactClaim",
            },
        };
        Self {
            api,
            names,
            context,
            children: Mutex::default(),
            trials,
        }
    }

    pub(super) fn stop_child(&self, xrd: &Key) {
        self.children.lock().remove(xrd);
    }

    /// Makes the XRD's child run for what its CRD serves, or not at all if that is nothing.
    pub(super) fn run_child(&self, xrd: &Value, crd: Option<&Value>) -> Option<(Served, Cache)> {
        let key = Key::of(xrd);
        let Some(served) = crd
            .filter(|crd| crd.is_controlled_by(xrd))
            .and_then(Served::by)
        else {
            self.stop_child(&key);
            return None;
        };
        let cache = self.context.caches.instances(&served);
        let mut children = self.children.lock();
        if children.get(&key).is_none_or(|child| child.cache != cache) {
            children.remove(&key);
            let start = match self.api {
                Api::Composite => composite::start,
                Api::Claim => claim::start,
            };
            let running =
                start(&self.context, &key, cache.clone(), self.names.controller).transient();
            tracing::info!(
                kind = served.kind,
                version = served.version,
                "Started a controller"
            );
            children.insert(
                key,
                Child {
                    cache: cache.clone(),
                    _running: running,
                },
            );
        }
        Some((served, cache))
    }
}
