//! A claim's writes to its XR.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::names::field_managers;
use crossplane_composition::claim;
use crossplane_composition::lifecycle::protected_within;
use crossplane_composition::tracking::Withheld;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::lookup::Lookup;
use crate::engine::Engine;
use crate::error::{Error, StoreError};
use crate::event::Event;
use crate::reader::{Role, Verb, Write};
use crate::reasons::{BIND, DELETE};
use crate::store::{Definition, Deletion, Propagation, Store, Subject};

/// Makes a claim and its XR agree, and returns the XR. `withheld` are the labels and annotations that stay on the claim.
pub async fn bind<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    definition: &Definition,
    withheld: &Withheld,
) -> Result<Arc<Value>, Error> {
    let (store, claim, spec) = (engine.store, subject.object(), &definition.xrd.spec);
    let xrd = || definition.name().to_owned();
    let r#type = definition
        .composite_type
        .as_ref()
        .ok_or_else(|| Error::NotEstablished(xrd()))?;
    if !claim::can_pair(claim, spec, r#type) {
        return Err(Error::ChangingVersion {
            xrd: xrd(),
            version: r#type.api_version.clone(),
        });
    }
    let (name, mut live) = Lookup {
        engine,
        claim,
        r#type,
    }
    .find()
    .await?;
    let mut pair = claim::pair(claim, spec, r#type, &name, live.as_deref());
    withheld.leave_out(&pair.claim, &mut pair.composite);

    let is_in_doubt = match live.as_deref() {
        // Before an XR is made, a write or a live read must show that the claim is not being deleted by now.
        None => pair.claim == *claim,
        // A spec change can make the XR delete resources, so check first that our cached claim is current.
        Some(xr) => pair.handover.is_some() || store.would_change(apply(Some(xr), &pair.composite)),
    };
    if is_in_doubt {
        store.confirm(subject).await?;
    }
    // The claim is stored first, so that no XR exists which no claim names.
    store.save(subject, &pair.claim).await?;

    let is_new = live.is_none();
    if let Some(xr) = live {
        let xr = merge(store, xr, |_| pair.handover.take()).await?;
        live = Some(merge(store, xr, claim::field_manager_upgrade).await?);
    }
    let applied = store.write(apply(live.as_deref(), &pair.composite)).await?;
    let xr = applied
        .or(live)
        .ok_or_else(|| StoreError::outdated(&name))?;
    let xr = merge(store, xr, claim::field_manager_upgrade).await?;
    let xr = merge(store, xr, |xr| withheld.leftovers(&pair.claim, xr)).await?;
    if is_new {
        engine.inform(BIND, &format!("Created {} {name}", r#type.kind));
    }
    Ok(xr)
}

fn apply<'a>(live: Option<&'a Value>, body: &'a Value) -> Write<'a> {
    Write {
        role: Role::Composite,
        live,
        verb: Verb::Apply(field_managers::CLAIM),
        body,
    }
}

/// Merges into the XR the patch that `decide` finds it to need, if any.
async fn merge(
    store: &impl Store,
    xr: Arc<Value>,
    decide: impl FnOnce(&Value) -> Option<Value>,
) -> Result<Arc<Value>, StoreError> {
    let Some(body) = &decide(&xr) else {
        return Ok(xr);
    };
    let write = Write {
        role: Role::Composite,
        live: Some(&xr),
        verb: Verb::Merge,
        body,
    };
    Ok(store.write(write).await?.unwrap_or(xr))
}

/// Deletes the XR of a claim that is being deleted, and says whether the claim has to wait for it.
pub async fn delete_composite<S: Store>(
    engine: &Engine<'_, S>,
    subject: &S::Subject,
    r#type: &TypeReference,
) -> Result<bool, Error> {
    let claim = subject.object();
    let lookup = Lookup {
        engine,
        claim,
        r#type,
    };
    let Some(xr) = lookup.find_to_delete().await? else {
        return Ok(false);
    };
    let waits = claim::deletes_in_foreground(claim);
    if !xr.is_deleting() {
        // A claim may be deleted right after its mark has been lifted, before that has reached the XR.
        let xr = merge(engine.store, xr, |xr| claim::lifted_mark(claim, xr)).await?;
        if let Some(marked) = protected_within(&xr).into_iter().next() {
            return Err(Error::Protected(Box::new(marked)));
        }
        let propagation = if waits {
            Propagation::Foreground
        } else {
            Propagation::Background
        };
        let confirmed = engine.store.confirm(subject).await?;
        engine
            .store
            .delete(&confirmed, Deletion::Composite(&xr, propagation))
            .await?;
        let (object, cause) = (&Reference::to(&xr), "its claim was deleted");
        engine.tell(Event::Deleted {
            owner: claim,
            object,
            reason: DELETE,
            cause,
        });
    }
    Ok(waits)
}
