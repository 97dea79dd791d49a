//! The controller of one XRD's claims.

mod binding;

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::finalizers;
use crossplane_composition::{cause, claim, secret};
use crossplane_object::{Unstructured, generation, status};
use crossplane_reconcile::{LONGEST_BACKOFF, honour_pause, role_of, set_condition, to_json};
use crossplane_runtime::{
    Cache, During, Failure, Key, Kind, Next, ReconcileContext, Reconciler, Running, Spec, Subject,
};
use crossplane_schema::definition::Api;
use jiff::Timestamp;
use serde_json::Value;

use self::binding::{bind, delete_composite};
use crate::context::Context;
use crate::stores::Publisher;

const BIND: &str = "BindCompositeResource";
const DELETE: &str = "DeleteCompositeResource";
const PROPAGATE: &str = "PropagateConnectionSecret";

pub fn start(context: &Arc<Context>, xrd: &Key, cache: Cache, event_source: &str) -> Running {
    let crd = Key::cluster(&format!(
        "{}.{}",
        cache.kind().plural(),
        cache.kind().group()
    ));
    let spec = Spec {
        name: format!("claim/{xrd}"),
        event_source: event_source.to_owned(),
        cache,
        longest_backoff: LONGEST_BACKOFF,
        role_of: |kind: &Kind, is_own| match kind.group() {
            _ if is_own => "Claim",
            "" | "apiextensions.crossplane.io" => role_of(kind, is_own),
            _ => "CompositeResource",
        },
    };
    context.driver.start(
        spec,
        Claims {
            context: Arc::clone(context),
            xrd: xrd.clone(),
            crd,
        },
    )
}

struct Claims {
    context: Arc<Context>,
    xrd: Key,
    /// That of the claims.
    crd: Key,
}

impl Reconciler for Claims {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let caches = &self.context.caches;
        let has_generation = crate::generation::begin(ctx, &caches.crds, &self.crd, subject);
        let has_generation = has_generation.await.during(BIND)?;
        if honour_pause(ctx, subject) {
            return Ok(Next::OnChange);
        }
        let (stored, xrd) = caches.xrd(ctx, &self.xrd, BIND).await?;
        let served = stored
            .shared(|xrd| xrd.value().map(|xrd| Api::Composite.reported(&xrd)))
            .during(BIND)?;
        // An XRD that is deleted in the foreground can lose the CRD of its XRs before its claims have gone.
        let is_api_gone = stored.is_deleting()
            && ctx
                .get_confirming_absence(&caches.crds, &self.xrd)
                .await
                .during(BIND)?
                .is_none();
        let composites = served
            .as_ref()
            .as_ref()
            .filter(|_| !is_api_gone)
            .map(|served| (served.type_reference(), caches.instances(served)));

        let is_unbound = !claim::was_bound(subject.object());
        match (composites, subject.object().is_deleting()) {
            (composites, true) if composites.is_some() || is_api_gone || is_unbound => {
                let is_waiting = match composites {
                    Some((_, cache)) => delete_composite(ctx, subject, &cache).await,
                    None => Ok(false),
                };
                if !is_waiting.during(DELETE)? {
                    let publisher = Publisher::new(ctx, &self.context, DELETE);
                    publisher.release(subject, finalizers::CLAIM).await?;
                }
                set_condition(subject, status::synced());
                set_condition(subject, status::deleting());
            }
            (Some((r#type, _)), false)
                if !claim::can_pair(subject.object(), &xrd.spec, &r#type) =>
            {
                return Err(Failure::because(
                    BIND,
                    format!(
                        "XRD {} is changing its referenceable version, and its composite resource is at {}",
                        self.xrd, r#type.api_version
                    ),
                ));
            }
            (Some((r#type, cache)), false) => {
                let withheld = &self.context.withheld;
                let xr = bind(ctx, subject, &xrd, &r#type, &cache, withheld).await?;
                self.conclude(ctx, subject, &xrd, &xr, has_generation)
                    .await?;
            }
            _ => {
                return Err(Failure::because(
                    BIND,
                    format!(
                        "XRD {} has not established its composite resource",
                        self.xrd
                    ),
                ));
            }
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }
}

impl Claims {
    /// A claim is ready only once its Secret is in place.
    async fn conclude(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        xrd: &Xrd,
        xr: &Value,
        has_generation: bool,
    ) -> Result<(), Failure> {
        let (secrets, ready) = (&self.context.caches.secrets, claim::readiness(xr));
        let publisher = Publisher::new(ctx, &self.context, PROPAGATE);
        let before = subject.status.clone();
        claim::mirror_status(&mut subject.status, xr, Timestamp::now());
        if has_generation {
            subject.status.copy_from(&before, &[generation::FIELD]);
        }
        if ready.is_true()
            && secret::address(subject.object()).is_some()
            && let Some(at) = secret::address(xr)
        {
            let source = to_json(
                ctx.get_confirming_absence(secrets, &Key::namespaced(at.namespace, at.name))
                    .await,
            )
            .during(PROPAGATE)?;
            let source = source.ok_or_else(|| {
                Failure::because(
                    PROPAGATE,
                    format!("{} {} has not written its Secret", xr.kind(), xr.name()),
                )
            })?;
            publisher.check_connection_secret(subject.object()).await?;
            crate::secret::publish(ctx, &self.context, subject, PROPAGATE, |claim, at, live| {
                secret::of_claim(claim, at, live, xr, &source)
            })
            .await?;
        } else {
            self.withdraw(ctx, subject, xrd).await?;
        }
        if ready.is_true() {
            Box::pin(publisher.copy(subject, xr)).await?;
        }
        set_condition(subject, status::synced());
        set_condition(subject, cause::steady(ready, &before));
        if has_generation && generation::has_caught_up(xr) {
            let claim = subject.object().clone();
            generation::reach(&mut subject.status, &claim);
        }
        Ok(())
    }

    /// While there is nothing to copy, the claim's Secret still loses what the XRD filters out, and
    /// goes when the claim names none.
    async fn withdraw(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        xrd: &Xrd,
    ) -> Result<(), Failure> {
        let Some(at) = secret::address(subject.object()) else {
            return crate::secret::retire(ctx, &self.context, subject, PROPAGATE).await;
        };
        let secrets = &self.context.caches.secrets;
        let live = crate::secret::read(ctx, secrets, at)
            .await
            .during(PROPAGATE)?;
        let Some(live) = live.filter(|it| it.is_controlled_by(subject.object())) else {
            return Ok(());
        };
        let desired = secret::filtered(&live, &xrd.spec.connection_secret_keys);
        crate::secret::write(ctx, secrets, subject, PROPAGATE, Some(live), &desired).await
    }
}
