//! One running controller: changes go in, and reconciles come out.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};
use tracing::Instrument;

use super::context::Pending;
use super::dependencies::{Dependencies, Dependency, Interest};
use super::schedule::{Priority, Schedule, Turn, Verdict};
use super::{Driver, During, Failure, Next, ReconcileContext, Reconciler, Spec, Subject};
use crate::cache::{Change, Origin};
use crate::metrics::ControllerMetrics;
use crate::{Cache, Error, Key, Notice, Object, Writer, describe};

const RECONCILE_LIMIT: Duration = Duration::from_mins(2);

/// How often a busy controller brings its gauges up to date.
const GAUGE_INTERVAL: Duration = Duration::from_secs(1);

/// How many dependencies a failing object keeps from earlier reconciles. Each can hold a watch open,
/// and an object that is edited again and again would otherwise gather them without end.
const SPARE_DEPENDENCIES: usize = 32;

/// The reason of a warning about a failure outside the reconciler's own steps.
const RECONCILE: &str = "ReconcileError";

pub(super) struct Controller {
    id: u64,
    pub(super) spec: Spec,
    driver: Driver,
    metrics: ControllerMetrics,
    schedule: Mutex<Schedule>,
    dependencies: Mutex<Dependencies>,
    wake: Notify,
}

impl Controller {
    pub(super) fn new(driver: &Driver, spec: Spec) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let metrics = ControllerMetrics::start(&driver.metrics, &spec.name);
        metrics.watch_started((spec.role_of)(spec.cache.kind(), true));
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            schedule: Mutex::new(Schedule::new(
                driver.settings.circuit_breaker,
                spec.longest_backoff,
                driver.settings.workers,
            )),
            spec,
            driver: driver.clone(),
            metrics,
            dependencies: Mutex::default(),
            wake: Notify::new(),
        })
    }

    /// Hands out turns for ever. Dropping it ends the reconciles under way.
    pub(super) async fn run<R: Reconciler>(self: Arc<Self>, reconciler: R) {
        let weak = Arc::downgrade(&self);
        let _subscription = self.spec.cache.subscribe(move |notice| {
            if let (Some(this), Notice::Changed(change)) = (weak.upgrade(), notice) {
                this.own_object_changed(change, R::TENANT_LABEL);
            }
        });
        for object in self.spec.cache.held() {
            self.assign(&object, R::TENANT_LABEL);
            self.schedule
                .lock()
                .enqueue(object.key(), Priority::Routine, Instant::now());
        }

        let (reconciler, limit) = (Arc::new(reconciler), self.driver.settings.workers);
        let mut workers = JoinSet::new();
        loop {
            while workers.len() < limit {
                let Some(turn) = self.schedule.lock().next(Instant::now()) else {
                    break;
                };
                let span = tracing::info_span!("reconcile", controller = self.spec.name, object = %turn.key);
                workers.spawn(
                    Arc::clone(&self)
                        .work(Arc::clone(&reconciler), turn)
                        .instrument(span),
                );
                // A reconcile with nothing to write never waits. A hundred of those, started
                // together, would hold up every fresh change and every answer from the API server.
                tokio::task::yield_now().await;
            }
            let now = Instant::now();
            let (load, due) = {
                let schedule = self.schedule.lock();
                (
                    schedule.load(now),
                    schedule
                        .next_due()
                        .into_iter()
                        .chain(schedule.next_room(now))
                        .min(),
                )
            };
            self.metrics.set_load(load, limit);

            let timer = due.filter(|_| workers.len() < limit);
            let gauges = now
                + if workers.is_empty() {
                    RECONCILE_LIMIT
                } else {
                    GAUGE_INTERVAL
                };
            tokio::select! {
                Some(_) = workers.join_next() => {}
                _ = timeout_at(timer.map_or(gauges, |due| due.min(gauges)), self.wake.notified()) => {}
            }
        }
    }

    pub(super) fn writer(&self, key: &Key) -> Writer {
        Writer::new(
            self.driver.fenced.clone(),
            Origin {
                controller: self.id,
                key: key.clone(),
            },
        )
    }

    pub(super) fn follow(self: &Arc<Self>, key: &Key, cache: &Cache, interest: &Interest) {
        self.dependencies.lock().add(key, cache, interest, || {
            self.metrics
                .watch_started((self.spec.role_of)(cache.kind(), false));
            let (weak, id): (Weak<Self>, _) = (Arc::downgrade(self), cache.id());
            cache.subscribe(move |notice| {
                if let Some(this) = weak.upgrade() {
                    this.dependency_changed(id, notice);
                }
            })
        });
    }

    pub(super) fn count_for(&self, key: &Key, time: Duration) {
        if self.schedule.lock().count_for(key, time, Instant::now()) {
            self.wake.notify_one();
        }
    }

    fn assign(&self, object: &Object, tenant_label: Option<&str>) {
        let label = tenant_label.filter(|_| object.key().namespace().is_none());
        if let Some(namespace) = label.and_then(|label| object.label(label)) {
            self.schedule.lock().assign(object.key(), &namespace);
        }
    }

    fn own_object_changed(&self, change: &Change, tenant_label: Option<&str>) {
        if let Some(object) = change.object()
            && !self.is_echo(&change.key, change)
        {
            self.assign(object, tenant_label);
        }
        // A fight must not hold up a deletion.
        let deleting = |object: &Option<Arc<Object>>| {
            object.as_ref().is_none_or(|object| object.is_deleting())
        };
        if deleting(&change.after) && !deleting(&change.before) {
            self.schedule.lock().reset_breaker(&change.key);
        }
        self.changed(&change.key, Some(change));
    }

    fn dependency_changed(&self, cache: usize, notice: &Notice) {
        let affected = self.dependencies.lock().affected(cache, notice);
        let change = match notice {
            Notice::Changed(change) => Some(change),
            Notice::Health => None,
        };
        for key in &affected {
            self.changed(key, change);
        }
    }

    /// Whether the change was made by this object's own reconcile.
    fn is_echo(&self, key: &Key, change: &Change) -> bool {
        (change.origin.as_ref()).is_some_and(|it| it.controller == self.id && it.key == *key)
    }

    fn changed(&self, key: &Key, change: Option<&Change>) {
        if change.is_some_and(|change| self.is_echo(key, change)) {
            return;
        }
        let cause =
            change.and_then(|change| change.after.clone().or_else(|| change.before.clone()));
        let slowed = self.schedule.lock().changed(key, cause, Instant::now());
        self.metrics.change_seen(slowed);
        self.wake.notify_one();
    }

    async fn work<R: Reconciler>(self: Arc<Self>, reconciler: Arc<R>, turn: Turn) {
        let began = Instant::now();
        self.metrics.dequeued(turn.waited);
        if turn.breaker_moved {
            self.metrics.breaker_moved(turn.slowed.is_some());
        }

        let ctx = ReconcileContext::new(Arc::clone(&self), &turn);
        let outcome = match self.spec.cache.read(&turn.key).await.during(RECONCILE) {
            Ok(Some(object)) => self.reconcile(&*reconciler, &ctx, &object).await.map(Some),
            Ok(None) => {
                reconciler.forget(&turn.key);
                Ok(None)
            }
            Err(failure) => Err(failure),
        };
        // A reconcile that stopped short has not read all that the object depends on.
        let relied_on = std::mem::take(&mut *ctx.relied_on.lock());
        let followed = self.dependencies.lock().count(&turn.key);
        if outcome.is_ok() || followed > relied_on.len() + SPARE_DEPENDENCIES {
            self.keep_only(&turn.key, relied_on);
        }

        let poll_interval = *ctx.poll_interval.lock();
        let outcome = outcome.map(|next| next.map(|it| it.within(poll_interval)));
        let (verdict, result) = match outcome {
            Ok(None) => (Verdict::Gone, "success"),
            Ok(Some(Next::OnChange)) => (
                Verdict::Done(jittered(self.driver.settings.sync_interval)),
                "success",
            ),
            Ok(Some(Next::After(pause))) => (Verdict::Done(jittered(pause)), "requeue_after"),
            Ok(Some(Next::Punctually(pause))) => (
                // A long wait is measured anew, since the wall clock may be set meanwhile.
                Verdict::Done(pause.min(self.driver.settings.sync_interval)),
                "requeue_after",
            ),
            Err(Failure::Conflict) => (Verdict::Conflict, "requeue"),
            Err(Failure::Error { reason, message }) => {
                tracing::debug!(reason, error = message, "A reconcile failed");
                (Verdict::Failed, "error")
            }
        };
        self.metrics.reconciled(result, began.elapsed());
        let is_charged = ctx.writer().wrote() && !R::BYPASS_CIRCUIT_BREAKER;
        self.schedule
            .lock()
            .finish(&turn.key, verdict, is_charged, Instant::now());
    }

    /// Runs the reconciler, then writes the status and the events.
    async fn reconcile<R: Reconciler>(
        &self,
        reconciler: &R,
        ctx: &ReconcileContext,
        object: &Object,
    ) -> Result<Next, Failure> {
        let outcome = async {
            let mut subject = match object.value() {
                Ok(tree) => Subject::new(tree),
                Err(error) => {
                    return self
                        .report_unreadable(reconciler, ctx, object, &error)
                        .await;
                }
            };
            let outcome = self.guarded(reconciler.reconcile(ctx, &mut subject)).await;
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
                .replace_status(&self.spec.cache, &subject.stored, &subject.status)
                .await
                .during(RECONCILE)?;
            if subject.feeds_back && ctx.writer().changed_anything() {
                self.changed(object.key(), None);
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
            self.driver.recorder.record(&self.spec, about, class, event);
        }
        outcome
    }

    /// Fails the reconcile of an object that is nested too deeply, and says so in its status.
    async fn report_unreadable<R: Reconciler>(
        &self,
        reconciler: &R,
        ctx: &ReconcileContext,
        object: &Object,
        error: &Error,
    ) -> Result<Next, Failure> {
        let mut subject = Subject::new(object.truncated().during(RECONCILE)?);
        reconciler.report_failure(&mut subject, &describe(error));
        ctx.writer()
            .merge_status(&self.spec.cache, &subject.stored, &subject.status)
            .await
            .during(RECONCILE)?;
        Err(Failure::of(RECONCILE, error))
    }

    /// Makes a panic or a hang the failure of one object.
    async fn guarded(
        &self,
        reconcile: impl Future<Output = Result<Next, Failure>>,
    ) -> Result<Next, Failure> {
        match timeout(RECONCILE_LIMIT, AssertUnwindSafe(reconcile).catch_unwind()).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(_panic)) => {
                self.metrics.panicked();
                tracing::error!("A reconcile panicked");
                Err(Failure::because(
                    RECONCILE,
                    "the reconcile hit a bug in Crossplane; the leader's log says where",
                ))
            }
            Err(_elapsed) => {
                self.metrics.timed_out();
                Err(Failure::because(
                    RECONCILE,
                    format!("the reconcile took longer than {RECONCILE_LIMIT:?}"),
                ))
            }
        }
    }

    fn keep_only(&self, key: &Key, kept: HashSet<Dependency>) {
        let unused = self.dependencies.lock().keep_only(key, kept);
        for cache in unused {
            self.metrics
                .watch_stopped((self.spec.role_of)(cache.kind(), false));
        }
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.metrics
            .watch_stopped((self.spec.role_of)(self.spec.cache.kind(), true));
        for cache in self.dependencies.get_mut().caches() {
            self.metrics
                .watch_stopped((self.spec.role_of)(cache.kind(), false));
        }
    }
}

/// Spreads out objects that were reconciled together.
fn jittered(pause: Duration) -> Duration {
    pause
        .min(super::LONGEST_PAUSE)
        .mul_f64(0.9 + 0.2 * fastrand::f64())
}
