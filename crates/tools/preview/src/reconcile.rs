//! One reconcile of an XR by the engine, with a [`World`] in the place of the API server.

mod calls;
mod deletion;
mod notebook;
mod templates;

use std::sync::Arc;

use crossplane_composition::composed::ErrorKind;
use crossplane_composition::{resources, selection};
use crossplane_engine::applied::{self, Applied};
use crossplane_engine::composite;
use crossplane_engine::memory::{self, MemorySubject};
use crossplane_engine::{
    Engine, Error, LeaderState, NoSecretStores, Options, Overlap, Store, StoreError, claim,
};
use crossplane_object::{Reference, Unstructured, describe};
use jiff::Timestamp;
use serde_json::Value;

use self::calls::{Calls, NoCalls};
use self::notebook::Notebook;
pub use self::notebook::Outcome;
use crate::finding::Severity;
use crate::functions::Functions;
use crate::world::World;

fn options(world: &World) -> Options<'static> {
    Options {
        max_composite_depth: world.settings.max_composite_depth,
        // A preview repeats only if its conditions have the same time.
        clock: || Timestamp::UNIX_EPOCH,
        ..Options::default()
    }
}

/// Whether an error would happen in the cluster too, or only keeps the preview from telling.
pub fn severity_of(error: &Error) -> Severity {
    match error {
        Error::Store(error) => Severity::of(error),
        _ => Severity::Error,
    }
}

/// Makes a claim and its XR agree. Returns the XR, unless the claim is left alone.
pub async fn bind(world: &World<'_>, claim: Arc<Value>) -> Result<Option<Reference>, Error> {
    if claim.is_paused() || claim.is_deleting() {
        return Ok(None);
    }
    let definition = world.store.definition(&claim).await?;
    let engine = Engine {
        store: &world.store,
        functions: &NoCalls,
        secret_stores: &NoSecretStores,
        observer: &Notebook::new(world, &Reference::to(&claim)),
        leader_state: &LeaderState::default(),
        overlap: &Overlap::default(),
        options: options(world),
    };
    let xr = claim::bind(
        &engine,
        &mut claim.into(),
        &definition,
        &world.settings.withheld,
    )
    .await?;
    Ok(Some(Reference::to(&xr)))
}

/// Reconciles an XR once, and says what a person should know of that.
pub async fn reconcile(
    world: &World<'_>,
    functions: &Functions,
    xr: &Reference,
    is_traced: bool,
) -> Outcome {
    let notebook = Notebook::new(world, xr);
    if let Err(error) = run(world, functions, xr, &notebook, is_traced).await {
        notebook.note(Severity::of(&error), None, error.message);
    }
    notebook.into_outcome()
}

async fn run(
    world: &World<'_>,
    functions: &Functions,
    xr: &Reference,
    notebook: &Notebook<'_>,
    is_traced: bool,
) -> Result<(), StoreError> {
    let store = &world.store;
    let Some(stored) = world.get(xr).await? else {
        return Ok(());
    };
    if stored.is_paused() || stored.is_deleting() {
        let state = if stored.is_paused() {
            "paused"
        } else {
            "being deleted"
        };
        notebook.warn(format!("it is {state}, so nothing is composed"));
        return Ok(());
    }
    let Some(shape) = store.shape(&xr.api_version, &xr.kind).await? else {
        notebook.note(
            Severity::Error,
            None,
            memory::not_served(&xr.api_version, &xr.kind),
        );
        return Ok(());
    };
    // An edited schema applies its defaults to what is stored already.
    let mut object = Value::clone(&stored);
    object.put(&["apiVersion"], xr.api_version.as_str());
    shape.conform(&mut object);
    let mut subject = MemorySubject::from(store.put(object, Some(&stored)));

    let options = Options {
        status_schema: shape.status_schema,
        ..options(world)
    };
    let engine = Engine {
        store,
        functions: &Calls {
            world,
            functions,
            notebook,
            is_traced,
        },
        secret_stores: notebook,
        observer: notebook,
        leader_state: &LeaderState::default(),
        overlap: &Overlap::default(),
        options,
    };
    let result = Box::pin(composite::reconcile(&engine, &mut subject)).await;

    let progress = notebook.take_progress();
    if let Some(plan) = &progress.plan {
        deletion::follow(world, notebook, plan, &progress.deleted).await;
    }
    if let Some((xr, applied)) = &progress.applied {
        templates::account_for(world, notebook, xr, applied, is_traced).await?;
        if let Ok(composite::Outcome::Composed {
            unsynced: Some(unsynced),
            ..
        }) = &result
            && notebook.has_run_functions()
        {
            notebook.note(
                severity_of_writes(applied),
                Some("spec.pipeline"),
                unsynced.message.clone(),
            );
        }
    }
    for unreadable in store.take_skipped() {
        notebook.warn(format!("its connection details are left out: {unreadable}"));
    }
    let failure = result.err();
    // Files need not have the Compositions of all that they compose.
    if let Some(Error::Selection(
        error @ (selection::Error::NoMatch { .. } | selection::Error::NoComposition(_)),
    )) = failure.as_ref().map(|it| &*it.error)
        && !world.source.is_cluster()
        && stored.controller().is_some()
    {
        notebook.warn(format!("its resources are not rendered: {error}"));
        return Ok(());
    }
    if let Some(failure) = &failure {
        report(notebook, &failure.error);
    }
    if memory::finish(&mut subject, failure.as_ref(), options) {
        store.save_status(&subject).await?;
    }
    Ok(())
}

/// Tells of what has stopped a whole reconcile, at the field of the Composition that is to blame.
fn report(notebook: &Notebook, error: &Error) {
    let message = describe(error);
    match (error, notebook.failed_step()) {
        (_, Some((severity, field))) => notebook.note(severity, Some(&field), message),
        // The resources exist by now, and in a cluster their controllers go on to report the value.
        (Error::Templates(error), _) if error.is_wait() => {
            notebook.warn(format!("it waits for a resource's controller: {message}"));
        }
        (
            Error::Templates(resources::Error::KindChanged { .. } | resources::Error::TooLarge(_)),
            _,
        ) => {
            notebook.note(Severity::Error, Some("spec.resources"), message);
        }
        _ => notebook.note(severity_of(error), None, message),
    }
}

fn severity_of_writes(applied: &Applied) -> Severity {
    let mut outcomes = applied.resources().map(|it| it.outcome);
    if outcomes.any(
        |it| matches!(it, applied::Outcome::Failed(error) if error.kind == ErrorKind::Unavailable),
    ) {
        Severity::Unknown
    } else {
        Severity::Error
    }
}
