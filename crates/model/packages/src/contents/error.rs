//! Why a `package.yaml` cannot be installed.
//!
//! The messages join into one sentence: `document 2 of package.yaml, which begins at line 5, is
//! Composition "a", whose spec.mode must be of type string`.

use std::io;

use crossplane_api::names::annotations::INCLUDED_APIS;
use crossplane_gocompat::semver;
use crossplane_object::problem::Invalid;

/// Why a package cannot be installed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("document {number} of package.yaml, which begins at line {line}, {problem}")]
    Document {
        /// Counted from 1, without the empty documents.
        number: usize,
        line: usize,
        problem: Box<DocumentError>,
    },
    #[error("package.yaml has no {0} of meta.pkg.crossplane.io")]
    NoMeta(&'static str),
    #[error("package.yaml is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("cannot unpack package.yaml")]
    Read(#[from] io::Error),
}

/// What is wrong with one document. Each number is the limit that the document exceeds.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    #[error("is past the limit of {0} documents")]
    TooManyDocuments(usize),
    #[error("is larger than the limit of {0} bytes")]
    TooLarge(usize),
    #[error("has aliases that take the package past the limit of {0} bytes")]
    AliasesTooLarge(u64),
    #[error("has more than the limit of {0} nodes")]
    TooManyNodes(usize),
    #[error("is nested deeper than the limit of {0} levels")]
    TooDeep(usize),
    #[error("is not valid YAML: {0}")]
    Yaml(Box<serde_saphyr::Error>),
    #[error("is not a Kubernetes object")]
    NotAnObject,
    #[error("is {title}, {problem}")]
    Object {
        /// The object's kind and name.
        title: String,
        problem: ObjectError,
    },
}

/// What is wrong with the object in a document.
#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("of {api_version:?}, which no package can hold")]
    UnknownKind { api_version: String },
    #[error("which needs a metadata.name")]
    NoName,
    #[error("whose spec{0}")]
    Schema(SchemaError),
    #[error("whose defaults take the package past the limit of {0} bytes")]
    DefaultsTooLarge(u64),
    #[error(transparent)]
    Compress(#[from] io::Error),
    #[error("and the second to describe the package")]
    SecondMeta,
    #[error("but the package is being installed as a {expected}")]
    WrongPackageType { expected: &'static str },
    #[error("whose spec is malformed: {0}")]
    MalformedSpec(serde_json::Error),
    #[error("in whose spec.crossplane.version {0}")]
    CrossplaneVersion(semver::Error),
    #[error(
        "each of whose spec.dependsOn needs provider, function or configuration, or else apiVersion, kind and package"
    )]
    IncompleteDependency,
    #[error("in which {0}")]
    IncludedApis(Invalid),
    #[error("whose annotation {INCLUDED_APIS} has {size} bytes, and the limit is {limit}")]
    AnnotationTooLarge { size: usize, limit: usize },
    #[error("whose annotation {INCLUDED_APIS} is not a JSON object: {0}")]
    MalformedAnnotation(serde_json::Error),
    #[error("whose annotation {INCLUDED_APIS} names {0:?}, on which it does not depend")]
    NotADependency(String),
}

/// A field that does not fit its schema. A path such as `.pipeline[0].step` starts below `spec`.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("{path} is missing")]
    Missing { path: String },
    #[error("{path} must be of type {expected}")]
    WrongType { path: String, expected: String },
}

impl SchemaError {
    /// Puts the parent's `.field` or `[index]` before the path.
    pub(super) fn under(mut self, parent: &str) -> Self {
        let (Self::Missing { path } | Self::WrongType { path, .. }) = &mut self;
        path.insert_str(0, parent);
        self
    }
}
