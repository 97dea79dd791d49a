//! What the engine needs of an API server.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::lifecycle::waits_for_its_resources;
use crossplane_composition::lineage::Member;
use crossplane_composition::state::Removals;
use crossplane_object::Reference;
use crossplane_schema::definition::Api;
use serde_json::{Map, Value};

use crate::error::StoreError;
use crate::reader::{Freshness, Reader, Role, Write};
use crate::warrant::Warrant;

/// The XR or claim that is being reconciled.
pub trait Subject: Send + Sync {
    /// The object as it is stored, with this reconcile's own writes.
    fn object(&self) -> &Value;

    /// The status that the object should have. The caller of a reconcile stores it at the end.
    fn status(&self) -> &Value;

    fn status_mut(&mut self) -> &mut Value;

    /// Says that what this reconcile writes is also its input, so that a change needs one more.
    fn feeds_back(&mut self);
}

/// The XRD of an XR or a claim.
#[derive(Clone, Debug)]
pub struct Definition {
    pub xrd: Arc<Xrd>,
    /// The type in which its XRs are reconciled, once that is established.
    pub composite_type: Option<TypeReference>,
}

impl Definition {
    /// The XRD's name, which is also that of its XRs' CRD.
    pub fn name(&self) -> &str {
        self.xrd.metadata.name.as_deref().unwrap_or_default()
    }
}

/// What was found where an XR says that its parent or its claim is.
#[derive(Clone, Debug)]
pub enum Ancestor {
    Found(Arc<Member>),
    Missing,
    /// No XRD defines that kind, or the store cannot tell.
    Unknown,
}

/// Another XR of the same Composition.
#[derive(Clone, Debug)]
pub struct Sibling {
    /// The XR's namespace and name.
    pub key: [String; 2],
    pub removals: Removals,
}

/// What becomes of the objects that a deleted object owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are deleted after it has gone.
    Background,
    /// It stays until they have gone.
    Foreground,
}

/// Everything that the engine ever deletes. Each object is the version that was read.
#[derive(Clone, Copy, Debug)]
pub enum Deletion<'a> {
    /// A resource that its Composition has dropped, or whose XR is being deleted.
    Resource(&'a Value, &'a Warrant),
    /// A connection Secret that its owner no longer names.
    Secret(&'a Value),
    /// The XR of a claim that is being deleted.
    Composite(&'a Value, Propagation),
}

impl Deletion<'_> {
    pub fn object(&self) -> &Value {
        let (Self::Resource(object, _) | Self::Secret(object) | Self::Composite(object, _)) = self;
        object
    }

    pub fn role(&self) -> Role {
        match self {
            Self::Resource(..) => Role::Composed,
            Self::Secret(_) => Role::ConnectionSecret,
            Self::Composite(..) => Role::Composite,
        }
    }

    pub fn propagation(&self) -> Propagation {
        match *self {
            Self::Resource(object, _) if waits_for_its_resources(object) => Propagation::Background,
            Self::Resource(..) => Propagation::Foreground,
            Self::Secret(_) => Propagation::Background,
            Self::Composite(_, propagation) => propagation,
        }
    }
}

/// Reads and writes objects for one reconcile. A write that would change nothing is not made.
pub trait Store: Reader {
    type Subject: Subject;

    /// The proof that the subject was current a moment ago. The engine cannot make one up: only
    /// [`Self::confirm`] gives it, and [`Self::delete`] takes it.
    type Confirmed: Send + Sync;

    /// Whether a [cached](Freshness::Cached) read can be older than a live one.
    const HAS_CACHES: bool;

    /// The XRD of an XR or a claim. Fails if there is none.
    fn definition(
        &self,
        subject: &Value,
    ) -> impl Future<Output = Result<Definition, StoreError>> + Send;

    /// A CRD. An absence is confirmed.
    fn crd(
        &self,
        name: &str,
    ) -> impl Future<Output = Result<Option<Arc<Value>>, StoreError>> + Send;

    /// The XR or claim above another. A change to it brings no reconcile, since each change to its
    /// status would run every pipeline below it.
    fn ancestor(
        &self,
        api: Api,
        reference: &Reference,
    ) -> impl Future<Output = Result<Ancestor, StoreError>> + Send;

    /// The XRs of a type that bear a claim's labels.
    fn labelled_for(
        &self,
        claim: &Value,
        r#type: &TypeReference,
        freshness: Freshness,
    ) -> impl Future<Output = Result<Vec<Arc<Value>>, StoreError>> + Send;

    /// The XRs of the subject's kind that use this Composition. Each is then reconciled soon.
    fn survey(
        &self,
        composition: &str,
    ) -> impl Future<Output = Result<Vec<Sibling>, StoreError>> + Send;

    /// Gives the object as it is then stored, or `None` if no write was needed.
    fn write(
        &self,
        write: Write<'_>,
    ) -> impl Future<Output = Result<Option<Arc<Value>>, StoreError>> + Send;

    /// Replaces the subject, but for its status, with an `edited` copy.
    fn save(
        &self,
        subject: &mut Self::Subject,
        edited: &Value,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Applies some `fields` of the subject server-side, as `manager`.
    fn apply(
        &self,
        subject: &mut Self::Subject,
        manager: &str,
        fields: &Value,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Makes `manager` own exactly these `fields` of the subject's status. The `others` are fields
    /// that [`Subject::status`] decides, and go along if there is a write.
    fn apply_status(
        &self,
        subject: &mut Self::Subject,
        manager: &str,
        fields: &Map<String, Value>,
        others: &[&str],
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Stores this `status` now, and leaves [`Subject::status`] as it is.
    fn write_status(
        &self,
        subject: &mut Self::Subject,
        status: &Value,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Fails with a conflict unless a live read gives this very subject.
    fn confirm(
        &self,
        subject: &Self::Subject,
    ) -> impl Future<Output = Result<Self::Confirmed, StoreError>> + Send;

    /// Deletes exactly the version that was read. It is no error if the object has gone already.
    fn delete(
        &self,
        confirmed: &Self::Confirmed,
        deletion: Deletion<'_>,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;
}
