//! What comes after an XR's resources: its connection details and its status.

use crossplane_api::names::field_managers;
use crossplane_composition::pipeline::Run;
use crossplane_composition::rendered::blame;
use crossplane_composition::secret::Details;
use crossplane_composition::state::{self, State};
use crossplane_object::status::OWN_FIELDS;
use crossplane_object::{Unstructured, generation, status};

use super::prepare::Composing;
use crate::engine::Engine;
use crate::error::{During, Error, Failure, StoreErrorKind};
use crate::leader_state::key;
use crate::reasons::{COMPOSE, PUBLISH};
use crate::status::Summary;
use crate::store::{Store, Subject};
use crate::{connection, protection};

/// Records what the next reconcile, and the webhook, have to know of this one, however it ends.
pub fn remember<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &Composing<S>,
) {
    let first_removal = engine.record_removals(subject);
    let Some(applied) = &composing.applied else {
        if let Some(observed) = &composing.observed {
            protection::record(
                engine,
                subject,
                observed.iter().filter_map(|it| it.object.as_deref()),
            );
        }
        let tried = composing.fingerprint(subject.object());
        let now = (engine.options.clock)();
        engine.status(subject).set_last_tried(tried, now);
        return;
    };
    protection::record(engine, subject, applied.objects());
    if engine.options.brake_threshold.is_none() {
        return;
    }
    let fingerprint = composing.fingerprint(subject.object());
    let (xr, mut fingerprints) = (subject.object(), engine.leader_state.fingerprints.lock());
    if engine.options.status_schema.has_state && State::of(&xr["status"]).last_composed.is_some() {
        fingerprints.remove(&key(xr));
    } else {
        fingerprints.insert(key(xr), fingerprint.clone());
    }
    drop(fingerprints);
    // An edit or a move must not be dated after the deletions that it has caused.
    let time = first_removal.unwrap_or_else(engine.options.clock);
    engine.status(subject).set_last_composed(fingerprint, time);
}

/// Publishes the details and records the summary, or else the failure that came before them.
pub async fn conclude<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &Composing<S>,
    converged: Result<(Summary, Details), Failure>,
) -> Result<Summary, Failure> {
    let run = composing.renderer.run.as_ref();
    let before = run.map(|run| (run, subject.status().clone()));
    let concluded = async {
        let (summary, details) = converged?;
        if composing.xr.is_legacy() && engine.options.publishes_details() {
            let (xrd, declared) = (&composing.definition.xrd, &composing.renderer.declared);
            let publish = connection::publish(
                engine,
                subject,
                xrd,
                declared,
                &details,
                summary.is_settled(),
            );
            Box::pin(publish).await.during(PUBLISH)?;
        }
        summary.record(&mut engine.status(subject));
        let plan = composing.applied.as_ref().map(|it| &*it.plan);
        engine.status(subject).set_pipeline(run.zip(plan));
        if let Some(run) = run {
            apply_function_status(engine, subject, run, composing.xr.is_legacy()).await?;
        }
        Ok(summary)
    };
    let concluded = concluded.await;
    if let (Err(_), Some((run, mut status))) = (&concluded, before) {
        // The XR must not look ready without the status fields that its users then read.
        status.copy_from(subject.status(), &["connectionDetails"]);
        run.set_conditions(
            &mut status,
            composing.xr.is_legacy(),
            false,
            (engine.options.clock)(),
        );
        *subject.status_mut() = status;
    }
    concluded
}

/// Applies the status fields that functions want, so that those which they drop are removed.
async fn apply_function_status<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    run: &Run,
    is_legacy: bool,
) -> Result<(), Failure> {
    let options = engine.options;
    run.set_conditions(subject.status_mut(), is_legacy, true, (options.clock)());
    // With all conditions in it, this is the reconcile's only write to the status.
    engine
        .status(subject)
        .set(status::responsive(options.slowed_by));
    let mut own = OWN_FIELDS.to_vec();
    own.extend(
        options
            .status_schema
            .has_generation
            .then_some(generation::FIELD),
    );
    own.extend(options.status_schema.has_state.then_some(state::FIELD));
    let mut fields = run.status_fields();
    fields.retain(|name, _| !own.contains(&name.as_str()));

    let applied = engine
        .store
        .apply_status(subject, field_managers::COMPOSITE, &fields, &own)
        .await;
    applied.map_err(|error| match error.kind {
        StoreErrorKind::Invalid | StoreErrorKind::Refused => Failure::new(
            COMPOSE,
            Error::FunctionStatus(blame(run.status_author(), &error.message)),
        ),
        StoreErrorKind::Conflict | StoreErrorKind::Unavailable => Failure::new(COMPOSE, error),
    })
}
