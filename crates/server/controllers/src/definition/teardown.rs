//! Takes an API away: first its objects, and then its CRD.

use std::sync::Arc;
use std::time::Duration;

use crossplane_object::Unstructured;
use crossplane_reconcile::{delete_and_log, remove_finalizer, set_condition, to_json};
use crossplane_runtime::{
    Cache, Confirmed, During, Error, Failure, Key, Object, ReconcileContext, Subject,
};
use crossplane_schema::definition::Teardown;
use serde_json::Value;

use super::controller::Definitions;

/// How often to look for what the garbage collector has yet to delete.
const COLLECTION_POLL: Duration = Duration::from_secs(2);

impl Definitions {
    /// The child runs until the CRD has gone, since every object needs it to remove a finalizer.
    pub(super) async fn terminate(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        crd: Option<Value>,
        instances: Option<Cache>,
    ) -> Result<(), Failure> {
        let reason = self.names.terminate;
        let message = match (self.api.teardown(subject.object(), crd.as_ref()), crd) {
            (Teardown::Wait(why), _) => why.to_owned(),
            (Teardown::Delete, Some(crd)) => self
                .delete(ctx, subject, &crd, instances)
                .await
                .during(reason)?,
            (Teardown::Release | Teardown::Delete, _) => {
                remove_finalizer(ctx, subject, self.api.finalizer())
                    .await
                    .during(reason)?;
                String::new()
            }
        };
        set_condition(subject, self.api.terminating(&message));
        Ok(())
    }

    /// Deletes the CRD's objects or, if there are none, the CRD. Says what is being waited for.
    async fn delete(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        crd: &Value,
        instances: Option<Cache>,
    ) -> Result<String, Error> {
        let mut objects = remaining(ctx, crd, instances.as_ref()).await?;
        let Some(cache) = instances.filter(|_| !objects.is_empty()) else {
            let context = &self.context;
            if let Some(left) = context.cascades.uncollected(&context.caches, crd).await? {
                ctx.poll(COLLECTION_POLL);
                return Ok(format!(
                    "Waiting for the garbage collector to delete {left}"
                ));
            }
            return self.delete_crd(ctx, subject, crd).await;
        };
        objects.retain(|object| !object.is_deleting());
        let kind = cache.kind();
        if !objects.is_empty() {
            let confirmed = self.confirm_control(ctx, subject, crd).await?;
            let cause = format!("XRD {} is being deleted", subject.object().name());
            for object in objects {
                delete_and_log(ctx, &confirmed, &cache, &object.truncated()?, &cause).await?;
                let message = format!("Deleted {kind} {}, since {cause}", object.key());
                ctx.record_deletion_on(object, self.names.terminate, message);
            }
        }
        Ok(format!("Waiting for the objects of kind {kind} to go"))
    }

    /// Deletes a CRD that has no [`remaining`] objects. Says what is being waited for.
    pub(super) async fn delete_crd(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        crd: &Value,
    ) -> Result<String, Error> {
        if !crd.is_deleting() {
            let confirmed = self.confirm_control(ctx, subject, crd).await?;
            let cause = format!("XRD {} no longer defines it", subject.object().name());
            delete_and_log(ctx, &confirmed, &self.context.caches.crds, crd, &cause).await?;
        }
        Ok("Waiting for the CRD to go".to_owned())
    }

    /// The XRD may have changed or gone since it was read, and another have adopted the CRD.
    async fn confirm_control(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        crd: &Value,
    ) -> Result<Confirmed, Error> {
        let confirmed = subject.confirm(ctx).await?;
        let live = to_json(self.context.caches.crds.read_live(&Key::of(crd)).await)?;
        if live.is_some_and(|live| live.is_controlled_by(subject.object())) {
            return Ok(confirmed);
        }
        Err(Error::Outdated {
            action: format!("rely on CRD {}", crd.name()),
        })
    }
}

/// The objects that must go before their CRD. That there are none is confirmed live.
pub(super) async fn remaining(
    ctx: &ReconcileContext,
    crd: &Value,
    instances: Option<&Cache>,
) -> Result<Vec<Arc<Object>>, Error> {
    let Some(cache) = instances.filter(|_| !crd.is_deleting()) else {
        return Ok(Vec::new());
    };
    let cached = ctx.list(cache).await?;
    if cached.is_empty() {
        cache.list_live().await
    } else {
        Ok(cached)
    }
}
