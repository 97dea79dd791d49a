//! One reconcile of a composite resource (XR).

mod conclude;
mod prepare;

use std::sync::Arc;
use std::time::Duration;

use crossplane_composition::adoption::Adoption;
use crossplane_composition::pipeline::Run;
use crossplane_composition::secret::Details;
use crossplane_object::{Unstructured, status};

use self::conclude::conclude;
use self::prepare::{Composing, prepare};
use crate::applied::Applied;
use crate::engine::Engine;
use crate::error::{During, Error, Failure};
use crate::event::Event;
use crate::observe::observe;
use crate::place::place;
use crate::plan::{self, Plan, ReferenceOrder};
use crate::reader::Freshness;
use crate::reasons::{COMPOSE, DELETE, NAMESPACE_OVERRIDDEN};
use crate::status::{Summary, Unsynced, assess};
use crate::store::{Store, Subject};
use crate::teardown::tear_down;
use crate::{execute, invariants};

/// A new XR's first run is followed by a second at once, unless it has taken longer than this.
const QUICK_RUN: Duration = Duration::from_secs(5);

/// How a reconcile ended that did not fail as a whole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Paused,
    Deleting,
    Composed {
        /// What is left undone, which the status says already.
        unsynced: Option<Unsynced>,
        /// The interval that the XR's annotation asks for.
        poll_interval: Option<Duration>,
        /// How long the functions' answers hold.
        ttl: Option<Duration>,
    },
}

/// Reconciles an XR. The caller stores the subject's status afterwards, also after a failure.
pub async fn reconcile<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Outcome, Failure> {
    engine.status(subject).begin();
    if engine.honour_pause(subject) {
        return Ok(Outcome::Paused);
    }
    if subject.object().is_deleting() {
        Box::pin(tear_down(engine, subject)).await.during(DELETE)?;
        return Ok(Outcome::Deleting);
    }
    engine.status(subject).reserve_synced();
    let outcome = compose(engine, subject).await;
    engine
        .status(subject)
        .set(status::responsive(engine.options.slowed_by));
    outcome
}

async fn compose<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Outcome, Failure> {
    let mut composing = prepare(engine, subject).await?;
    let poll_interval = composing.xr.poll_interval();
    let converged = converge(engine, subject, &mut composing).await;
    tell_function_results(engine, &composing);
    let summary = conclude(engine, subject, &composing, converged).await?;
    Ok(Outcome::Composed {
        unsynced: summary.unsynced,
        poll_interval,
        ttl: composing.renderer.run.as_ref().and_then(Run::ttl),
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
    if is_new && is_only_a_start(engine, composing, &applied) {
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
    let deletions = execute::delete(engine, subject, selection, &applied).await?;

    let mut removals = applied
        .plan
        .steps()
        .iter()
        .filter(|it| it.action.is_removal());
    if removals.all(|it| deletions.done.contains(&it.reference))
        && let Some(inputs) = renderer.inputs.take()
    {
        engine.leader_state.set_last_wanted(xr.object(), inputs);
    }
    execute::store_references(store, subject, xr, &applied.plan, &deletions.done)
        .await
        .during(COMPOSE)?;
    Ok((Summary::new(assessment, &applied, &deletions), details))
}

async fn plan_and_write<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    composing: &mut Composing<S>,
) -> Result<Applied, Error> {
    let mut plan = make_plan(engine, composing, Freshness::Cached).await?;
    if S::HAS_CACHES && plan.deletes() && composing.renderer.calls_functions() {
        // A function drops a resource when it misses what that depends on, which a late cache may hide.
        engine.store.confirm(subject).await?;
        plan = Box::pin(make_plan(engine, composing, Freshness::Live)).await?;
    }
    let plan = Arc::new(plan);
    engine.tell(Event::Planned(&plan));
    let applied = execute::write(engine, subject, &mut composing.xr, plan).await?;
    engine.tell(Event::Applied {
        xr: subject.object(),
        applied: &applied,
    });
    Ok(applied)
}

/// observe → render → place → plan. Nothing is written.
async fn make_plan<S: Store>(
    engine: &Engine<'_, S>,
    composing: &mut Composing<S>,
    freshness: Freshness,
) -> Result<Plan, Error> {
    let Composing {
        xr,
        renderer,
        root,
        version_mismatch,
        ..
    } = composing;
    let references = xr.crossplane_spec()?.resource_refs;
    let observed = observe(engine.store, references, &renderer.compiled, freshness).await?;
    let adoption = if engine.options.trusts_observed() {
        Adoption::unconditional(xr.object())
    } else {
        Adoption::new(xr.object(), root, &observed)
    };

    let rendered = renderer
        .render(engine, xr, (&observed, &adoption), freshness)
        .await?;
    for warning in &rendered.warnings {
        engine.warn(COMPOSE, warning);
    }
    let placement = place(
        engine.store,
        xr.object(),
        rendered.desired,
        &observed,
        &adoption,
    )
    .await?;
    for warning in &placement.overruled {
        engine.warn(NAMESPACE_OVERRIDDEN, warning);
    }

    let plan = plan::plan(plan::Inputs {
        observed: &observed,
        desired: placement.resources,
        retained: rendered.retained,
        dropped: rendered.dropped,
        version_mismatch: version_mismatch.as_deref(),
        order: ReferenceOrder::of(&renderer.compiled),
    });
    debug_assert_eq!(invariants::check(&plan, xr.object(), &observed), Ok(()));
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
