//! What a reconciler is handed: the object, and its means of observing and acting.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::allowance::Class;
use super::controller::Controller;
use super::dependencies::{Dependency, Interest};
use super::events::Event;
use super::failure::shortened;
use super::schedule::{COUNTED_ASIDE, COUNTED_FOR, Turn};
use crate::writer::identified;
use crate::{Cache, Error, Health, Key, Object, Selection, Writer, unchanged};

/// The object being reconciled.
pub struct Subject {
    pub(super) stored: Value,
    /// The status that the object should have. The driver writes it at the end, if it differs,
    /// also after a failure.
    pub status: Value,
    pub(super) feeds_back: bool,
    pub(super) is_explained: bool,
}

impl Subject {
    pub(super) fn new(stored: Value) -> Self {
        Self {
            status: stored["status"].clone(),
            stored,
            feeds_back: false,
            is_explained: false,
        }
    }

    /// The object as it is stored, with this reconcile's own writes.
    pub fn object(&self) -> &Value {
        &self.stored
    }

    /// Stores `edited`, a changed copy of the object, unless only its status differs.
    pub async fn save(&mut self, ctx: &ReconcileContext, edited: &Value) -> Result<(), Error> {
        let write = (ctx.writer).replace_if_changed(ctx.own_cache(), &self.stored, edited);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        Ok(())
    }

    /// Applies some `fields` of the object server-side, as `manager`.
    pub async fn apply(
        &mut self,
        ctx: &ReconcileContext,
        manager: &str,
        fields: &Value,
    ) -> Result<(), Error> {
        let body = identified(fields.clone(), &self.stored);
        let write = (ctx.writer).apply_if_changed(ctx.own_cache(), &self.stored, manager, &body);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        Ok(())
    }

    /// Fails with a conflict unless the API server has this very object. Call it before a step that
    /// cannot be undone.
    pub async fn confirm(&self, ctx: &ReconcileContext) -> Result<(), Error> {
        let live = ctx.own_cache().read_live(&ctx.key).await?;
        // The version does not tell: a watch prunes the fields that a CRD has only just gained.
        if live.map(|it| it.value()).transpose()?.as_ref() == Some(&self.stored) {
            return Ok(());
        }
        Err(Error::Outdated {
            action: format!("rely on {} {}", ctx.own_cache().kind(), ctx.key),
        })
    }

    /// Makes `manager` own exactly these `fields` of the status, so that those which it had before
    /// and now lacks are removed.
    ///
    /// The `others` are fields that [`Self::status`] decides. They go along if there is a write,
    /// which then spares the driver its own.
    pub async fn apply_status(
        &mut self,
        ctx: &ReconcileContext,
        manager: &str,
        fields: &Map<String, Value>,
        others: &[&str],
    ) -> Result<(), Error> {
        let mut whole = Value::Object(fields.clone());
        if unchanged::by_status_apply(&self.stored, manager, &whole, others) {
            return Ok(());
        }
        let own = others
            .iter()
            .filter_map(|&name| Some((name.to_owned(), self.status.get(name)?.clone())));
        let own: Map<_, _> = own.collect();
        for (name, value) in &own {
            whole[name] = value.clone();
        }
        let write = (ctx.writer).apply_status(ctx.own_cache(), &self.stored, manager, &whole);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        let mut status = self.stored["status"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        status.extend(own);
        self.status = status.into();
        Ok(())
    }

    /// Says that what this reconcile writes is also input to it. If anything ends up changed, the
    /// object is reconciled once more; normally its own writes do not bring that about.
    pub fn feeds_back(&mut self) {
        self.feeds_back = true;
    }

    /// Says that the status is as it should be, even if this reconcile goes on to fail.
    pub fn explained(&mut self) {
        self.is_explained = true;
    }

    /// Whether its last finalizer has been removed, so that it has no status any more.
    pub(super) fn has_gone(&self) -> bool {
        let metadata = &self.stored["metadata"];
        !metadata["deletionTimestamp"].is_null()
            && metadata["finalizers"].as_array().is_none_or(Vec::is_empty)
    }
}

/// An Event that is recorded when the reconcile ends.
pub(super) struct Pending {
    /// The object that it is about, unless that is the subject.
    pub(super) other: Option<Arc<Object>>,
    pub(super) class: Class,
    pub(super) event: Event,
}

/// One reconcile. Whatever it reads through here is followed: a change brings the next reconcile.
pub struct ReconcileContext {
    controller: Arc<Controller>,
    key: Key,
    writer: Writer,
    slowed_by: Option<String>,
    pub(super) relied_on: Mutex<HashSet<Dependency>>,
    pub(super) poll_interval: Mutex<Option<Duration>>,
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
            events: Mutex::default(),
        }
    }

    /// The means of writing.
    pub fn writer(&self) -> &Writer {
        &self.writer
    }

    /// While the object is being slowed down for being too busy, what keeps it busy.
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

    /// Follows the objects of a selection without reading them.
    pub fn follow_selected(&self, cache: &Cache, selection: &Selection) {
        self.rely_on(cache, Interest::Selected(Box::new(selection.clone())));
    }

    /// Says that something was read that no watch reports on, so the next reconcile is due after about
    /// `interval` at the latest.
    pub fn poll(&self, interval: Duration) {
        let mut shortest = self.poll_interval.lock();
        *shortest = Some(shortest.map_or(interval, |it| it.min(interval)));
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
        let event = Event {
            warning: false,
            reason: reason.to_owned(),
            message: message.into(),
        };
        self.push(None, Class::Deletion, event);
    }

    fn push(&self, other: Option<Arc<Object>>, class: Class, mut event: Event) {
        event.message = shortened(event.message);
        self.events.lock().push(Pending {
            other,
            class,
            event,
        });
    }

    fn own_cache(&self) -> &Cache {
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
