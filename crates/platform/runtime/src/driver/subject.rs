//! The object being reconciled, and the writes to it.

use serde_json::{Map, Value};

use super::context::ReconcileContext;
use super::schedule::Priority;
use crate::writer::identified;
use crate::{Confirmed, Error, Propagation, unchanged};

/// The object being reconciled.
pub struct Subject {
    pub(super) stored: Value,
    /// The status that the object should have. The driver writes it at the end, if it differs,
    /// also after a failure.
    pub status: Value,
    /// How soon the next reconcile is due if this one changes anything.
    pub(super) feeds_back: Option<Priority>,
    pub(super) is_explained: bool,
}

impl Subject {
    pub(super) fn new(stored: Value) -> Self {
        Self {
            status: stored["status"].clone(),
            stored,
            feeds_back: None,
            is_explained: false,
        }
    }

    /// The object as it is stored, with this reconcile's own writes.
    pub fn object(&self) -> &Value {
        &self.stored
    }

    /// Stores `edited`, a changed copy of the object, unless only its status differs.
    pub async fn save(&mut self, ctx: &ReconcileContext, edited: &Value) -> Result<(), Error> {
        let write = ctx
            .writer()
            .replace_if_changed(ctx.own_cache(), &self.stored, edited);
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
        let write = ctx
            .writer()
            .apply_if_changed(ctx.own_cache(), &self.stored, manager, &body);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        Ok(())
    }

    /// Stores this `status` now, for a record that must come before other writes. [`Self::status`] stays as it is.
    pub async fn save_status(
        &mut self,
        ctx: &ReconcileContext,
        status: &Value,
    ) -> Result<(), Error> {
        let write = ctx
            .writer()
            .replace_status(ctx.own_cache(), &self.stored, status);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        Ok(())
    }

    /// Fails with a conflict unless the API server has this very object. Call it before a step that
    /// cannot be undone.
    pub async fn confirm(&self, ctx: &ReconcileContext) -> Result<Confirmed, Error> {
        let live = ctx.own_cache().read_live(ctx.key()).await?;
        // The version does not tell: a watch prunes the fields that a CRD has only just gained.
        if live.map(|it| it.value()).transpose()?.as_ref() == Some(&self.stored) {
            return Ok(Confirmed(()));
        }
        Err(Error::Outdated {
            action: format!("rely on {} {}", ctx.own_cache().kind(), ctx.key()),
        })
    }

    /// Deletes the subject itself. That needs no [confirmation](Self::confirm), since the request's
    /// preconditions name the very version that this reconcile saw.
    pub async fn delete(&self, ctx: &ReconcileContext) -> Result<(), Error> {
        let (writer, cache) = (ctx.writer(), ctx.own_cache());
        writer
            .delete(&Confirmed(()), cache, &self.stored, Propagation::Background)
            .await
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
        let write = ctx
            .writer()
            .apply_status(ctx.own_cache(), &self.stored, manager, &whole);
        if let Some(stored) = write.await? {
            self.stored = stored;
        }
        let mut status = self.stored["status"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        status.retain(|name, _| !others.contains(&name.as_str()));
        status.extend(own);
        self.status = status.into();
        Ok(())
    }

    /// Says that what this reconcile writes is also input to it. If anything ends up changed, the
    /// object is reconciled once more; normally its own writes do not bring that about.
    pub fn feeds_back(&mut self) {
        self.feeds_back = Some(Priority::Fresh);
    }

    /// Lets other objects' changes go before the reconcile for what has [fed back](Self::feeds_back) so far.
    pub fn defer_feedback(&mut self) {
        self.feeds_back = self.feeds_back.and(Some(Priority::Routine));
    }

    /// Says that the status is as it should be, even if this reconcile goes on to fail.
    pub fn explained(&mut self) {
        self.is_explained = true;
    }

    /// Whether the last finalizer has been removed, so that there is no object to write a status to.
    pub(super) fn has_gone(&self) -> bool {
        let metadata = &self.stored["metadata"];
        !metadata["deletionTimestamp"].is_null()
            && metadata["finalizers"].as_array().is_none_or(Vec::is_empty)
    }
}
