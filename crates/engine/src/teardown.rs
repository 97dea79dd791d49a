//! The deletion of an XR: the same plan, with nothing desired. It needs no function and no Composition.
//!
//! Core releases what is kept. If the resources have an order, or a `deletionPolicy` asks for it, core
//! also deletes the others, and keeps the XR until they have gone. Otherwise it lets the XR go, and
//! Kubernetes' garbage collector deletes them by their owner references.

mod policy;

use std::collections::HashMap;

use crossplane_api::names::finalizers;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::Composite;
use crossplane_composition::removal::Reason;
use crossplane_composition::rendered::Dropped;
use crossplane_object::{Reference, Unstructured};

pub(crate) use self::policy::runs_pipeline;
pub use self::policy::{FOREGROUND, ORPHAN};
use crate::applied::{Applied, Deletions};
use crate::engine::Engine;
use crate::error::{Error, StoreError, StoreErrorKind};
use crate::event::Event;
use crate::leader_state::key;
use crate::observe::observe_stored;
use crate::outcome::Outcome;
use crate::plan::{self, Action, Plan, ReferenceOrder};
use crate::reader::Freshness;
use crate::remove::Remover;
use crate::status::Summary;
use crate::store::{Store, Subject};
use crate::warrant::Warrant;
use crate::{execute, invariants};

pub(crate) async fn tear_down<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Outcome, Error> {
    let mut xr = Composite::as_stored(subject.object().clone());
    engine.leader_state.ledger.lock().forget(&key(xr.object()));
    // `kubectl replace` removes core's finalizer. A foreground deletion then still waits for what is kept.
    let is_held = xr.object().has_finalizer(finalizers::COMPOSITE);
    let is_due =
        (is_held || xr.object().has_finalizer(FOREGROUND)) && !xr.object().has_finalizer(ORPHAN);
    let Some(warrant) = Warrant::of_teardown(xr.object()).filter(|_| is_due) else {
        return let_go(engine, subject, &[]).await;
    };

    let has_policy = policy::recorded(engine, subject).is_some();
    let waits = is_held && (xr.has_order() || has_policy);
    let observed: Vec<_> = if waits {
        engine.status(subject).begin_deleting();
        let read = observe_stored(engine.store, &xr, Freshness::ConfirmingAbsence).await;
        read.into_iter().collect::<Result<_, _>>()?
    } else {
        // The webhook keeps the garbage collector from a marked resource that caches do not show yet.
        let read = observe_stored(engine.store, &xr, Freshness::Cached).await;
        // An entry that the API server refuses to read must not hold the XR for ever.
        let counts = |it: &Result<_, StoreError>| {
            it.as_ref()
                .err()
                .is_none_or(|it| it.kind == StoreErrorKind::Unavailable)
        };
        read.into_iter().filter(counts).collect::<Result<_, _>>()?
    };
    let applied = Applied::assumed(plan_nothing(&xr, &observed));
    let plan = &applied.plan;

    let mut done = Deletions::default();
    if plan
        .steps()
        .iter()
        .any(|it| matches!(it.action, Action::Release))
        || (waits && plan.removes())
    {
        let confirmed = &engine.store.confirm(subject).await?;
        let remover = Remover {
            engine,
            xr: subject.object(),
            confirmed,
        };
        done = remover.release(plan).await?;
        if waits {
            remover.delete(plan, &warrant, &mut done).await?;
        }
    }
    let stays = |it: &Action| match it {
        Action::Hold { .. } => true,
        Action::Delete { .. } | Action::Terminating => waits,
        _ => false,
    };
    if done.refused.is_empty() && !plan.steps().iter().any(|it| stays(&it.action)) {
        let going = if waits || !is_held {
            Vec::new()
        } else {
            collected(&xr, plan, &observed)
        };
        return let_go(engine, subject, &going).await;
    }

    if waits {
        execute::store_references(engine.store, subject, &mut xr, plan, &done.released).await?;
    }
    if plan.is_progress() && !done.deleted.is_empty() {
        engine.tell(Event::Progressed);
    }
    engine.record_removals(subject);
    engine.status(subject).begin_deleting();
    let summary = Summary::of_teardown(&applied, &done);
    summary.record(&mut engine.status(subject));
    Ok(Outcome::Reconciled {
        unsynced: summary.unsynced,
        poll_interval: None,
        ttl: None,
        brake_due: None,
        status_reads: None,
    })
}

/// The plan in which all that the XR controls is dropped. `explain` follows a teardown by it too.
pub fn plan_nothing(xr: &Composite, observed: &[Observed]) -> Plan {
    // The order is stored together with these names, while an object learns its new name later.
    let entries = xr
        .entries()
        .into_iter()
        .filter(|it| !it.resource_name.is_empty());
    let names: HashMap<_, _> = entries
        .map(|it| (it.reference.id(), it.resource_name))
        .collect();
    let drop = |entry: &Observed| {
        let mut dropped = Dropped::of(entry, xr.object(), Reason::composite_deleted())?;
        if let Some(name) = names.get(&entry.reference.id()) {
            dropped.name.clone_from(name);
        }
        Some(dropped)
    };
    let plan = plan::plan(plan::Inputs {
        xr: xr.object(),
        observed,
        desired: Vec::new(),
        retained: Vec::new(),
        dropped: observed.iter().filter_map(drop).collect(),
        version_mismatch: None,
        order: xr.order(),
        reference_order: ReferenceOrder::Positional,
    });
    debug_assert_eq!(invariants::check(&plan, xr.object(), observed), Ok(()));
    plan
}

/// The resources that the garbage collector deletes. In the foreground it does not wait for core, so
/// some are going or have gone already. Otherwise those were dropped earlier, and reported then.
fn collected(xr: &Composite, plan: &Plan, observed: &[Observed]) -> Vec<Reference> {
    let is_foreground = xr.object().has_finalizer(FOREGROUND);
    let going = plan.steps().iter().filter(|it| match it.action {
        Action::Delete { .. } => true,
        Action::Terminating => is_foreground,
        _ => false,
    });
    let is_gone = |it: &&Observed| it.object.is_none() && !it.reference.name.is_empty();
    let gone = observed.iter().filter(|it| is_gone(it) && is_foreground);
    going
        .map(|it| &it.reference)
        .chain(gone.map(|it| &it.reference))
        .cloned()
        .collect()
}

/// Removes the XR's finalizer, after which Kubernetes deletes these `resources`.
async fn let_go<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    resources: &[Reference],
) -> Result<Outcome, Error> {
    engine.tell(Event::TearingDown(resources));
    engine
        .remove_finalizer(subject, finalizers::COMPOSITE)
        .await?;
    engine.tell(Event::DeletedResources {
        xr: subject.object(),
        resources,
        reason: &Reason::composite_deleted(),
    });
    engine.status(subject).set_deleted();
    Ok(Outcome::Deleted)
}
