//! One reconcile of a composite resource (XR).

mod conclude;
mod prepare;

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_composition::adoption::Adoption;
use crossplane_composition::pipeline::Run;
use crossplane_composition::removal::Reason;
use crossplane_composition::secret::Details;
use crossplane_composition::state::State;
use crossplane_object::{Unstructured, status};

use self::conclude::{conclude, remember};
use self::prepare::{Composing, prepare};
use crate::applied::Applied;
use crate::draft::{Draft, Situation, draft};
use crate::engine::Engine;
use crate::error::{During, Error, Failure};
use crate::event::Event;
use crate::observe::observe;
use crate::outcome::Outcome;
use crate::plan::{Action, Plan, ReferenceOrder};
use crate::reader::Freshness;
use crate::reasons::{COMPOSE, DELETE, NAMESPACE_OVERRIDDEN};
use crate::status::{Summary, assess};
use crate::store::{Store, Subject};
use crate::teardown::{runs_pipeline, tear_down};
use crate::{brake, execute, protection, released, remove};

/// A new XR's first run is followed by a second at once, unless it has taken longer than this.
const QUICK_RUN: Duration = Duration::from_secs(5);

/// Reconciles an XR. The caller stores the subject's status afterwards, also after a failure.
pub async fn reconcile<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Outcome, Failure> {
    engine.status(subject).begin();
    if engine.honour_pause(subject) {
        Box::pin(protection::record_cached(engine, subject)).await;
        return Ok(Outcome::Paused);
    }
    if subject.object().is_deleting() {
        return Box::pin(delete(engine, subject)).await;
    }
    engine.status(subject).reserve_synced();
    let outcome = match prepare(engine, subject).await {
        Ok(mut composing) => compose(engine, subject, &mut composing).await,
        Err(conflict) if conflict.is_conflict() => Err(conflict),
        Err(failure) => {
            Box::pin(protection::record_cached(engine, subject)).await;
            Err(failure)
        }
    };
    engine
        .status(subject)
        .set(status::responsive(engine.options.slowed_by));
    outcome
}

/// Under `deletionPolicy: Pipeline` an XR is composed as ever, until nothing is wanted or left.
async fn delete<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Outcome, Failure> {
    if runs_pipeline(engine, subject).await.during(DELETE)? {
        engine.status(subject).begin_deleting();
        let mut composing = prepare(engine, subject).await?;
        // A revision without the policy is the way out for a pipeline that never lets go.
        if composing.renderer.deletion_policy == Some(DeletionPolicy::Pipeline) {
            let outcome = compose(engine, subject, &mut composing).await?;
            let mut steps = composing.applied.iter().flat_map(|it| it.plan.steps());
            if steps.any(|it| {
                it.origin.is_some()
                    || it.action.is_removal()
                    || matches!(it.action, Action::Terminating)
            }) {
                return Ok(outcome);
            }
        }
    }
    tear_down(engine, subject).await.during(DELETE)
}

async fn compose<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
) -> Result<Outcome, Failure> {
    let poll_interval = composing.xr.poll_interval();
    let converged = converge(engine, subject, composing).await;
    tell_function_results(engine, composing);
    remember(engine, subject, composing);
    let summary = conclude(engine, subject, composing, converged).await?;
    Ok(Outcome::Reconciled {
        unsynced: summary.unsynced,
        poll_interval,
        ttl: composing.renderer.run.as_ref().and_then(Run::ttl),
        brake_due: composing.brake_due,
        status_reads: composing.renderer.compiled.status_reads().cloned(),
    })
}

/// Brings the XR's resources to what its revision wants, and gives the XR's connection details.
async fn converge<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
) -> Result<(Summary, Details), Failure> {
    let store = engine.store;
    if composing.renderer.calls_functions() {
        // Functions are shown the XR as it is stored, and its status and resources are their input.
        store
            .save(subject, composing.xr.object())
            .await
            .during(COMPOSE)?;
        subject.feeds_back();
        composing.xr.reload(subject.object());
    } else {
        composing.xr.anticipate_generation(subject.object());
    }

    let is_new = composing
        .xr
        .crossplane_spec()
        .during(COMPOSE)?
        .resource_refs
        .is_empty();
    let mut applied = plan_and_write(engine, subject, composing)
        .await
        .during(COMPOSE)?;
    if is_new && !subject.object().is_deleting() && is_only_a_start(engine, composing, &applied) {
        applied = Box::pin(run_again(engine, subject, composing, &applied))
            .await
            .during(COMPOSE)?;
    }

    // Whatever else can fail comes before the deletions, so that an error deletes nothing.
    let Composing {
        xr,
        renderer,
        selection,
        ..
    } = composing;
    let details = renderer
        .feed_back(engine, subject, xr, &applied)
        .await
        .during(COMPOSE)?;
    engine.tell(Event::ConnectionDetails(&details));
    let assessment = assess(&applied, renderer.declared_readiness()).during(COMPOSE)?;
    released::store(engine, subject, &applied)
        .await
        .during(COMPOSE)?;
    let deletions = remove::dropped(engine, subject, selection, &applied).await?;

    let steps = applied.plan.steps();
    if let Some(inputs) = renderer.inputs.take() {
        let wants_all = steps
            .iter()
            .all(|it| !it.action.is_removal() || deletions.deleted.contains(&it.reference));
        engine.leader_state.note_run(xr.object(), inputs, wants_all);
    }
    let mut left = deletions.released.clone();
    if !engine.options.awaits_deletions() {
        let going = steps
            .iter()
            .filter(|it| matches!(it.action, Action::Delete { .. } | Action::Terminating));
        left.extend(going.map(|it| it.reference.clone()));
    }
    execute::store_references(store, subject, xr, &applied.plan, &left)
        .await
        .during(COMPOSE)?;
    let summary = if subject.object().is_deleting() {
        Summary::of_teardown(&applied, &deletions)
    } else {
        Summary::new(assessment, &applied, &deletions)
    };
    Ok((summary, details))
}

async fn plan_and_write<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
) -> Result<Applied, Error> {
    let mut plan = make_plan(engine, subject, composing, Freshness::Cached).await?;
    // A function drops a resource when it misses what that depends on, which a late cache may hide.
    // Such a cache may also hide that the XR has adopted an object, if the answer to that was lost.
    let is_final = plan.unlists() || (plan.removes() && composing.renderer.calls_functions());
    if S::HAS_CACHES && is_final {
        engine.store.confirm(subject).await?;
        plan = Box::pin(make_plan(engine, subject, composing, Freshness::Live)).await?;
    }
    let plan = Arc::new(plan);
    engine.tell(Event::Planned(&plan));
    if plan.awaits_resources() {
        // A resource may be ready as soon as it is written, and no watch reports our own writes.
        subject.feeds_back();
    }
    let applied = execute::write(engine, subject, &mut composing.xr, plan).await?;
    engine.tell(Event::Applied {
        xr: subject.object(),
        applied: &applied,
    });
    if applied.plan.is_progress() && !applied.has_failure() {
        engine.tell(Event::Progressed);
    }
    composing.applied = Some(applied.clone());
    Ok(applied)
}

/// observe → render → place → plan. Nothing is written but the brake's record.
async fn make_plan<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
    freshness: Freshness,
) -> Result<Plan, Error> {
    let Composing {
        xr, renderer, tree, ..
    } = composing;
    let mut references = xr.crossplane_spec()?.resource_refs;
    references.extend(xr.unlisted(&references, State::of(subject.status()).dropped()));
    let observed = observe(engine.store, references, &renderer.compiled, freshness).await?;
    let adoption = if engine.options.trusts_observed() {
        Adoption::unconditional(xr.object())
    } else {
        Adoption::new(xr.object(), &tree.root, &observed)
    };
    let rendered = renderer
        .render(engine, xr, (&observed, &adoption), freshness)
        .await;
    composing.observed = Some(observed.clone());
    let mut rendered = rendered?;
    for warning in &rendered.warnings {
        engine.warn(COMPOSE, warning);
    }
    if subject.object().is_deleting() {
        for dropped in &mut rendered.dropped {
            dropped.reason = Reason::composite_deleted();
        }
    }

    let is_requested = composing.is_requested();
    let situation = Situation {
        xr: &composing.xr,
        observed: &observed,
        adoption: &adoption,
        version_mismatch: composing.version_mismatch.as_deref(),
        reference_order: ReferenceOrder::of(
            &composing.renderer.compiled,
            &composing.xr,
            &engine.options,
        ),
        is_unrequested: !is_requested && engine.options.brake_threshold.is_some(),
        delays_creation: engine.options.delays_creation(),
    };
    let Draft { plan, overruled } = draft(engine.store, rendered, situation).await?;
    for warning in &overruled {
        engine.warn(NAMESPACE_OVERRIDDEN, warning);
    }
    let context = brake::Context {
        composition: &composing.selection.choice.composition,
        staging: composing.selection.choice.staging.as_ref(),
        ancestors: &composing.tree.ancestors,
        is_requested,
    };
    let (plan, due) = Box::pin(brake::apply(engine, subject, plan, context)).await?;
    composing.brake_due = due;
    Ok(plan)
}

/// Whether a new XR's resources are all written, some wait only for the functions to see them, and
/// the first run has left nothing that would be lost if another took its place.
fn is_only_a_start<S: Store>(
    engine: &Engine<'_, S>,
    composing: &Composing<S>,
    applied: &Applied,
) -> bool {
    let renderer = &composing.renderer;
    engine.options.may_run_again()
        && renderer
            .run
            .as_ref()
            .is_some_and(Run::leaves_nothing_in_composite)
        && renderer.began().elapsed() < QUICK_RUN
        && !applied.has_failure()
        && assess(applied, None).is_ok_and(|it| !it.unready.is_empty())
}

/// Functions call a resource ready only once they have seen it. The status after the `first` run
/// would be outdated before it was written, and writing it costs the API server more than a run.
async fn run_again<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
    first: &Applied,
) -> Result<Applied, Error> {
    tell_function_results(engine, composing);
    let assessment = assess(first, composing.renderer.declared_readiness())?;
    composing.xr.reload(subject.object());
    let second = plan_and_write(engine, subject, composing).await;
    if second.is_err() && !assessment.unready.is_empty() {
        engine.status(subject).set_assessment(&assessment);
    }
    second
}

fn tell_function_results<S: Store>(engine: &Engine<'_, S>, composing: &Composing<S>) {
    for note in composing.renderer.run.iter().flat_map(Run::notes) {
        engine.tell(Event::FunctionResult(note));
    }
}
