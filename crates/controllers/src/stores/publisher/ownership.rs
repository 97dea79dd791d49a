//! Whether an object may use an entry that exists.

use crossplane_api::names::annotations::ADOPT_ORPHANS;
use crossplane_cluster::{During, Error, Failure};
use crossplane_composition::definition::Api;
use crossplane_composition::object::Unstructured;
use crossplane_composition::secret;
use crossplane_composition::store::{Entry, Place, Standing};
use crossplane_secret_stores::Store;
use kube::ResourceExt;
use serde_json::Value;

use super::{Publisher, Site};
use crate::context::trees;

impl Site<'_> {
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
        site: &Site<'_>,
        place: &Place,
        entry: &Entry,
        owner: &Value,
    ) -> Result<(), Failure> {
        let objection = match entry.standing(owner.uid()) {
            Standing::Own | Standing::Shared => return Ok(()),
            Standing::Foreign => "is somebody else's; delete it, or name another".to_owned(),
            Standing::Held(holder) => match self.find(holder).await.during(self.reason)? {
                Some(other) => format!("is held by {other}; name another"),
                None if site.gives_away(place, holder) => return Ok(()),
                None => format!(
                    "is held by UID {holder:?}, which no composite resource or claim here has; name another or, after a restore, annotate the StoreConfig with {ADOPT_ORPHANS}=true"
                ),
            },
        };
        let message = format!("{place} {objection}");
        Err(Failure::because(self.reason, message))
    }

    /// The kind and name of the XR or claim with this UID.
    async fn find(self, uid: &str) -> Result<Option<String>, Error> {
        let caches = &self.context.caches;
        for xrd in trees(caches.xrds.list().await)? {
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
