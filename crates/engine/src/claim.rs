//! One reconcile of a claim.

mod binding;
mod lookup;

use crossplane_api::names::finalizers;
use crossplane_composition::state::State;
use crossplane_composition::tracking::Withheld;
use crossplane_composition::{claim, state};
use crossplane_object::{Unstructured, generation, status};
use serde_json::Value;

pub use self::binding::bind;
use self::binding::delete_composite;
use crate::connection;
use crate::engine::Engine;
use crate::error::{During, Error, Failure};
use crate::reasons::{BIND, DELETE, PROPAGATE};
use crate::store::{Definition, Store, Subject};

/// Reconciles a claim. The caller stores the subject's status afterwards, also after a failure.
pub async fn reconcile<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    withheld: &Withheld,
) -> Result<(), Failure> {
    engine.status(subject).begin();
    if engine.honour_pause(subject) {
        return Ok(());
    }
    let mut definition = engine
        .store
        .definition(subject.object())
        .await
        .during(BIND)?;
    // An XRD that is deleted in the foreground can lose the CRD of its XRs before its claims have gone.
    let is_api_gone = definition.xrd.metadata.deletion_timestamp.is_some()
        && engine
            .store
            .crd(definition.name())
            .await
            .during(BIND)?
            .is_none();
    definition.composite_type.take_if(|_| is_api_gone);

    if subject.object().is_deleting() {
        let is_waiting = match &definition.composite_type {
            Some(r#type) => delete_composite(engine, subject, r#type)
                .await
                .during(DELETE)?,
            None if is_api_gone || !claim::was_bound(subject.object()) => false,
            // The claim's XR may exist, and cannot be looked for.
            None => {
                return Err(Failure::new(
                    BIND,
                    Error::NotEstablished(definition.name().to_owned()),
                ));
            }
        };
        if !is_waiting {
            engine
                .remove_finalizer(subject, finalizers::CLAIM)
                .await
                .during(DELETE)?;
        }
        engine.status(subject).set_deleted();
        return Ok(());
    }
    let xr = bind(engine, subject, &definition, withheld)
        .await
        .during(BIND)?;
    conclude(engine, subject, &definition, &xr)
        .await
        .during(PROPAGATE)
}

/// Gives the claim its XR's status. A claim is ready only once its Secret is in place.
async fn conclude<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    definition: &Definition,
    xr: &Value,
) -> Result<(), Error> {
    let (schema, before) = (engine.options.status_schema, subject.status().clone());
    let status = subject.status_mut();
    claim::mirror_status(status, xr, (engine.options.clock)());
    if schema.has_generation {
        status.copy_from(&before, &[generation::FIELD]);
    }
    // An XR's state names its resources, which the claim's user may not be allowed to see.
    if schema.has_state || State::of(status) != State::default() {
        status.copy_from(&before, &[state::FIELD]);
    }

    let protected = Vec::from_iter(claim::protected_below(xr));
    engine
        .status(subject)
        .edit_state(|state| state.protected_resources = protected);

    let readiness = claim::readiness(xr).steadied(&before);
    connection::propagate(
        engine,
        subject,
        &definition.xrd,
        xr,
        readiness.own.is_true(),
    )
    .await?;
    let mut editor = engine.status(subject);
    editor.set(status::synced());
    editor.set_readiness(readiness);
    if generation::has_caught_up(xr) {
        editor.reach_generation();
    }
    Ok(())
}
