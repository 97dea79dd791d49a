//! What all stores can do.

use std::sync::Arc;

use crossplane_composition::store::{Entry, Place};
use crossplane_runtime::{Cache, Propagation, ReconcileContext};
use serde_json::Value;

use crate::{Error, Hold, Outside, kubernetes};

/// A store, as one reconcile sees it.
pub enum Store<'a> {
    /// This cluster's Secrets. They are followed, and written behind the term's fence.
    Local(&'a ReconcileContext, &'a Cache),
    /// Any other. Nothing reports its changes.
    Outside(Arc<Outside>),
}

/// An entry as it was read. A write that names it keeps what the store has besides, and fails if the
/// store can tell that it has changed.
#[derive(Clone)]
pub struct Found {
    /// What it holds.
    pub entry: Entry,
    /// The store's own form of it.
    pub(crate) raw: Value,
}

impl Found {
    /// Its keys that `entry` lacks.
    pub(crate) fn dropped_by<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a String> {
        (self.entry.data.keys()).filter(|key| !entry.data.contains_key(*key))
    }
}

impl Store<'_> {
    /// Whether its entries are Secrets.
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
    pub async fn delete(&self, place: &Place, live: Found) -> Result<(), Error> {
        match self {
            Self::Local(ctx, secrets) => {
                let writer = ctx.writer();
                Ok((writer.delete(secrets, &live.raw, Propagation::Background)).await?)
            }
            Self::Outside(store) => store.delete(place, live).await,
        }
    }
}
