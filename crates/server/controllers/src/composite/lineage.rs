//! Following an XR's owners and claims up to the top of its tree.

use std::sync::Arc;

use crossplane_composition::lineage::{Lineage, Member, Parent};
use crossplane_object::{Reference, group_of};
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::{Cache, During, Error, Failure, Key, Object, Scope};
use crossplane_schema::definition::{Api, Served};
use serde::Deserialize;
use serde_json::Value;

use super::COMPOSE;

/// Kept with an XRD: the kinds that are reconciled for it.
struct Kinds {
    composite: Option<Served>,
    claim: Option<Served>,
}

/// Fails if the XR is to compose nothing. The objects above it are not followed, since each change
/// to their status would run every pipeline below them.
pub async fn trace(caches: &CoreCaches, xr: &Value, deepest: usize) -> Result<Lineage, Failure> {
    let mut child = Arc::new(Member::deserialize(xr).during(COMPOSE)?);
    let mut lineage = Lineage::of(&child);
    // Owner references can form a circle, and each level may have a claim beside its XR.
    for _ in 0..=deepest.saturating_mul(2) {
        let (api, reference) = match &child.parent {
            Some(Parent::Controller(reference, _)) => (Api::Composite, reference),
            Some(Parent::Claim(reference)) => (Api::Claim, reference),
            None => break,
        };
        let Some(cache) = instances(caches, api, reference) else {
            break;
        };
        let found = read(&cache, api, reference).await.during(COMPOSE)?;
        let goes_on = lineage.climb(&child, found.as_deref());
        let Some(parent) = found.filter(|_| goes_on) else {
            break;
        };
        child = parent;
    }
    lineage.check(deepest).during(COMPOSE)?;
    Ok(lineage)
}

async fn read(cache: &Cache, api: Api, at: &Reference) -> Result<Option<Arc<Member>>, Error> {
    let is_namespaced = cache.kind().scope() == Scope::Namespaced;
    let key = Key::new(is_namespaced.then_some(at.namespace.as_str()), &at.name);
    let found = match api {
        _ if !cache.kind().can_have(&key) => None,
        Api::Composite => cache.get_confirming_absence(&key).await?,
        // Nothing follows from the absence of a claim.
        Api::Claim => cache.read(&key).await?,
    };
    found.map(|it| it.shared(Object::decode)).transpose()
}

/// The cache of a kind that an XRD defines. Any other kind that a tenant names is not watched for this.
fn instances(caches: &CoreCaches, api: Api, reference: &Reference) -> Option<Cache> {
    let group = group_of(&reference.api_version);
    let xrds = caches.xrds.held();
    let mut of_group = xrds.iter().filter(|it| it.key().name().ends_with(group));
    of_group.find_map(|xrd| {
        let kinds = xrd.shared(kinds).ok()?;
        let served = match api {
            Api::Composite => kinds.composite.as_ref(),
            Api::Claim => kinds.claim.as_ref(),
        };
        let served = served.filter(|it| it.group == group && it.kind == reference.kind)?;
        Some(caches.instances(served))
    })
}

fn kinds(xrd: &Object) -> Result<Kinds, Error> {
    let xrd = xrd.value()?;
    Ok(Kinds {
        composite: Api::Composite.reported(&xrd),
        claim: Api::Claim.reported(&xrd),
    })
}
