//! The entries of XRs, claims and composed resources.

mod ownership;

use crossplane_composition::secret::{Details, Publication};
use crossplane_composition::store::{Destination, Entry, Ownership, Place, PublishedTo};
use crossplane_object::Unstructured;
use crossplane_reconcile::tell_of_deletion;
use crossplane_runtime::{During, Failure, ReconcileContext, Subject};
use crossplane_secret_stores::{Error, Found};
use jiff::Timestamp;
use serde_json::Value;

use super::open::OpenStore;
use crate::context::Context;

/// One reconcile's dealings with stores. Without `--enable-external-secret-stores` a publisher only warns.
#[derive(Clone, Copy)]
pub struct Publisher<'a> {
    pub ctx: &'a ReconcileContext,
    pub context: &'a Context,
    pub reason: &'static str,
}

/// An entry that the subject holds, and no longer wants.
struct Unwanted<'a> {
    opened: OpenStore<'a>,
    place: Place,
    live: Found,
}

impl<'a> Publisher<'a> {
    /// Events and failures have this `reason`.
    pub fn new(ctx: &'a ReconcileContext, context: &'a Context, reason: &'static str) -> Self {
        Self {
            ctx,
            context,
            reason,
        }
    }

    fn is_on(self) -> bool {
        self.context.stores.is_some()
    }

    /// What a composed resource's provider has published.
    pub async fn of_resource(self, resource: &Value) -> Result<Details, Failure> {
        let Some(target) = Destination::of(resource).filter(|_| self.is_on()) else {
            return Ok(Details::new());
        };
        let (opened, place) = self.locate(&target).await?;
        let found = self.read(&opened, &place).await?;
        Ok(found.map(|it| it.entry.data).unwrap_or_default())
    }

    /// What an XR has published. A function that missed it might make up a new password, so an entry
    /// that is another's, or that cannot be read at its old place, is an error.
    pub async fn of_composite(self, xr: &Value) -> Result<Details, Failure> {
        let mut details = Details::new();
        let Some(target) = Destination::of(xr).filter(|_| self.is_on()) else {
            return Ok(details);
        };
        let (opened, place) = self.locate(&target).await?;
        if let Some(live) = self.read(&opened, &place).await? {
            // A restore leaves that Secret without an owner, until the XR next writes it.
            if !opened.is_connection_secret(&place, xr) {
                self.check_owner(&opened, &place, &live.entry, xr).await?;
            }
            return Ok(live.entry.data);
        }
        for old in PublishedTo::of(&xr["status"]).places() {
            if let Some(unwanted) = self.unwanted(old, xr).await? {
                details.extend(unwanted.live.entry.data);
            }
        }
        Ok(details)
    }

    /// Gives a claim's entry the data of its XR's.
    pub async fn copy(self, subject: &mut Subject, xr: &Value) -> Result<(), Failure> {
        let mut publication = Publication::default();
        if self.is_on() && Destination::of(subject.object()).is_some() {
            let message = format!("{} {} has not published its entry", xr.kind(), xr.name());
            let awaited = Failure::because(self.reason, message);
            let (opened, place) = self
                .locate(&Destination::of(xr).ok_or(awaited.clone())?)
                .await?;
            match self.read(&opened, &place).await?.map(|it| it.entry) {
                Some(source) if source.ownership(xr.uid()).is_own() => {
                    publication = Publication::exactly(source.data);
                }
                // The XR had nothing to publish.
                None if PublishedTo::of(&xr["status"]).places().last() == Some(&place) => {}
                // Copying another's would let a claim read any entry that its XR names.
                _ => return Err(awaited),
            }
        }
        Box::pin(self.publish(subject, publication)).await
    }

    /// Stores a publication in the subject's entry, and then deletes those that it had before.
    pub async fn publish(
        self,
        subject: &mut Subject,
        mut publication: Publication,
    ) -> Result<(), Failure> {
        let Some(target) = Destination::of(subject.object()).filter(|_| self.is_on()) else {
            return self.unpublish(subject).await;
        };
        if target.asks_for_token() {
            let message = "spec.publishConnectionDetailsTo.metadata.type cannot be that of a ServiceAccount's token";
            return Err(Failure::because(self.reason, message));
        }
        let (opened, place) = self.locate(&target).await?;
        let _hold = (opened.store.hold(&place)).map_err(|it| self.failure("write", &place, &it))?;
        let live = self.read(&opened, &place).await?;
        if let Some(Found { entry, .. }) = &live {
            (self.check_owner(&opened, &place, entry, subject.object())).await?;
            // A claim's Secret has exactly the keys of its XR's, and would lose any other again.
            if entry.ownership(subject.object().uid()) == Ownership::Shared
                && opened.is_connection_secret(&place, subject.object())
            {
                publication = Publication::default();
            }
        }

        let before = live.as_ref().map(|it| &it.entry);
        let unwanted = self.move_to(subject, &place, live.is_some()).await;
        for old in unwanted.iter().rev() {
            let present = before.map_or(const { &Details::new() }, |it| &it.data);
            publication.carry(&old.live.entry.data, present);
        }
        let (uid, is_secret) = (subject.object().uid(), opened.store.has_secrets());
        let revised = Entry::revised(before, uid, &target, &publication, is_secret);
        let spare = (revised.as_ref().or(before)).filter(|_| !unwanted.is_empty());
        let spare = spare.cloned();
        if let Some(entry) = revised {
            self.write(subject, &opened, &place, live, entry).await?;
        }
        for old in unwanted {
            if let Err(failure) = self.delete(subject, old).await {
                self.put_off(failure);
            }
        }
        // An old StoreConfig may have come to lead to the new entry, whose keys are nowhere else.
        if let Some(entry) = spare
            && self.read(&opened, &place).await?.is_none()
        {
            self.write(subject, &opened, &place, None, entry).await?;
        }
        Ok(())
    }

    async fn write(
        self,
        subject: &mut Subject,
        opened: &OpenStore<'_>,
        place: &Place,
        live: Option<Found>,
        entry: Entry,
    ) -> Result<(), Failure> {
        // A late cache could bring back the entry of an object that has gone.
        subject.confirm(self.ctx).await.during(self.reason)?;
        let written = opened.store.write(place, live, entry).await;
        written.map_err(|it| self.failure("write", place, &it))?;
        let message = format!("Wrote the connection details to {place}");
        self.ctx.inform(self.reason, message);
        // Nothing else may tell a claim that there is news, so two within a second must differ.
        let now = format!("{:.3}", Timestamp::now());
        (subject.status).put(&["connectionDetails", "lastPublishedTime"], now);
        Ok(())
    }

    /// Deletes every entry that the subject holds.
    pub async fn unpublish(self, subject: &mut Subject) -> Result<(), Failure> {
        let mut published_to = PublishedTo::of(&subject.status);
        if let Some(target) = Destination::of(subject.object()) {
            if !self.is_on() {
                let message = format!(
                    "spec.publishConnectionDetailsTo has no effect without --enable-external-secret-stores: nothing in StoreConfig {:?} is written or deleted",
                    target.store
                );
                self.ctx.warn(self.reason, message);
            } else if let Some(opened) = self.open(&target.store).await? {
                // v1.20 kept no `publishedTo`, and a backup loses that status field.
                published_to.arrive(&target.place(&opened.config.spec.default_scope), false);
            }
        }
        for place in published_to.places().iter().rev().filter(|_| self.is_on()) {
            match self.unwanted(place, subject.object()).await? {
                Some(unwanted) => self.delete(subject, unwanted).await?,
                None => leave(subject, place),
            }
        }
        Ok(())
    }

    /// Records the subject's present place, and reads its entries at all earlier ones.
    async fn move_to(
        self,
        subject: &mut Subject,
        place: &Place,
        is_occupied: bool,
    ) -> Vec<Unwanted<'a>> {
        let mut published_to = PublishedTo::of(&subject.status);
        for old in published_to.arrive(place, is_occupied) {
            let message = format!("Left {old} alone, since it may be the same as {place}");
            self.ctx.inform(self.reason, message);
        }
        published_to.record(&mut subject.status);
        let mut unwanted = Vec::new();
        for old in published_to.places().iter().filter(|it| *it != place) {
            match self.unwanted(old, subject.object()).await {
                Ok(Some(entry)) => unwanted.push(entry),
                Ok(None) => leave(subject, old),
                Err(failure) => self.put_off(failure),
            }
        }
        unwanted
    }

    /// The entry at a place, if it is `owner`'s to delete.
    async fn unwanted(self, place: &Place, owner: &Value) -> Result<Option<Unwanted<'a>>, Failure> {
        let Some(opened) = self.open(&place.store).await? else {
            let message = format!("Left {place} behind, since that StoreConfig does not exist");
            self.ctx.warn(self.reason, message);
            return Ok(None);
        };
        if !opened.store.can_have(place) {
            return Ok(None);
        }
        let live = self.read(&opened, place).await?;
        let live = live.filter(|it| it.entry.ownership(owner.uid()) == Ownership::Own);
        let place = place.clone();
        Ok(live.map(|live| Unwanted {
            opened,
            place,
            live,
        }))
    }

    async fn delete(self, subject: &mut Subject, unwanted: Unwanted<'_>) -> Result<(), Failure> {
        let Unwanted {
            opened,
            place,
            live,
        } = unwanted;
        // The Secret of `writeConnectionSecretToRef` is still wanted. It stays in `publishedTo` until it
        // has an owner reference, or nothing would ever delete it.
        if subject.object().is_deleting() || !opened.is_connection_secret(&place, subject.object())
        {
            let confirmed = subject.confirm(self.ctx).await.during(self.reason)?;
            let deleted = opened.store.delete(&confirmed, &place, live).await;
            deleted.map_err(|it| self.failure("delete", &place, &it))?;
            let cause = if subject.object().is_deleting() {
                "its owner is being deleted"
            } else {
                "spec.publishConnectionDetailsTo no longer leads to it"
            };
            tell_of_deletion(
                self.ctx,
                subject.object(),
                self.reason,
                &place.to_string(),
                cause,
            );
            leave(subject, &place);
        }
        Ok(())
    }

    /// Trouble with a place that the subject has left must not keep it from using the new one.
    fn put_off(self, failure: Failure) {
        self.ctx.poll(self.context.settings.poll_interval);
        if let Failure::Error { reason, message } = failure {
            self.ctx.warn(reason, message);
        }
    }

    async fn locate(self, target: &Destination) -> Result<(OpenStore<'a>, Place), Failure> {
        let absence = || {
            let message = format!("StoreConfig {:?} does not exist", target.store);
            Failure::because(self.reason, message)
        };
        let opened = self.open(&target.store).await?.ok_or_else(absence)?;
        let place = target.place(&opened.config.spec.default_scope);
        Ok((opened, place))
    }

    async fn open(self, name: &str) -> Result<Option<OpenStore<'a>>, Failure> {
        let Some(stores) = &self.context.stores else {
            return Ok(None);
        };
        let opened = Box::pin(stores.open(self.ctx, &self.context.caches, name)).await;
        opened.map_err(|it| self.failure("use", &format_args!("StoreConfig {name:?}"), &it))
    }

    async fn read(self, opened: &OpenStore<'_>, place: &Place) -> Result<Option<Found>, Failure> {
        let found = Box::pin(opened.store.read(place)).await;
        found.map_err(|it| self.failure("read", place, &it))
    }

    fn failure(self, verb: &str, what: &dyn std::fmt::Display, error: &Error) -> Failure {
        if error.is_passing() {
            return Failure::Conflict;
        }
        Failure::because(self.reason, format!("cannot {verb} {what}: {error}"))
    }
}

fn leave(subject: &mut Subject, place: &Place) {
    let mut published_to = PublishedTo::of(&subject.status);
    published_to.leave(place);
    published_to.record(&mut subject.status);
}
