//! The controller of CompositionRollouts. It writes to no XR: each reads the rollout's status, and
//! moves when that allows it.

mod gauges;
mod observed;
mod preview;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::names::annotations::{APPROVE, CHECKPOINT, UNRELEASED};
use crossplane_engine::Freshness;
use crossplane_object::Unstructured;
use crossplane_reconcile::{controller, honour_pause};
use crossplane_rollout::progress::Need;
use crossplane_rollout::{
    CompositionRollout, Phase, Plan, Progress, Status, checkpoint, mark, report,
};
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, Next, ReconcileContext, Reconciler, Running, Subject,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

pub use self::gauges::RolloutGauges;
use self::observed::{Observed, ROLL_OUT};
use self::preview::{Previewed, Verdict};
use crate::context::Context;

const NAME: &str = "rollout/compositionrollout.apiextensions.crossplane.io";

/// XRs change too often to be followed, so they are looked at: often while they move, and less often otherwise.
const WHILE_MOVING: Duration = Duration::from_millis(500);
const WHILE_WAITING: Duration = Duration::from_secs(5);
/// An edit of a Composition has its revision well within this time.
const REVISING: Duration = Duration::from_secs(30);

pub fn start(context: &Arc<Context>) -> Running {
    let rollouts = &context.caches.rollouts;
    let reconciler = CompositionRollouts {
        context: Arc::clone(context),
        memories: Mutex::default(),
        _counted: context.rollout_gauges.enrol(rollouts.clone()),
    };
    context.driver.start(controller(NAME, rollouts), reconciler)
}

struct CompositionRollouts {
    context: Arc<Context>,
    memories: Mutex<HashMap<Key, Memory>>,
    _counted: Arc<Cache>,
}

/// What only saves work. A new leader does without it.
#[derive(Default)]
struct Memory {
    last_stored: Option<Instant>,
    unrevised_since: Option<Instant>,
    previewed: Arc<Previewed>,
}

impl Reconciler for CompositionRollouts {
    const BYPASS_CIRCUIT_BREAKER: bool = true;

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if honour_pause(ctx, subject) {
            return Ok(Next::OnChange);
        }
        let rollout = CompositionRollout::deserialize(subject.object()).during(ROLL_OUT)?;
        let plan = Plan::read(&rollout.spec).during(ROLL_OUT)?;
        let rival = observed::rival(&self.context, ctx, &rollout).await?;
        let observed = self.observe(ctx, &rollout).await?;
        let unrevised_for = self.with_memory(ctx, |it| {
            it.unrevised_since.take_if(|_| observed.is_some());
            observed.is_none().then(|| {
                it.unrevised_since
                    .get_or_insert_with(Instant::now)
                    .elapsed()
            })
        });
        let Some(observed) = observed else {
            if unrevised_for > Some(REVISING) {
                let name = &rollout.spec.composition_ref.name;
                return Err(Failure::because(
                    ROLL_OUT,
                    format!("the present content of Composition {name} has no revision"),
                ));
            }
            return Ok(Next::Punctually(WHILE_WAITING));
        };

        let fleet = observed.fleet();
        let progress = Progress::observe(
            &rollout,
            &plan,
            &fleet,
            &observed.revisions(),
            Timestamp::now(),
        );
        let mut progress = progress.during(ROLL_OUT)?;
        if progress.has_outdated_approval() {
            let mut edited = subject.object().clone();
            edited.unset(&["metadata", "annotations", APPROVE]);
            subject.save(ctx, &edited).await.during(ROLL_OUT)?;
            return Ok(Next::Punctually(Duration::ZERO));
        }
        if self
            .mark(ctx, subject, &observed, progress.status())
            .await
            .during(ROLL_OUT)?
        {
            return Ok(Next::Punctually(Duration::ZERO));
        }
        let mut trouble = rival;
        if trouble.is_none()
            && let Need::Preview(due) = progress.advance()
        {
            let previewed = self.with_memory(ctx, |it| Arc::clone(&it.previewed));
            match preview::run(&self.context, &observed, &due, &previewed).await {
                Verdict::Passed => progress.take_step(),
                Verdict::Unfinished => {}
                Verdict::Fatal(member, cause) => progress.refuse_step(member, &cause),
                Verdict::Unknown(why) => trouble = Some(why),
            }
        }

        let mut status = progress.status().clone();
        report::conclude(
            &mut status,
            rollout.metadata.generation,
            trouble.as_deref(),
            Timestamp::now(),
        );
        self.store(ctx, subject, &rollout.status, &status)
            .await
            .during(ROLL_OUT)?;
        Ok(self.next(&status, trouble.is_some()))
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        let mut status = Status::deserialize(&subject.status).unwrap_or_default();
        report::conclude(
            &mut status,
            subject.object().generation(),
            Some(message),
            Timestamp::now(),
        );
        subject.status = json!(status);
    }

    fn forget(&self, key: &Key) {
        self.memories.lock().remove(key);
    }
}

impl CompositionRollouts {
    fn with_memory<T>(&self, ctx: &ReconcileContext, using: impl FnOnce(&mut Memory) -> T) -> T {
        using(self.memories.lock().entry(ctx.key().clone()).or_default())
    }

    /// `None` while the Composition's present content has no revision.
    async fn observe(
        &self,
        ctx: &ReconcileContext,
        rollout: &CompositionRollout,
    ) -> Result<Option<Observed>, Failure> {
        let composition = &rollout.spec.composition_ref.name;
        match Observed::read(&self.context, ctx, composition, Freshness::Cached).await? {
            // From a late cache, the stable revision would pass for the newest, and all holds would end.
            Some(it) if it.latest.name != rollout.status.candidate_revision => {
                Observed::read(&self.context, ctx, composition, Freshness::Live).await
            }
            cached => Ok(cached),
        }
    }

    /// Keeps the [`mark`] on the candidate alone, until it is stable. Says whether a revision has changed.
    async fn mark(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        observed: &Observed,
        status: &Status,
    ) -> Result<bool, Error> {
        let mut has_changed = false;
        for (revision, object) in &observed.revisions {
            let is_unreleased = revision.name == status.candidate_revision
                && revision.name != status.stable_revision;
            let wanted = is_unreleased.then(|| mark::of(subject.object().name(), revision));
            if revision.rollout_mark != wanted {
                let patch = json!({"metadata": {"annotations": {UNRELEASED: wanted}}});
                ctx.writer()
                    .merge(&self.context.caches.revisions, object.value()?, &patch)
                    .await?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }

    /// Stores the status, and then its checkpoint, which must never be ahead of what XRs have been told.
    async fn store(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        stored: &Status,
        status: &Status,
    ) -> Result<(), Error> {
        let last_stored = self.with_memory(ctx, |it| it.last_stored);
        let is_due = last_stored.is_none_or(|it| it.elapsed() >= WHILE_WAITING);
        if report::is_urgent(stored, status) || (is_due && stored != status) {
            let value: Value = json!(status);
            subject.save_status(ctx, &value).await?;
            subject.status = value;
            self.with_memory(ctx, |it| it.last_stored = Some(Instant::now()));
            tell(ctx, stored, status);
        }
        let mut edited = subject.object().clone();
        edited.put(
            &["metadata", "annotations", CHECKPOINT],
            checkpoint::of(status),
        );
        subject.save(ctx, &edited).await
    }

    fn next(&self, status: &Status, has_trouble: bool) -> Next {
        let soak = status
            .soak_ends_at
            .as_ref()
            .map(|it| Timestamp::now().duration_until(it.0));
        let soak = soak.and_then(|it| Duration::try_from(it).ok());
        match status.phase {
            Some(Phase::Progressing) if !has_trouble => Next::Punctually(WHILE_MOVING),
            Some(Phase::Complete) if status.counts.healthy == status.counts.total => {
                Next::After(self.context.settings.poll_interval)
            }
            _ => Next::Punctually(soak.map_or(WHILE_WAITING, |it| it.min(WHILE_WAITING))),
        }
    }
}

/// Records an event for each step, each stop and each completion.
fn tell(ctx: &ReconcileContext, before: &Status, after: &Status) {
    let Some(phase) = after.phase else {
        return;
    };
    let is_same_revision = before.candidate_revision == after.candidate_revision;
    let is_new_phase = !is_same_revision || before.phase != after.phase;
    match phase {
        Phase::Halted | Phase::RolledBack if is_new_phase => {
            ctx.warn(report::phase_name(phase), &after.message);
        }
        Phase::AwaitingApproval | Phase::Complete if is_new_phase => {
            ctx.inform(report::phase_name(phase), &after.message);
        }
        _ if after.step > 0 && (!is_same_revision || before.step != after.step) => ctx.inform(
            "TakeStep",
            format!(
                "Step {} moves {}% to {}",
                after.step, after.percentage, after.candidate_revision
            ),
        ),
        _ => {}
    }
}
