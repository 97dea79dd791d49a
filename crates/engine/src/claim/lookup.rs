//! Finding a claim's XR. A claim that has one keeps it for life.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_composition::claim::{self, Binding};
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::engine::Engine;
use crate::error::{Error, StoreError};
use crate::reader::{Freshness, Role};
use crate::reasons::{BIND, DELETE};
use crate::store::Store;

/// One claim's view of the XRs of its type.
pub struct Lookup<'a, 'e, S: Store> {
    pub engine: &'a Engine<'e, S>,
    pub claim: &'a Value,
    pub r#type: &'a TypeReference,
}

impl<S: Store> Lookup<'_, '_, S> {
    /// The name of the claim's XR, and that XR if it exists.
    pub async fn find(&self) -> Result<(String, Option<Arc<Value>>), Error> {
        let (claim, kind) = (self.claim, &self.r#type.kind);
        let found = |xr: Arc<Value>| (xr.name().to_owned(), Some(xr));
        let asked = claim::composite_name(claim);
        let named = match self.read_named().await? {
            Some(xr) if claim::is_bound(claim, &xr) => return Ok(found(xr)),
            other => other,
        };
        let verdict = asked.map_or(Ok(()), |name| {
            claim::check_request(claim, kind, name, named.as_deref())
        });
        // Only a claim that is about to get a second XR is worth a live list. One that is refused,
        // or that has stored a name of its own making, may try again and again.
        let may_get_second = verdict.is_ok()
            && claim::was_bound(claim)
            && !asked.is_some_and(|name| claim::has_made(claim, name));
        let freshness = if may_get_second {
            Freshness::Live
        } else {
            Freshness::Cached
        };
        let mut bound = self.bound(freshness).await?;
        bound.retain(|xr| !xr.is_deleting());
        if bound.len() > 1 {
            return Err(Error::SeveralComposites(names(&bound)));
        }
        if let Some(xr) = bound.pop() {
            if asked.is_some_and(|it| it != xr.name()) {
                let name = xr.name();
                self.engine.warn(BIND, &format!("Restored spec.resourceRef, since the claim is bound to {kind} {name} for life"));
            }
            return Ok(found(xr));
        }
        verdict?;
        if let Some(name) = asked {
            return Ok((name.to_owned(), named));
        }
        for name in claim::candidates(claim) {
            let holder = self.read(&name, Freshness::Cached).await?;
            if holder.as_deref().is_none_or(|xr| self.is_own(xr)) {
                return Ok((name, holder));
            }
        }
        Err(Error::NoFreeName)
    }

    /// The XR that goes with a deleted claim, if exactly one does.
    pub async fn find_to_delete(&self) -> Result<Option<Arc<Value>>, StoreError> {
        let mut named = self.read_named().await?;
        if let Some(xr) = named.as_deref().filter(|xr| !self.is_own(xr)) {
            // The cache may be older than the claim's own write.
            named = self.read(xr.name(), Freshness::Live).await?;
        }
        let own = named.filter(|xr| self.is_own(xr));
        if own.is_some() || !claim::was_bound(self.claim) {
            return Ok(own);
        }
        let mut bound = self.bound(Freshness::Live).await?;
        if bound.len() > 1 {
            let several = names(&bound);
            self.engine.warn(
                DELETE,
                &format!(
                    "None is deleted, since several composite resources name this claim ({several})"
                ),
            );
            return Ok(None);
        }
        Ok(bound.pop())
    }

    fn is_own(&self, xr: &Value) -> bool {
        claim::binding(self.claim, xr) == Binding::Own
    }

    async fn read(
        &self,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        let reference = Reference {
            api_version: self.r#type.api_version.clone(),
            kind: self.r#type.kind.clone(),
            name: name.to_owned(),
            namespace: String::new(),
        };
        self.engine
            .store
            .get(Role::Composite, &reference, freshness)
            .await
    }

    /// The XR that the claim's `resourceRef` names, whosever it is.
    async fn read_named(&self) -> Result<Option<Arc<Value>>, StoreError> {
        match claim::composite_name(self.claim) {
            Some(name) => self.read(name, Freshness::ConfirmingAbsence).await,
            None => Ok(None),
        }
    }

    /// The XRs that are bound to the claim, whatever its `resourceRef` says. Each comes from a live
    /// read, since the XR of a namesake that has just been deleted may not look deleted in a cache.
    async fn bound(&self, freshness: Freshness) -> Result<Vec<Arc<Value>>, StoreError> {
        let mut all = Vec::new();
        for xr in self
            .engine
            .store
            .labelled_for(self.claim, self.r#type, freshness)
            .await?
        {
            if freshness == Freshness::Live {
                all.push(xr);
            } else if claim::is_bound(self.claim, &xr) {
                all.extend(self.read(xr.name(), Freshness::Live).await?);
            }
        }
        all.retain(|xr| claim::is_bound(self.claim, xr));
        Ok(all)
    }
}

/// Several XRs name one claim if an earlier control plane followed edits of `resourceRef`, or if a
/// user kept an XR by removing its claim's finalizer. Nothing tells which is still wanted.
fn names(composites: &[Arc<Value>]) -> String {
    enumerate(composites.iter().map(|it| it.name()).collect())
}
