//! Whether an object may use an entry that exists.

use crossplane_api::names::annotations::ADOPT_ORPHANS;
use crossplane_composition::secret;
use crossplane_composition::store::{Entry, Ownership, Place};
use crossplane_object::Unstructured;
use crossplane_reconcile::{all_to_json, to_json};
use crossplane_runtime::{During, Error, Failure, Key};
use crossplane_schema::definition::Api;
use crossplane_secret_stores::Store;
use kube::ResourceExt;
use serde_json::Value;

use super::{OpenStore, Publisher};

impl OpenStore<'_> {
    /// Whether the entry is the very Secret that `writeConnectionSecretToRef` names.
    pub(super) fn is_connection_secret(&self, place: &Place, owner: &Value) -> bool {
        matches!(self.store, Store::Local(..))
            && secret::address(owner)
                .is_some_and(|at| at.namespace == place.scope && at.name == place.name)
    }

    /// Whether the entry of a holder that is not in this cluster may be taken over.
    ///
    /// Such a holder may be a provider's resource, or live in a cluster that shares the store. Only an
    /// XR names an entry after its UID, and one that names it in its own cluster has been restored.
    fn gives_away(&self, place: &Place, holder: &str) -> bool {
        let consent = self.config.annotations().get(ADOPT_ORPHANS);
        consent.is_some_and(|it| it == "true")
            || (matches!(self.store, Store::Local(..)) && place.name == holder)
    }
}

impl Publisher<'_> {
    /// Fails unless the entry is `owner`'s, or is an orphan that it may adopt.
    pub(super) async fn check_owner(
        self,
        opened: &OpenStore<'_>,
        place: &Place,
        entry: &Entry,
        owner: &Value,
    ) -> Result<(), Failure> {
        match entry.ownership(owner.uid()) {
            Ownership::Own | Ownership::Shared => Ok(()),
            Ownership::Foreign => {
                let message = format!("{place} is somebody else's; delete it, or name another");
                Err(Failure::because(self.reason, message))
            }
            Ownership::Held(holder) => {
                let is_given_away = opened.gives_away(place, holder);
                (self.check_holder(&place.to_string(), holder, is_given_away)).await
            }
        }
    }

    /// Fails if `writeConnectionSecretToRef` names another's entry. That has no owner reference, and
    /// would pass for a connection Secret that is there to be adopted.
    pub async fn check_connection_secret(self, owner: &Value) -> Result<(), Failure> {
        let (Some(stores), Some(at)) = (&self.context.stores, secret::address(owner)) else {
            return Ok(());
        };
        let key = Key::namespaced(at.namespace, at.name);
        let live = to_json(self.ctx.read(&self.context.caches.secrets, &key).await);
        let entry = Entry::of_secret(&live.during(self.reason)?.unwrap_or_default());
        let Ownership::Held(holder) = entry.ownership(owner.uid()) else {
            return Ok(());
        };
        // The Secret does not say through which StoreConfig it was written.
        let configs = all_to_json(self.ctx.list(&stores.configs).await).during(self.reason)?;
        let consents = |config: &Value| config.annotation(ADOPT_ORPHANS) == Some("true");
        let is_given_away = at.name == holder || configs.iter().any(consents);
        let what = format!("Secret {}/{}", at.namespace, at.name);
        Box::pin(self.check_holder(&what, holder, is_given_away)).await
    }

    /// Fails unless no XR or claim has the UID `holder`, and `what` it holds `is_given_away`.
    async fn check_holder(
        self,
        what: &str,
        holder: &str,
        is_given_away: bool,
    ) -> Result<(), Failure> {
        let message = match self.find(holder).await.during(self.reason)? {
            Some(other) => format!("{what} is held by {other}; name another"),
            None if is_given_away => return Ok(()),
            None => format!(
                "{what} is held by UID {holder:?}, which no composite resource or claim here has; name another or, after a restore, annotate the StoreConfig with {ADOPT_ORPHANS}=true"
            ),
        };
        Err(Failure::because(self.reason, message))
    }

    /// The kind and name of the XR or claim with this UID.
    async fn find(self, uid: &str) -> Result<Option<String>, Error> {
        let caches = &self.context.caches;
        for xrd in all_to_json(caches.xrds.list().await)? {
            for served in [Api::Composite, Api::Claim].map(|it| it.reported(&xrd)) {
                let Some(served) = served else {
                    continue;
                };
                let all = caches.instances(&served).list().await?;
                if let Some(it) = all.iter().find(|it| it.uid() == uid) {
                    return Ok(Some(format!("{} {}", it.kind(), it.key())));
                }
            }
        }
        Ok(None)
    }
}
