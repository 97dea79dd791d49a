//! One reconcile of an XR by the engine, with a [`World`] in the place of the API server.

mod calls;
mod deletion;
mod failure;
mod notebook;
mod subject;
mod templates;

use std::sync::Arc;

use crossplane_composition::selection;
use crossplane_engine::composite;
use crossplane_engine::memory::{self, MemorySubject};
use crossplane_engine::{
    Engine, Error, LeaderState, NoSecretStores, Options, Overlap, Store, StoreError, Subject, claim,
};
use crossplane_object::{Reference, Unstructured};
use jiff::Timestamp;
use serde_json::Value;

use self::calls::{Calls, NoCalls};
pub use self::failure::severity_of;
use self::failure::{report, report_unsynced};
use self::notebook::Notebook;
pub use self::notebook::{Outcome, Postponed};
use self::subject::{as_read, mask_failure, substance};
use crate::brake::Brake;
use crate::finding::Severity;
use crate::functions::Functions;
use crate::world::World;

fn options(world: &World) -> Options<'static> {
    Options {
        max_composite_depth: world.settings.max_composite_depth,
        follows_deletion_policy: world.settings.follows_deletion_policy,
        // A preview repeats only if its conditions have the same time.
        clock: || Timestamp::UNIX_EPOCH,
        ..Options::default()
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

/// Reconciles a claim or an XR once, as its controller does. Unlike [`reconcile`], this follows a
/// deletion step by step, and leaves the garbage to its caller.
pub async fn as_controller(
    world: &World<'_>,
    functions: &Functions,
    brake: &Brake,
    stored: Arc<Value>,
) -> Result<Outcome, StoreError> {
    let (reference, store) = (Reference::to(&stored), &world.store);
    let (notebook, shape) = (
        Notebook::new(world, &reference),
        store.shape(&reference.api_version, &reference.kind).await?,
    );
    let options = brake.engage(Options {
        status_schema: shape.map(|it| it.status_schema).unwrap_or_default(),
        ..options(world)
    });
    let engine = Engine {
        store,
        functions: &Calls {
            world,
            functions,
            notebook: &notebook,
            is_traced: false,
        },
        secret_stores: &notebook,
        observer: &notebook,
        leader_state: &brake.leader_state(&reference),
        overlap: &Overlap::default(),
        options,
    };
    let mut subject = MemorySubject::from(stored);
    let result = if world
        .catalogue()
        .claim(&reference.api_version, &reference.kind)
        .is_some()
    {
        Box::pin(claim::reconcile(
            &engine,
            &mut subject,
            &world.settings.withheld,
        ))
        .await
        .map(|()| None)
    } else {
        Box::pin(composite::reconcile(&engine, &mut subject))
            .await
            .map(Some)
    };
    let applied = notebook.take_progress().applied;
    if let Some((xr, applied)) = &applied {
        templates::account_for(world, &notebook, xr, applied, false).await?;
    }
    match (&result, applied.as_ref().map(|(_, it)| it)) {
        (Err(failure), applied) => report(&notebook, &failure.error, applied),
        (Ok(Some(outcome)), Some(applied)) => report_unsynced(&notebook, outcome, applied),
        (Ok(_), _) => {}
    }
    if memory::finish(&mut subject, result.as_ref().err(), options) {
        store.save_status(&subject).await?;
    }
    Ok(notebook.into_outcome())
}

/// Reconciles an XR once, and says what a person should know of that.
pub async fn reconcile(
    world: &World<'_>,
    functions: &Functions,
    brake: Option<&Brake>,
    xr: &Reference,
    is_traced: bool,
) -> Outcome {
    let notebook = Notebook::new(world, xr);
    if let Err(error) = run(world, functions, brake, xr, &notebook, is_traced).await {
        notebook.note(Severity::of(&error), None, error.message);
    }
    notebook.into_outcome()
}

async fn run(
    world: &World<'_>,
    functions: &Functions,
    brake: Option<&Brake>,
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
    let mut object = as_read(xr, &stored, &shape);
    let mut options = Options {
        status_schema: shape.status_schema,
        ..options(world)
    };
    let mut leader_state = Arc::default();
    if let Some(brake) = brake {
        options = brake.engage(options);
        leader_state = brake.leader_state(xr);
        brake
            .recall_last_composed(world, &mut object, shape.status_schema)
            .await?;
    }
    // This is no write, so it keeps the generation, by which the brake tells a user's edit from a new default.
    let mut subject = MemorySubject::from(store.put(object, None));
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
        leader_state: &leader_state,
        overlap: &Overlap::default(),
        options,
    };
    let result = Box::pin(composite::reconcile(&engine, &mut subject)).await;

    let progress = notebook.take_progress();
    if let Some(plan) = &progress.plan {
        deletion::follow(world, notebook, plan, &progress.deleted).await;
        notebook.edit_outcome(|it| it.postponed = Postponed::all_in(plan));
        brake.inspect(|it| it.note_judged(xr));
    }
    if let Some((xr, applied)) = &progress.applied {
        templates::account_for(world, notebook, xr, applied, is_traced).await?;
        if let Ok(outcome) = &result {
            report_unsynced(notebook, outcome, applied);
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
        report(
            notebook,
            &failure.error,
            progress.applied.as_ref().map(|(_, it)| it),
        );
    }
    if memory::finish(&mut subject, failure.as_ref(), options) {
        mask_failure(world, subject.status_mut());
        store.save_status(&subject).await?;
    }
    let after = world.get(xr).await?.unwrap_or_default();
    notebook
        .edit_outcome(|it| it.has_changed = substance(world, &stored) != substance(world, &after));
    Ok(())
}
