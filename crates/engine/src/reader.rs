//! The half of a store that changes nothing. It is enough to select, observe and plan.

use std::sync::Arc;

use crossplane_object::Reference;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::StoreError;

/// How current the answer to a read must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// A cache may answer, however late it is.
    Cached,
    /// A cache may give the object, but only the API server may say that there is none.
    ConfirmingAbsence,
    /// The API server answers, because what follows cannot be undone.
    Live,
}

/// What an object is to the one that is being reconciled. Each role has caches of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A resource of an XR.
    Composed,
    /// A Secret with connection details.
    ConnectionSecret,
    /// The XR of a claim.
    Composite,
}

/// A read of Compositions, their revisions or their rollouts.
#[derive(Clone, Copy, Debug)]
pub enum Query<'a> {
    Compositions,
    Composition(&'a str),
    Revision(&'a str),
    /// The revisions that bear the name of this Composition.
    RevisionsOf(&'a str),
    /// The CompositionRollouts that name this Composition.
    RolloutsOf(&'a str),
}

/// A kind as the cluster serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedKind {
    pub api_version: String,
    /// `None` for a kind that a preview has no definition of. Its objects are taken at their word.
    pub is_namespaced: Option<bool>,
}

/// How a write is sent. Each creates the object if there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb<'a> {
    /// As a JSON merge patch: lists are replaced, and fields that it leaves out stay.
    Merge,
    /// As the whole object, edited from the live one.
    Replace,
    /// As a forced server-side apply by this field manager.
    Apply(&'a str),
}

/// One write to an object.
#[derive(Clone, Copy, Debug)]
pub struct Write<'a> {
    pub role: Role,
    /// The version that the write is made for. It fails with a conflict if the store has another,
    /// or has one at all where this is `None`.
    pub live: Option<&'a Value>,
    pub verb: Verb<'a>,
    pub body: &'a Value,
}

impl Write<'_> {
    /// The object that is written.
    pub fn target(&self) -> Reference {
        Reference::to(self.live.unwrap_or(self.body))
    }
}

/// One version of an object that very many reconciles read.
pub trait Shared: Clone + Send + Sync {
    /// The object as a `T`, which is decoded once and kept with this version.
    fn decode<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>, StoreError>;
}

/// Reads objects. In a cluster, a change to what was read brings the next reconcile.
pub trait Reader: Sync {
    type Shared: Shared;

    /// The objects that a query finds, in any order.
    fn query(
        &self,
        query: Query<'_>,
        freshness: Freshness,
    ) -> impl Future<Output = Result<Vec<Self::Shared>, StoreError>> + Send;

    /// Fails unless the kind is served in exactly this version.
    fn kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> impl Future<Output = Result<ServedKind, StoreError>> + Send;

    /// A kind that was recorded some time ago, in another version if this one is no longer served.
    ///
    /// `None` means that the kind has gone, and its objects with it. A kind that is defined but not
    /// served is an error, since its objects may well exist.
    fn recorded_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> impl Future<Output = Result<Option<ServedKind>, StoreError>> + Send;

    fn get(
        &self,
        role: Role,
        reference: &Reference,
        freshness: Freshness,
    ) -> impl Future<Output = Result<Option<Arc<Value>>, StoreError>> + Send;

    /// Whether a write may change anything. When in doubt, it may.
    fn would_change(&self, write: Write<'_>) -> bool;
}
