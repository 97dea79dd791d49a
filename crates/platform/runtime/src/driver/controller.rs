//! The state of one running controller: its queue, and the watches that feed the queue.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::dependencies::{Dependencies, Dependency, Interest};
use super::recorder::Recorder;
use super::schedule::{Priority, Schedule};
use super::settings::{DriverSettings, Spec};
use crate::cache::{Change, Origin};
use crate::metrics::ControllerMetrics;
use crate::{Cache, Key, Metrics, Notice, Object, Subscription, Writer};

pub(super) struct Controller {
    id: u64,
    pub(super) spec: Spec,
    pub(super) settings: DriverSettings,
    fenced: kube::Client,
    pub(super) recorder: Recorder,
    pub(super) metrics: ControllerMetrics,
    pub(super) schedule: Mutex<Schedule>,
    pub(super) dependencies: Mutex<Dependencies>,
    /// Wakes the loop that starts reconciles.
    pub(super) wake: Notify,
}

impl Controller {
    pub(super) fn new(
        spec: Spec,
        settings: DriverSettings,
        fenced: kube::Client,
        recorder: Recorder,
        metrics: &Metrics,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let metrics = ControllerMetrics::start(metrics, &spec.name);
        metrics.watch_started((spec.role_of)(spec.cache.kind(), true));
        Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            schedule: Mutex::new(Schedule::new(
                settings.circuit_breaker,
                spec.longest_backoff,
                settings.workers,
            )),
            spec,
            settings,
            fenced,
            recorder,
            metrics,
            dependencies: Mutex::default(),
            wake: Notify::new(),
        })
    }

    /// Queues every cached object now, and each that changes until the subscription is dropped.
    pub(super) fn watch_own_objects(
        self: &Arc<Self>,
        tenant_label: Option<&'static str>,
    ) -> Subscription {
        let weak = Arc::downgrade(self);
        let subscription = self.spec.cache.subscribe(move |notice| {
            if let (Some(this), Notice::Changed(change)) = (weak.upgrade(), notice) {
                this.own_object_changed(change, tenant_label);
            }
        });
        for object in self.spec.cache.held() {
            self.assign(&object, tenant_label);
            self.schedule
                .lock()
                .enqueue(object.key(), Priority::Routine, Instant::now());
        }
        subscription
    }

    pub(super) fn writer(&self, key: &Key) -> Writer {
        Writer::new(
            self.fenced.clone(),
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
        // Deletions bypass the circuit breaker.
        let deleting = |object: &Option<Arc<Object>>| {
            object.as_ref().is_none_or(|object| object.is_deleting())
        };
        if deleting(&change.after) && !deleting(&change.before) {
            self.schedule.lock().reset_breaker(&change.key);
        }
        self.changed(&change.key, Some(change), Priority::Fresh);
    }

    fn dependency_changed(&self, cache: usize, notice: &Notice) {
        let mut affected = self.dependencies.lock().affected(cache, notice);
        let change = match notice {
            Notice::Changed(change) => Some(change),
            Notice::Health => None,
        };
        if let Some(change) = change {
            // The versions are compared with no lock held, since they may be large.
            let followers = self.dependencies.lock().with_part(cache, &change.key);
            for (key, fields) in followers {
                if !self.is_echo(&key, change)
                    && !fields.is_some_and(|it| it.are_untouched_by(change))
                {
                    affected.insert(key);
                }
            }
        }
        for key in &affected {
            self.changed(key, change, Priority::Fresh);
        }
    }

    /// Whether the change was made by this object's own reconcile.
    fn is_echo(&self, key: &Key, change: &Change) -> bool {
        let origin = change.origin.as_ref();
        origin.is_some_and(|it| it.controller == self.id && it.key == *key)
    }

    pub(super) fn changed(&self, key: &Key, change: Option<&Change>, priority: Priority) {
        if change.is_some_and(|change| self.is_echo(key, change)) {
            return;
        }
        let cause =
            change.and_then(|change| change.after.clone().or_else(|| change.before.clone()));
        let slowed = self
            .schedule
            .lock()
            .changed(key, cause, priority, Instant::now());
        self.metrics.change_seen(slowed);
        self.wake.notify_one();
    }

    pub(super) fn keep_only(&self, key: &Key, kept: HashSet<Dependency>) {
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
