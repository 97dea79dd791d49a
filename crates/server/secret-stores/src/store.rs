//! What all stores can do.

use std::sync::Arc;

use crossplane_composition::store::{Entry, Place};
use crossplane_runtime::{Cache, Confirmed, Propagation, ReconcileContext};

use crate::{Error, Found, Hold, Outside, kubernetes};

/// A store, as one reconcile sees it.
pub enum Store<'a> {
    /// This cluster's Secrets. They are watched, and written behind the term's fence.
    Local(&'a ReconcileContext, &'a Cache),
    /// Any other store, which cannot be watched.
    Outside(Arc<Outside>),
}

impl Store<'_> {
    /// Whether the store's entries are Secrets.
    pub fn has_secrets(&self) -> bool {
        match self {
            Self::Local(..) => true,
            Self::Outside(store) => store.has_secrets(),
        }
    }

    /// Whether there could be an entry at this place.
    pub fn can_have(&self, place: &Place) -> bool {
        place.path().is_some() && (!self.has_secrets() || kubernetes::can_have(place))
    }

    /// Keeps other workers from writing an entry, where the store would not.
    pub fn hold(&self, place: &Place) -> Result<Option<Hold>, Error> {
        match self {
            Self::Local(..) => Ok(None),
            Self::Outside(store) => store.hold(place).map(Some),
        }
    }

    /// `None` means that the store itself has said that there is no such entry.
    pub async fn read(&self, place: &Place) -> Result<Option<Found>, Error> {
        match self {
            Self::Local(ctx, secrets) => {
                let found = ctx
                    .get_confirming_absence(secrets, &kubernetes::key(place))
                    .await?;
                let secret = found.map(|it| it.value()).transpose()?;
                Ok(secret.map(kubernetes::found))
            }
            Self::Outside(store) => store.read(place).await,
        }
    }

    /// Creates an entry, or changes the `live` one.
    pub async fn write(
        &self,
        place: &Place,
        live: Option<Found>,
        entry: Entry,
    ) -> Result<(), Error> {
        match self {
            Self::Local(ctx, secrets) => {
                let live = live.map(|it| it.raw);
                let secret = entry.to_secret(place, live.as_ref());
                ctx.writer().store(secrets, live, &secret).await?;
                Ok(())
            }
            Self::Outside(store) => store.write(place, live, entry).await,
        }
    }

    /// Deletes the `live` entry.
    pub async fn delete(
        &self,
        confirmed: &Confirmed,
        place: &Place,
        live: Found,
    ) -> Result<(), Error> {
        match self {
            Self::Local(ctx, secrets) => {
                let writer = ctx.writer();
                let deletion =
                    writer.delete(confirmed, secrets, &live.raw, Propagation::Background);
                Ok(deletion.await?)
            }
            Self::Outside(store) => store.delete(place, live).await,
        }
    }
}
