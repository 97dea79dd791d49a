//! Takes objects from a controller's queue, reconciles them, and handles the outcome.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use crossplane_net::trace;
use futures::FutureExt;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::{Instrument, Span, field};

use super::context::{Pending, ReconcileContext};
use super::controller::Controller;
use super::failure::{During, Failure};
use super::pause::jittered;
use super::reconciler::{Next, Reconciler};
use super::schedule::{Turn, Verdict};
use super::subject::Subject;
use crate::{Error, Object, describe};

const RECONCILE_LIMIT: Duration = Duration::from_mins(2);

/// How often a busy controller brings its gauges up to date.
const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

/// How many dependencies a failing object keeps from earlier reconciles. Each can hold a watch open,
/// and an object that is edited again and again would otherwise gather them without end.
const SPARE_DEPENDENCIES: usize = 32;

/// The reason of a warning about a failure outside the reconciler's own steps.
const RECONCILE: &str = "ReconcileError";

/// Starts reconciles for ever. Dropping the future ends those under way.
pub(super) async fn run<R: Reconciler>(controller: Arc<Controller>, reconciler: R) {
    let _subscription = controller.watch_own_objects(R::TENANT_LABEL);
    let (reconciler, limit) = (Arc::new(reconciler), controller.settings.workers);
    let mut workers = JoinSet::new();
    loop {
        while workers.len() < limit {
            let Some(turn) = controller.schedule.lock().next(Instant::now()) else {
                break;
            };
            let span = tracing::info_span!("reconcile", controller = controller.spec.name, object = %turn.key);
            let traced = trace_span(&controller, &turn);
            let work = work(Arc::clone(&controller), Arc::clone(&reconciler), turn);
            workers.spawn(work.instrument(traced).instrument(span));
            // A reconcile with nothing to write never waits. A hundred of those, started
            // together, would hold up every fresh change and every answer from the API server.
            tokio::task::yield_now().await;
        }
        let now = Instant::now();
        let (load, due) = {
            let schedule = controller.schedule.lock();
            (
                schedule.load(now),
                schedule
                    .next_due()
                    .into_iter()
                    .chain(schedule.next_room(now))
                    .min(),
            )
        };
        controller.metrics.set_load(load, limit);

        let timer = due.filter(|_| workers.len() < limit);
        let gauges = now
            + if workers.is_empty() {
                RECONCILE_LIMIT
            } else {
                GAUGE_INTERVAL
            };
        tokio::select! {
            Some(_) = workers.join_next() => {}
            _ = timeout_at(timer.map_or(gauges, |due| due.min(gauges)), controller.wake.notified()) => {}
        }
    }
}

/// The span that a trace begins with. The one in the logs has fewer fields.
fn trace_span(controller: &Controller, turn: &Turn) -> Span {
    tracing::info_span!(
        target: trace::TARGET,
        parent: None,
        trace::ROOT,
        otel.name = format!("reconcile {}", controller.spec.name),
        k8s.namespace.name = turn.key.namespace(),
        crossplane.kind = controller.spec.cache.kind().name(),
        crossplane.name = turn.key.name(),
        crossplane.queue_seconds = turn.waited.as_secs_f64(),
        crossplane.result = field::Empty,
    )
}

async fn work<R: Reconciler>(controller: Arc<Controller>, reconciler: Arc<R>, turn: Turn) {
    let began = Instant::now();
    controller.metrics.dequeued(turn.waited);
    if turn.breaker_moved {
        controller.metrics.breaker_moved(turn.slowed.is_some());
    }

    let ctx = ReconcileContext::new(Arc::clone(&controller), &turn);
    // This reconcile may read other fields than the last.
    (controller.dependencies.lock()).set_status_fields(&turn.key, None);
    let object = controller.spec.cache.read(&turn.key).await;
    let outcome = match object.during(RECONCILE) {
        Ok(Some(object)) => reconcile(&controller, &*reconciler, &ctx, &object)
            .await
            .map(Some),
        Ok(None) => {
            reconciler.forget(&turn.key);
            Ok(None)
        }
        Err(failure) => Err(failure),
    };
    // A reconcile that stopped short has not read all that the object depends on.
    let relied_on = std::mem::take(&mut *ctx.relied_on.lock());
    let followed = controller.dependencies.lock().count(&turn.key);
    if outcome.is_ok() || followed > relied_on.len() + SPARE_DEPENDENCIES {
        controller.keep_only(&turn.key, relied_on);
    }
    let status_fields = ctx.status_fields.lock().take().filter(|_| outcome.is_ok());
    (controller.dependencies.lock()).set_status_fields(&turn.key, status_fields);

    let poll_interval = *ctx.poll_interval.lock();
    let outcome = outcome.map(|next| next.map(|it| it.within(poll_interval)));
    let (verdict, result) = match outcome {
        Ok(None) => (Verdict::Gone, "success"),
        Ok(Some(Next::OnChange)) => (
            Verdict::Done(jittered(controller.settings.sync_interval)),
            "success",
        ),
        Ok(Some(Next::After(pause))) => (Verdict::Done(jittered(pause)), "requeue_after"),
        Ok(Some(Next::Punctually(pause))) => (
            // A long wait is measured anew, since the wall clock may be set meanwhile.
            Verdict::Done(pause.min(controller.settings.sync_interval)),
            "requeue_after",
        ),
        Err(Failure::Conflict) => (Verdict::Conflict, "requeue"),
        Err(Failure::Error { reason, message }) => {
            tracing::debug!(reason, error = message, "A reconcile failed");
            trace::fail(&Span::current(), reason);
            (Verdict::Failed, "error")
        }
    };
    Span::current().record("crossplane.result", result);
    controller.metrics.reconciled(result, began.elapsed());
    let is_charged = ctx.writer().wrote() && !R::BYPASS_CIRCUIT_BREAKER;
    let mut schedule = controller.schedule.lock();
    schedule.weigh(&turn.key, ctx.bytes_held.load(Ordering::Relaxed));
    schedule.finish(&turn.key, verdict, is_charged, Instant::now());
}

/// Runs the reconciler, then writes the status and the events.
async fn reconcile<R: Reconciler>(
    controller: &Controller,
    reconciler: &R,
    ctx: &ReconcileContext,
    object: &Object,
) -> Result<Next, Failure> {
    let outcome = async {
        let mut subject = match object.value() {
            Ok(tree) => Subject::new(tree),
            Err(error) => {
                return report_unreadable(controller, reconciler, ctx, object, &error).await;
            }
        };
        let outcome = guarded(controller, reconciler.reconcile(ctx, &mut subject)).await;
        match &outcome {
            Err(Failure::Conflict) => return outcome,
            Err(Failure::Error { message, .. }) if !subject.is_explained => {
                reconciler.report_failure(&mut subject, message);
            }
            _ => {}
        }
        if subject.has_gone() {
            return outcome;
        }
        ctx.writer()
            .replace_status(&controller.spec.cache, &subject.stored, &subject.status)
            .await
            .during(RECONCILE)?;
        if let Some(priority) = subject
            .feeds_back
            .filter(|_| ctx.writer().changed_anything())
        {
            controller.changed(object.key(), None, priority);
        }
        outcome
    };
    let outcome = outcome.await;

    if let Err(Failure::Error { reason, message }) = &outcome {
        ctx.warn(reason, message);
    }
    for Pending {
        other,
        class,
        event,
    } in std::mem::take(&mut *ctx.events.lock())
    {
        let about = other.as_deref().unwrap_or(object);
        controller
            .recorder
            .record(&controller.spec, about, class, event);
    }
    outcome
}

/// Fails the reconcile of an object that is nested too deeply, and says so in its status.
async fn report_unreadable<R: Reconciler>(
    controller: &Controller,
    reconciler: &R,
    ctx: &ReconcileContext,
    object: &Object,
    error: &Error,
) -> Result<Next, Failure> {
    let mut subject = Subject::new(object.truncated().during(RECONCILE)?);
    reconciler.report_failure(&mut subject, &describe(error));
    ctx.writer()
        .merge_status(&controller.spec.cache, &subject.stored, &subject.status)
        .await
        .during(RECONCILE)?;
    Err(Failure::of(RECONCILE, error))
}

/// Makes a panic or a hang the failure of one object.
async fn guarded(
    controller: &Controller,
    reconcile: impl Future<Output = Result<Next, Failure>>,
) -> Result<Next, Failure> {
    match timeout(RECONCILE_LIMIT, AssertUnwindSafe(reconcile).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_panic)) => {
            controller.metrics.panicked();
            tracing::error!("A reconcile panicked");
            Err(Failure::because(
                RECONCILE,
                "the reconcile hit a bug in Crossplane; the leader's log says where",
            ))
        }
        Err(_elapsed) => {
            controller.metrics.timed_out();
            Err(Failure::because(
                RECONCILE,
                format!("the reconcile took longer than {RECONCILE_LIMIT:?}"),
            ))
        }
    }
}
