//! What an XRD's version mappings ask of its controllers: that its CRD can call us, and that no
//! change of them harms an object that exists.

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::claim::awaited;
use crossplane_composition::composite::Composite;
use crossplane_composition::selection::{
    Candidate, CompositionRequest, RevisionRequest, SelectionRequest, check_type,
};
use crossplane_object::Unstructured;
use crossplane_runtime::{Cache, During, Error, Failure, Key, Object, ReconcileContext, describe};
use crossplane_schema::conversion::crd::{
    Endpoint, {self as conversion},
};
use crossplane_schema::conversion::{Change, Failure as Unconvertible};
use crossplane_schema::definition::Api;
use serde_json::Value;

use super::controller::{Definitions, RENDER};

impl Definitions {
    /// Fails if the objects of the `live` CRD are not ready for the `desired` one.
    pub(super) async fn check_change(
        &self,
        ctx: &ReconcileContext,
        xrd: &Value,
        live: &Value,
        desired: &Value,
        instances: &Cache,
    ) -> Result<(), Failure> {
        try_on_instances(ctx, live, desired, instances).await?;
        let loses_mappings =
            conversion::path(live).is_some() && conversion::path(desired).is_none();
        if self.api == Api::Composite && loses_mappings {
            self.check_none_stopped(ctx, xrd, live, instances).await?;
        }
        Ok(())
    }

    /// Holds up the removal of mappings while they are all that keeps an XR from being composed
    /// from the wrong fields.
    async fn check_none_stopped(
        &self,
        ctx: &ReconcileContext,
        xrd: &Value,
        crd: &Value,
        instances: &Cache,
    ) -> Result<(), Failure> {
        let xrd: Xrd = serde_json::from_value(xrd.clone()).during(RENDER)?;
        for object in existing(ctx, crd, instances).await? {
            let xr = Composite::new(object.value().during(RENDER)?, xrd.spec.scope);
            if !object.is_deleting()
                && let Some(why) = self.why_stopped(ctx, &xrd, &xr).await?
            {
                let (kind, key) = (xr.object().kind(), object.key());
                return Err(Failure::because(
                    RENDER,
                    format!("spec.versionMappings cannot be removed while {kind} {key} {why}"),
                ));
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn why_stopped(
        &self,
        ctx: &ReconcileContext,
        xrd: &Xrd,
        xr: &Composite,
    ) -> Result<Option<String>, Failure> {
        if let Some(claim) = awaited(xr.object()).filter(|_| xr.is_legacy()) {
            return Ok(Some(format!("waits for its claim, {claim}")));
        }
        let caches = &self.context.caches;
        let request = SelectionRequest::of(&xr.crossplane_spec().during(RENDER)?, &xrd.spec);
        let (cache, name) = match (&request.revision, &request.composition) {
            (RevisionRequest::Pinned(name), _) => (&caches.revisions, name),
            (_, CompositionRequest::Named(name)) => (&caches.compositions, name),
            // A selector matches only Compositions for the XR's own version.
            (_, CompositionRequest::Matching(_)) => return Ok(None),
        };
        let found = ctx.get_confirming_absence(cache, &Key::cluster(name)).await;
        let Some(found) = found.during(RENDER)? else {
            return Ok(None);
        };
        let candidate: Arc<Candidate> = found.shared(Object::decode).during(RENDER)?;
        Ok(check_type(&candidate, xr).is_err().then(|| {
            format!(
                "uses {name}, which is for {}: point it at a Composition for {}",
                candidate.composite_type.api_version,
                xr.object().api_version()
            )
        }))
    }

    /// Where the API server can call for conversions, if this XRD or its CRD needs that.
    pub(super) async fn endpoint(
        &self,
        ctx: &ReconcileContext,
        xrd: &Value,
        crd: Option<&Value>,
    ) -> Result<Option<Endpoint>, Error> {
        if xrd.items(&["spec", "versionMappings"]).is_empty()
            && crd.and_then(conversion::path).is_none()
        {
            return Ok(None);
        }
        let caches = &self.context.caches;
        let registered = caches.registration(ctx, conversion::CONFIGURATION).await?;
        Ok(registered.as_ref().and_then(Endpoint::of))
    }

    /// A new address or authority is followed at once, and apart from the XRD: until then no object
    /// can be converted, not even to be deleted.
    pub(super) async fn point_at(
        &self,
        ctx: &ReconcileContext,
        crd: Value,
        endpoint: &Endpoint,
    ) -> Result<Value, Error> {
        match endpoint.take_over(&crd) {
            Some(moved) => (ctx.writer().replace(&self.context.caches.crds, crd, &moved)).await,
            None => Ok(crd),
        }
    }
}

/// Refuses a change of mappings or of the stored version that an existing object would not survive.
async fn try_on_instances(
    ctx: &ReconcileContext,
    live: &Value,
    desired: &Value,
    instances: &Cache,
) -> Result<(), Failure> {
    let Some(change) = Change::between(live, desired) else {
        return Ok(());
    };
    for object in existing(ctx, live, instances).await? {
        change
            .check(&object.value().during(RENDER)?)
            .during(RENDER)?;
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// The objects to try a change on. There are none if one cannot be converted, since the change may
/// be what makes them readable again. Any other failure to list them is tried again.
async fn existing(
    ctx: &ReconcileContext,
    crd: &Value,
    instances: &Cache,
) -> Result<Vec<Arc<Object>>, Failure> {
    let kind = crd.text(&["spec", "names", "kind"]).unwrap_or_default();
    let is_unconvertible = |error: &Error| {
        (error.status()).is_some_and(|it| Unconvertible::is_quoted_in(&it.message, kind))
    };
    match ctx.list(instances).await {
        Err(error) if is_unconvertible(&error) => {
            let cause = describe(&error);
            ctx.warn(
                RENDER,
                format!("The mappings were not tried on existing objects: {cause}"),
            );
            Ok(Vec::new())
        }
        outcome => outcome.during(RENDER),
    }
}
