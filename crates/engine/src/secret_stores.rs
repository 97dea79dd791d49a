//! The way to external secret stores, such as Vault.

use crossplane_composition::secret::{Details, Publication};
use futures::future::{BoxFuture, ok};
use serde_json::Value;

use crate::error::StoreError;

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// The entries that `publishConnectionDetailsTo` names, for a subject of type `T`. Each method's
/// default is what holds where there are no stores.
pub trait SecretStores<T>: Sync {
    /// Whether entries are read and written at all.
    fn is_enabled(&self) -> bool {
        false
    }

    /// What a composed resource's provider has published.
    fn read_resource<'a>(&'a self, _resource: &'a Value) -> Answer<'a, Details> {
        Box::pin(ok(Details::new()))
    }

    /// What an XR has published, at its present place or else at its former ones.
    fn read_composite<'a>(&'a self, _xr: &'a Value) -> Answer<'a, Details> {
        Box::pin(ok(Details::new()))
    }

    /// Fails if the connection Secret that `owner` names is the entry of another object.
    fn check_connection_secret<'a>(&'a self, _owner: &'a Value) -> Answer<'a, ()> {
        Box::pin(ok(()))
    }

    /// Stores a publication in an XR's entry, and then deletes the entries that it had before.
    fn publish<'a>(&'a self, _xr: &'a mut T, _publication: Publication) -> Answer<'a, ()> {
        Box::pin(ok(()))
    }

    /// Gives a claim's entry the data of its XR's.
    fn copy<'a>(&'a self, _claim: &'a mut T, _xr: &'a Value) -> Answer<'a, ()> {
        Box::pin(ok(()))
    }

    /// Deletes every entry of a subject that is being deleted.
    fn unpublish<'a>(&'a self, _subject: &'a mut T) -> Answer<'a, ()> {
        Box::pin(ok(()))
    }
}

/// There are no stores.
#[derive(Debug)]
pub struct NoSecretStores;

impl<T> SecretStores<T> for NoSecretStores {}
