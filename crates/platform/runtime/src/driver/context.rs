//! What one reconcile reads, writes and records Events through.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::Instant;

use super::controller::Controller;
use super::dependencies::{Dependency, Interest, Topics};
use super::event::{Class, Event};
use super::failure::shortened;
use super::schedule::{COUNTED_ASIDE, COUNTED_FOR, Priority, Turn};
use super::status_fields::StatusFields;
use crate::{Cache, Error, Health, Key, Object, Selection, Writer};

/// An Event that is recorded when the reconcile ends.
pub(super) struct Pending {
    /// The object that the Event is about, unless that is the subject.
    pub(super) other: Option<Arc<Object>>,
    pub(super) class: Class,
    pub(super) event: Event,
}

/// The context of one reconcile. Whatever is read through it is *followed*: a change to that object
/// queues the next reconcile.
pub struct ReconcileContext {
    controller: Arc<Controller>,
    key: Key,
    writer: Writer,
    slowed_by: Option<String>,
    pub(super) relied_on: Mutex<HashSet<Dependency>>,
    pub(super) poll_interval: Mutex<Option<Duration>>,
    pub(super) status_fields: Mutex<Option<StatusFields>>,
    pub(super) bytes_held: AtomicUsize,
    pub(super) events: Mutex<Vec<Pending>>,
}

impl ReconcileContext {
    pub(super) fn new(controller: Arc<Controller>, turn: &Turn) -> Self {
        Self {
            writer: controller.writer(&turn.key),
            controller,
            key: turn.key.clone(),
            slowed_by: turn
                .slowed
                .as_ref()
                .map(|slowed| culprit(slowed.by.as_deref())),
            relied_on: Mutex::default(),
            poll_interval: Mutex::default(),
            status_fields: Mutex::default(),
            bytes_held: AtomicUsize::new(0),
            events: Mutex::default(),
        }
    }

    pub fn writer(&self) -> &Writer {
        &self.writer
    }

    /// What keeps changing the object, while its circuit breaker is open.
    pub fn slowed_by(&self) -> Option<&str> {
        self.slowed_by.as_deref()
    }

    /// [`Cache::read`], followed.
    pub async fn read(&self, cache: &Cache, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        self.follow(cache, key);
        cache.read(key).await
    }

    /// [`Cache::get_confirming_absence`], followed.
    pub async fn get_confirming_absence(
        &self,
        cache: &Cache,
        key: &Key,
    ) -> Result<Option<Arc<Object>>, Error> {
        self.follow(cache, key);
        cache.get_confirming_absence(key).await
    }

    /// [`Cache::list`], followed.
    pub async fn list(&self, cache: &Cache) -> Result<Vec<Arc<Object>>, Error> {
        self.follow_all(cache);
        cache.list().await
    }

    /// [`Cache::list_indexed`], followed.
    pub async fn list_indexed(
        &self,
        cache: &Cache,
        value: &str,
    ) -> Result<Vec<Arc<Object>>, Error> {
        self.rely_on(cache, Interest::Indexed(value.to_owned()));
        cache.list_indexed(value).await
    }

    /// [`Cache::health`], followed.
    pub fn health(&self, cache: &Cache) -> Health {
        self.rely_on(cache, Interest::Health);
        cache.health()
    }

    /// Follows all objects of a cache without reading them.
    pub fn follow_all(&self, cache: &Cache) {
        self.rely_on(cache, Interest::Everything);
    }

    /// Follows one object without reading it.
    pub fn follow(&self, cache: &Cache, key: &Key) {
        self.rely_on(cache, Interest::Object(key.clone()));
    }

    /// As [`Self::follow`], for an object of whose status the reconcile may [read only some fields](Self::narrow_to).
    pub fn follow_part(&self, cache: &Cache, key: &Key) {
        self.rely_on(cache, Interest::Part(key.clone()));
    }

    /// Says that no other fields in the statuses of the [parts](Self::follow_part) matter. That holds
    /// if this reconcile succeeds, and until the next begins.
    pub fn narrow_to(&self, fields: StatusFields) {
        *self.status_fields.lock() = Some(fields);
    }

    /// Follows the objects of a selection without reading them.
    pub fn follow_selected(&self, cache: &Cache, selection: &Selection) {
        self.rely_on(cache, Interest::Selected(Box::new(selection.clone())));
    }

    /// Follows one topic of a cache without reading it. A controller has one `topics` for each cache.
    pub fn follow_topic(&self, cache: &Cache, topics: Topics, topic: String) {
        self.rely_on(cache, Interest::Topic(topic));
        self.controller
            .dependencies
            .lock()
            .set_topics(cache, topics);
    }

    /// Says that something was read that no watch reports on, so the next reconcile is due after about
    /// `interval` at the latest.
    pub fn poll(&self, interval: Duration) {
        let mut shortest = self.poll_interval.lock();
        *shortest = Some(shortest.map_or(interval, |it| it.min(interval)));
    }

    /// Says that this reconcile keeps an object as a tree. Fewer reconciles run at once if theirs are large.
    pub fn holds(&self, object: &Object) {
        self.bytes_held.fetch_add(object.size(), Ordering::Relaxed);
    }

    /// Says that this reconcile has taken a step of a long task, so that its writes are no fight.
    pub fn made_progress(&self) {
        self.controller.schedule.lock().reset_breaker(&self.key);
    }

    /// Queues another object of this controller, as a resync would.
    pub fn requeue(&self, key: &Key) {
        self.controller
            .schedule
            .lock()
            .enqueue(key, Priority::Routine, Instant::now());
        self.controller.wake.notify_one();
    }

    /// Waits for something other than the API server. If that is slow, the object meanwhile leaves
    /// its place in its namespace's share of the workers to another.
    pub async fn aside<T>(&self, work: impl Future<Output = T>) -> T {
        self.controller.count_for(&self.key, COUNTED_ASIDE);
        let outcome = work.await;
        self.controller.count_for(&self.key, COUNTED_FOR);
        outcome
    }

    /// Records that something was done.
    pub fn inform(&self, reason: &'static str, message: impl Into<String>) {
        self.record(
            None,
            Event {
                warning: false,
                reason: reason.to_owned(),
                message: message.into(),
            },
        );
    }

    /// Records that something needs attention, though the reconcile goes on.
    pub fn warn(&self, reason: &'static str, message: impl Into<String>) {
        self.record(
            None,
            Event {
                warning: true,
                reason: reason.to_owned(),
                message: message.into(),
            },
        );
    }

    /// Records an event about the subject, or about some `other` object.
    pub fn record(&self, other: Option<Arc<Object>>, event: Event) {
        let class = if event.warning {
            Class::Warning
        } else {
            Class::Normal
        };
        self.push(other, class, event);
    }

    /// Records that an object was deleted. No other Events of the subject can crowd this one out.
    pub fn record_deletion(&self, reason: &'static str, message: impl Into<String>) {
        self.push_deletion(None, reason, message.into());
    }

    /// [`Self::record_deletion`] on the `deleted` object, for users who may not see the subject's Events.
    pub fn record_deletion_on(&self, deleted: Arc<Object>, reason: &'static str, message: String) {
        self.push_deletion(Some(deleted), reason, message);
    }

    fn push_deletion(&self, other: Option<Arc<Object>>, reason: &'static str, message: String) {
        let event = Event {
            warning: false,
            reason: reason.to_owned(),
            message,
        };
        self.push(other, Class::Deletion, event);
    }

    fn push(&self, other: Option<Arc<Object>>, class: Class, mut event: Event) {
        event.message = shortened(event.message);
        self.events.lock().push(Pending {
            other,
            class,
            event,
        });
    }

    /// The object that is being reconciled.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The cache of the objects that this controller reconciles.
    pub fn own_cache(&self) -> &Cache {
        &self.controller.spec.cache
    }

    /// Called before the read, so that no change can fall between the two.
    fn rely_on(&self, cache: &Cache, interest: Interest) {
        self.controller.follow(&self.key, cache, &interest);
        self.relied_on.lock().insert((cache.id(), interest));
    }
}

/// Names the object that changed, and the field manager other than ours that last wrote to it.
fn culprit(changed: Option<&Object>) -> String {
    #[derive(Deserialize)]
    struct Outline {
        metadata: kube::api::ObjectMeta,
    }

    let Some(object) = changed else {
        return "its own reconciles keep changing it".to_owned();
    };
    let entries = object
        .decode::<Outline>()
        .ok()
        .and_then(|outline| outline.metadata.managed_fields);
    let latest = entries
        .into_iter()
        .flatten()
        .filter(|entry| entry.manager.as_deref() != Some(crate::connect::FIELD_MANAGER))
        .max_by_key(|entry| (entry.time.clone(), entry.subresource.is_none()));
    match latest.and_then(|entry| entry.manager) {
        Some(manager) => format!(
            "the field manager {manager:?} keeps changing {} {}",
            object.kind(),
            object.key()
        ),
        None => format!("{} {} keeps changing", object.kind(), object.key()),
    }
}
