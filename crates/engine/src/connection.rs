//! Connection details, on their way from resources to an XR and on to its claim. The sequence
//! reaches Secrets and external secret stores through here alone.

mod secret;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::adoption::is_published_by;
use crossplane_composition::composite::Composite;
use crossplane_composition::secret::{
    self as decide, Declared, Details, Publication, address, details,
};
use crossplane_composition::store::Destination;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::engine::Engine;
use crate::error::{Error, StoreError};
use crate::reader::Freshness;
use crate::reasons::{COMPOSE, PROPAGATE, PUBLISH};
use crate::store::{Store, Subject};

/// Whether an XR names a Secret or an entry to publish to.
pub fn has_destination(engine: &Engine<'_, impl Store>, xr: &Value) -> bool {
    address(xr).is_some() || (engine.secret_stores.is_enabled() && Destination::of(xr).is_some())
}

/// What a resource of `xr` has published.
pub async fn of_resource(
    engine: &Engine<'_, impl Store>,
    xr: &Value,
    resource: &Value,
    freshness: Freshness,
) -> Result<Details, StoreError> {
    let mut all = in_secret_of(engine, xr, resource, freshness).await?;
    if Destination::of(resource).is_some() {
        all.extend(engine.secret_stores.read_resource(resource).await?);
    }
    Ok(all)
}

/// What an XR has published so far, also where it no longer does. A function that missed that
/// might make up a new password.
pub async fn of_composite(
    engine: &Engine<'_, impl Store>,
    xr: &Composite,
    freshness: Freshness,
) -> Result<Details, StoreError> {
    if !xr.is_legacy() {
        return Ok(Details::new());
    }
    let xr = xr.object();
    let former = secret::read_former(engine, xr).await?;
    let mut all = former.as_deref().map(details).unwrap_or_default();
    all.extend(in_secret_of(engine, xr, xr, freshness).await?);
    all.extend(engine.secret_stores.read_composite(xr).await?);
    Ok(all)
}

/// The details in the Secret that `object` names, unless that Secret is somebody else's.
async fn in_secret_of(
    engine: &Engine<'_, impl Store>,
    xr: &Value,
    object: &Value,
    freshness: Freshness,
) -> Result<Details, StoreError> {
    let Some(at) = address(object) else {
        return Ok(Details::new());
    };
    match secret::read(engine.store, at, freshness).await? {
        Some(found) if engine.options.trusts_observed() || is_published_by(&found, object, xr) => {
            Ok(details(&found))
        }
        Some(_) => {
            let (found, object) = (at.reference(), Reference::to(object));
            engine.warn(
                COMPOSE,
                &format!("{found} is not read for {object}, since that cannot have published it"),
            );
            Ok(Details::new())
        }
        None => Ok(Details::new()),
    }
}

/// Publishes a legacy XR's details to its Secret and its entry. The XR `is_settled` if it is ready and synced.
pub async fn publish<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    xrd: &Xrd,
    declared: &Declared,
    current: &Details,
    is_settled: bool,
) -> Result<(), Error> {
    let xr = subject.object();
    let publication = Publication::of_composite(
        current,
        &xrd.spec.connection_secret_keys,
        declared,
        xr,
        is_settled,
    );
    let former = secret::read_former(engine, xr).await?;
    let former_details = former.as_deref().map(details).unwrap_or_default();

    engine.secret_stores.check_connection_secret(xr).await?;
    secret::update(engine, subject, PUBLISH, |xr, at, live| {
        let mut publication = publication.clone();
        publication.carry(&former_details, &live.map(details).unwrap_or_default());
        decide::of_composite(xr, at, live, &publication)
    })
    .await?;
    secret::retire(engine, subject, PUBLISH, former.as_deref()).await?;
    engine.secret_stores.publish(subject, publication).await?;
    if has_destination(engine, subject.object()) {
        declared.record(subject.status_mut(), current, is_settled);
    }
    Ok(())
}

/// Copies the details of an XR that `is_ready` to its claim's Secret and entry.
pub async fn propagate<S: Store>(
    engine: &Engine<'_, S>,
    claim: &mut S::Subject,
    xrd: &Xrd,
    xr: &Value,
    is_ready: bool,
) -> Result<(), Error> {
    let source = address(xr).filter(|_| is_ready);
    match (address(claim.object()), source) {
        (Some(_), Some(source)) => {
            let source = secret::read(engine.store, source, Freshness::ConfirmingAbsence).await?;
            let source =
                source.ok_or_else(|| Error::SecretNotWritten(Reference::to(xr).to_string()))?;
            engine
                .secret_stores
                .check_connection_secret(claim.object())
                .await?;
            secret::update(engine, claim, PROPAGATE, |claim, at, live| {
                decide::of_claim(claim, at, live, xr, &source)
            })
            .await?;
            retire_former(engine, claim).await?;
        }
        // While there is nothing to copy, the claim's Secret still loses what the XRD filters out.
        (Some(at), None) => {
            let live = secret::read(engine.store, at, Freshness::Cached).await?;
            if let Some(live) = live.filter(|it| it.is_controlled_by(claim.object())) {
                let desired = decide::filtered(&live, &xrd.spec.connection_secret_keys);
                secret::write(engine, claim, PROPAGATE, Some(&live), &desired).await?;
            }
        }
        (None, _) => retire_former(engine, claim).await?,
    }
    if is_ready {
        engine.secret_stores.copy(claim, xr).await?;
    }
    Ok(())
}

async fn retire_former<S: Store>(
    engine: &Engine<'_, S>,
    claim: &mut S::Subject,
) -> Result<(), StoreError> {
    let former = secret::read_former(engine, claim.object()).await?;
    secret::retire(engine, claim, PROPAGATE, former.as_deref()).await
}
