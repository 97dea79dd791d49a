//! The facts as the engine's [`Reader`], so that `explain` selects and plans as the controller does.

use std::sync::Arc;

use crossplane_api::names::{label_value, labels};
use crossplane_engine::{Freshness, Query, Reader, Role, ServedKind, Shared, StoreError, Write};
use crossplane_object::{Reference, Unstructured};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::facts::{EXTENSIONS, Facts, Lookup, reference};

/// Answers at once from what is known, so each of the engine's futures is ready when it is first polled.
pub struct FactsReader<'a>(pub &'a Facts);

/// A Composition or a revision among the facts.
#[derive(Clone, Copy)]
pub struct Fact<'a>(&'a Value);

impl Shared for Fact<'_> {
    fn decode<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>, StoreError> {
        T::deserialize(self.0)
            .map(Arc::new)
            .map_err(|error| StoreError::unavailable(error.to_string()))
    }
}

impl<'a> Reader for FactsReader<'a> {
    type Shared = Fact<'a>;

    async fn query(&self, query: Query<'_>, _: Freshness) -> Result<Vec<Fact<'a>>, StoreError> {
        let facts = self.0;
        let compositions = || facts.list(EXTENSIONS, "Composition", "", &[]);
        let found: Option<Vec<_>> = match query {
            Query::Compositions => compositions().map(Vec::from_iter),
            Query::Composition(name) => {
                compositions().map(|all| all.iter().filter(|it| it.name() == name).collect())
            }
            Query::Revision(name) => {
                match facts.get(&reference(EXTENSIONS, "CompositionRevision", "", name)) {
                    Lookup::Found(revision) => Some(vec![revision]),
                    Lookup::Absent => Some(Vec::new()),
                    Lookup::Hidden | Lookup::Failed(_) => None,
                }
            }
            Query::RevisionsOf(name) => {
                let own = [(labels::COMPOSITION_NAME, &*label_value(name))];
                facts
                    .list(EXTENSIONS, "CompositionRevision", "", &own)
                    .map(Vec::from_iter)
            }
            // Someone who may not see rollouts is told what the Composition alone implies.
            Query::RolloutsOf(name) => {
                let all = facts.list(
                    "apiextensions.crossplane.io/v1alpha1",
                    "CompositionRollout",
                    "",
                    &[],
                );
                let stages = |it: &&Value| it["spec"]["compositionRef"]["name"] == name;
                Some(all.into_iter().flatten().filter(stages).collect())
            }
        };
        let found = found.ok_or_else(|| StoreError::unavailable("it cannot be seen"))?;
        Ok(found.into_iter().map(Fact).collect())
    }

    /// The tree says itself which kinds are not served, at each of their resources.
    async fn kind(&self, api_version: &str, kind: &str) -> Result<ServedKind, StoreError> {
        Ok(ServedKind {
            api_version: api_version.to_owned(),
            is_namespaced: self.0.kind(api_version, kind).map(|it| it.is_namespaced),
        })
    }

    async fn recorded_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<ServedKind>, StoreError> {
        self.kind(api_version, kind).await.map(Some)
    }

    /// An object that cannot be seen reads as absent, so that its neighbours are still asked for.
    async fn get(
        &self,
        _: Role,
        reference: &Reference,
        _: Freshness,
    ) -> Result<Option<Arc<Value>>, StoreError> {
        Ok(self.0.get(reference).found().cloned().map(Arc::new))
    }

    /// An explanation does not tell an update from none.
    fn would_change(&self, _: Write<'_>) -> bool {
        true
    }
}
