//! All that one reconcile works with.

use crossplane_composition::state::State;
use crossplane_composition::state::history::{self, Record};
use crossplane_object::{Unstructured, status};
use jiff::Timestamp;
use serde_json::Value;

use crate::error::StoreError;
use crate::event::{Event, Observer};
use crate::functions::Functions;
use crate::leader_state::{LeaderState, key};
use crate::options::Options;
use crate::overlap::Overlap;
use crate::reasons::PAUSED;
use crate::secret_stores::SecretStores;
use crate::status::Editor;
use crate::store::{Store, Subject};

/// The ports and the settings of one reconcile.
pub struct Engine<'a, S: Store> {
    pub store: &'a S,
    pub functions: &'a dyn Functions,
    pub secret_stores: &'a dyn SecretStores<S::Subject>,
    pub observer: &'a dyn Observer,
    pub leader_state: &'a LeaderState,
    pub overlap: &'a Overlap,
    pub options: Options<'a>,
}

impl<S: Store> Engine<'_, S> {
    pub(crate) fn tell(&self, event: Event<'_>) {
        self.observer.observe(event);
    }

    pub(crate) fn inform(&self, reason: &'static str, message: &str) {
        self.tell(Event::Normal { reason, message });
    }

    pub(crate) fn warn(&self, reason: &'static str, message: &str) {
        self.tell(Event::Warning { reason, message });
    }

    pub(crate) fn status<'s>(&'s self, subject: &'s mut S::Subject) -> Editor<'s> {
        let generation = subject.object().generation();
        Editor::new(subject.status_mut(), generation, self.options)
    }

    /// Makes an edit of the stored `status.crossplane` now, for a record that must come before other writes.
    pub(crate) async fn store_state(
        &self,
        subject: &mut S::Subject,
        edit: impl FnOnce(&mut State),
    ) -> Result<(), StoreError> {
        let mut status = subject.object()["status"].clone();
        let before = State::of(&status);
        let mut after = before.clone();
        edit(&mut after);
        if after == before || !self.options.status_schema.has_state {
            return Ok(());
        }
        after.record(&mut status);
        self.store.write_status(subject, &status).await
    }

    /// Keeps the record of a removal until the XR's stored status has it.
    pub(crate) fn note_removal(&self, xr: &Value, record: Record) {
        if self.options.status_schema.has_state {
            self.leader_state.removals.add(key(xr), xr, record);
        }
    }

    /// Puts the removals that have been noted into the subject's history, and gives the time of the first.
    pub(crate) fn record_removals(&self, subject: &mut S::Subject) -> Option<Timestamp> {
        let xr = subject.object();
        let records = self.leader_state.removals.missing_from(&key(xr), xr);
        let first = records.first()?.time;
        self.status(subject)
            .edit_state(|state| history::add(&mut state.history, records));
        Some(first)
    }

    /// Whether the subject is paused. If so, its status is made to say that.
    pub(crate) fn honour_pause(&self, subject: &mut S::Subject) -> bool {
        if !subject.object().is_paused() {
            return false;
        }
        let (paused, now) = (status::paused(subject.object()), (self.options.clock)());
        if let Some(message) = status::set_paused(subject.status_mut(), paused, now) {
            self.inform(PAUSED, &message);
        }
        true
    }

    /// Lets a deleted subject go, once its entries in secret stores have gone. Its Secret goes by its owner reference.
    pub(crate) async fn remove_finalizer(
        &self,
        subject: &mut S::Subject,
        finalizer: &str,
    ) -> Result<(), StoreError> {
        if !subject.object().has_finalizer(finalizer) {
            return Ok(());
        }
        let unpublished = self.secret_stores.unpublish(subject).await;
        unpublished.inspect_err(|_| self.status(subject).set(status::deleting()))?;
        let mut released = subject.object().clone();
        released.remove_finalizer(finalizer);
        self.store.save(subject, &released).await
    }
}
