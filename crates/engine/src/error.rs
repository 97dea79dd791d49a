//! Why a reconcile stops short.

use std::sync::Arc;

use crossplane_api::names::annotations::PREVENT_DESTROY;
use crossplane_composition::composed::{ErrorKind, ResourceError};
use crossplane_composition::composite::TooMany;
use crossplane_composition::pipeline::{Blank, Unobservable};
use crossplane_composition::{claim, lineage, resources, secret, selection};
use crossplane_object::{Reference, describe};

/// A read, a write or a call of a function has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    pub kind: StoreErrorKind,
    /// The error and its causes, for a person.
    pub message: String,
}

/// As much of a [`StoreError`] as the engine acts on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreErrorKind {
    /// The reconcile worked from something outdated, or its term has ended.
    Conflict,
    /// The object is not valid.
    Invalid,
    /// The answer was another refusal, or the kind is not served.
    Refused,
    /// No usable answer came.
    Unavailable,
}

impl StoreError {
    pub fn new(kind: StoreErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { kind, message }
    }

    /// A conflict over `object`.
    pub fn outdated(object: impl std::fmt::Display) -> Self {
        Self::new(
            StoreErrorKind::Conflict,
            format!("{object} has changed since it was read"),
        )
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StoreErrorKind::Unavailable, message)
    }

    pub fn is_conflict(&self) -> bool {
        self.kind == StoreErrorKind::Conflict
    }
}

impl From<StoreError> for ResourceError {
    fn from(StoreError { kind, message }: StoreError) -> Self {
        let kind = match kind {
            StoreErrorKind::Invalid => ErrorKind::Invalid,
            StoreErrorKind::Refused => ErrorKind::Refused,
            StoreErrorKind::Conflict | StoreErrorKind::Unavailable => ErrorKind::Unavailable,
        };
        Self { kind, message }
    }
}

/// What stops a whole reconcile. The errors of single resources are in the plan instead.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Crossplane's own fields of the XR have another shape than its schema promises.
    #[error(transparent)]
    Decode(#[from] serde_json::Error),
    #[error(transparent)]
    TooManyResources(#[from] TooMany),
    #[error(transparent)]
    Lineage(#[from] lineage::Error),
    #[error(transparent)]
    Selection(#[from] selection::Error),
    #[error("cannot use CompositionRevision {0}")]
    Revision(String, #[source] Arc<resources::Error>),
    #[error("waiting for its claim, {claim}, to write it as {version}")]
    AwaitingClaim { claim: String, version: String },
    #[error(transparent)]
    Templates(#[from] resources::Error),
    #[error(transparent)]
    Unobservable(#[from] Unobservable),
    #[error(transparent)]
    Blank(#[from] Blank),
    /// The API server refuses the status that a function wants. The message names the step.
    #[error("{0}")]
    FunctionStatus(String),
    #[error(transparent)]
    Secret(#[from] secret::Error),
    #[error("{0} has not written its Secret")]
    SecretNotWritten(String),
    #[error(transparent)]
    Binding(#[from] claim::Refusal),
    #[error("several composite resources name this claim ({0}); name one in spec.resourceRef")]
    SeveralComposites(String),
    #[error("{0} is marked {PREVENT_DESTROY}, and would be deleted with this claim")]
    Protected(Box<Reference>),
    #[error("every name that was tried for the composite resource is taken")]
    NoFreeName,
    #[error("XRD {0} has not established its composite resource")]
    NotEstablished(String),
    #[error(
        "XRD {xrd} is changing its referenceable version, and its composite resource is at {version}"
    )]
    ChangingVersion { xrd: String, version: String },
}

/// An [`Error`], and the step in which it happened.
#[derive(Debug)]
pub struct Failure {
    /// One of the [reasons](crate::reasons) of events.
    pub reason: &'static str,
    pub error: Box<Error>,
}

impl Failure {
    pub(crate) fn new(reason: &'static str, error: impl Into<Error>) -> Self {
        let error = Box::new(error.into());
        Self { reason, error }
    }

    /// Whether the remedy is to start over at once, and to tell nobody.
    pub fn is_conflict(&self) -> bool {
        matches!(&*self.error, Error::Store(error) if error.is_conflict())
    }

    /// The error and its causes, for a person.
    pub fn message(&self) -> String {
        describe(&*self.error)
    }
}

pub(crate) trait During<T> {
    /// Names the step that failed.
    fn during(self, reason: &'static str) -> Result<T, Failure>;
}

impl<T, E: Into<Error>> During<T> for Result<T, E> {
    fn during(self, reason: &'static str) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(reason, error))
    }
}
