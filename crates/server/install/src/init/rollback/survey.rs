//! Finds out which of the guarded fields are in use.

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::labels;
use crossplane_migration::guard::{Field, Use};
use crossplane_migration::uses::{
    CompositionOutline, Definition, RevisionRef, RevisionsUsing, declared,
};
use crossplane_runtime::{Caches, Error, Kind, Object, Reader, View};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::followed::Followed;

/// Where objects are read.
pub(super) enum Source<'a> {
    Live(&'a Reader),
    Cached(&'a Caches, &'a mut Followed),
}

impl Source<'_> {
    /// Composite resources are read only while an old revision is all that could be in use.
    pub async fn uses(mut self) -> Result<Vec<Use>, Error> {
        let (xrds, compositions) = (Kind::cluster::<Xrd>(), Kind::cluster::<Composition>());
        let definitions: Vec<Definition> = self.list(&xrds, View::Whole).await?;
        let compositions: Vec<CompositionOutline> = self.list(&compositions, View::Whole).await?;
        let mut uses = declared(&definitions, &compositions);
        let kind = Kind::cluster::<CompositionRevision>();
        let view = View::IndexedBy(labels::COMPOSITION_NAME);
        let revisions: Vec<CompositionOutline> = self.list(&kind, view).await?;
        for field in Field::ALL {
            if !uses.iter().any(|it| it.field == field) {
                let candidates = RevisionsUsing::all(field, &definitions, &revisions);
                uses.extend(self.first_use(candidates).await);
            }
        }
        uses.sort_by_key(|it| it.field);
        Ok(uses)
    }

    async fn first_use(&mut self, candidates: Vec<RevisionsUsing<'_>>) -> Option<Use> {
        for revisions in candidates {
            let references = match self.references(revisions.definition).await {
                Ok(references) => Some(references),
                Err(Error::NotServed { .. }) => continue,
                Err(error) if error.has_code(404) => continue,
                Err(_) => None,
            };
            if let Some(found) = revisions.used_by(references.as_deref()) {
                return Some(found);
            }
        }
        None
    }

    async fn references(&mut self, definition: &Definition) -> Result<Vec<RevisionRef>, Error> {
        let (api_version, kind) = (&definition.api_version, &definition.kind);
        match self {
            Self::Live(reader) => {
                let kind = reader.discover(api_version, kind).await?;
                self.list(&kind, View::Whole).await
            }
            Self::Cached(caches, _) => {
                let cache = caches.discover(api_version, kind, View::Whole).await?;
                self.list(cache.kind(), View::Whole).await
            }
        }
    }

    /// With the view that the controllers have of the kind, no further watch is needed.
    async fn list<T: From<Value> + DeserializeOwned + Clone + Send + Sync + 'static>(
        &mut self,
        kind: &Kind,
        view: View,
    ) -> Result<Vec<T>, Error> {
        match self {
            Self::Live(reader) => reader.list(kind, "").await,
            Self::Cached(caches, followed) => {
                let cache = caches.watch(kind, view);
                followed.follow(&cache, None);
                let derive = |it: &Object| it.value().map(T::from);
                let objects = cache.list().await?;
                let outlines = objects.iter().map(|it| Ok(T::clone(&*it.shared(derive)?)));
                outlines.collect()
            }
        }
    }
}
