//! Whether a revision may take an object from its present controller.

use std::collections::HashSet;

use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use crossplane_packages::revision::State;
use crossplane_reconcile::to_json;
use crossplane_runtime::{During, Failure, Key, ReconcileContext};
use parking_lot::Mutex;
use serde_json::Value;

use crate::reasons::SYNC;
use crate::shared::Shared;

/// One revision's view of other controllers, for one reconcile.
pub struct OwnerConflicts<'a> {
    shared: &'a Shared,
    ctx: &'a ReconcileContext,
    revision: &'a Value,
    /// The UIDs of revisions that the API server has said are not active.
    inactive: Mutex<HashSet<String>>,
}

impl<'a> OwnerConflicts<'a> {
    pub fn new(shared: &'a Shared, ctx: &'a ReconcileContext, revision: &'a Value) -> Self {
        Self {
            shared,
            ctx,
            revision,
            inactive: Mutex::default(),
        }
    }

    /// Fails if the object has a controller that must keep it.
    pub async fn check(&self, object: &Value) -> Result<(), Failure> {
        if self.has_other_controller(object).await? {
            object.check_controllable_by(self.revision).during(SYNC)?;
        }
        Ok(())
    }

    /// Whether another controller must keep the object: any but a revision that is gone or not active.
    pub async fn has_other_controller(&self, object: &Value) -> Result<bool, Failure> {
        let Some(controller) = object
            .controller()
            .filter(|it| it["uid"] != self.revision.uid())
        else {
            return Ok(false);
        };
        let Some(package_type) = PackageType::ALL
            .into_iter()
            .find(|it| it.revision_kind() == controller.kind())
        else {
            return Ok(true);
        };
        let [name, uid] =
            ["name", "uid"].map(|field| controller.text(&[field]).unwrap_or_default());
        if self.inactive.lock().contains(uid) {
            return Ok(false);
        }
        let (cache, key) = (
            self.shared.caches.revisions(package_type),
            Key::cluster(name),
        );
        let is_active = |it: Option<Value>| {
            it.is_some_and(|it| it.uid() == uid && State::of(&it) == State::Active)
        };
        let has_other_controller =
            is_active(to_json(self.ctx.read(cache, &key).await).during(SYNC)?)
                || is_active(to_json(cache.read_live(&key).await).during(SYNC)?);
        if !has_other_controller {
            self.inactive.lock().insert(uid.to_owned());
        }
        Ok(has_other_controller)
    }
}
