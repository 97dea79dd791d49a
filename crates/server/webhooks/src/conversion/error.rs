//! Why a ConversionReview is answered with a failure.

use std::time::Duration;

use crossplane_runtime::describe;
use crossplane_schema::conversion::Failure;

use super::converters;
use crate::weight::LARGEST_TREE;

/// The message goes to the API server whole, so it includes its causes and quotes no value.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}", describe(.0))]
    NoMappings(converters::Error),
    #[error("the review's objects are not a list")]
    NotAList,
    #[error(
        "object {number} of the review would take {weight} bytes once parsed, and the limit is {LARGEST_TREE}"
    )]
    TooLarge { number: usize, weight: usize },
    #[error("cannot parse object {number} of the review: {cause}")]
    Unparsable {
        number: usize,
        cause: serde_json::Error,
    },
    #[error(transparent)]
    Unconvertible(#[from] Failure),
    #[error(transparent)]
    Unwritable(serde_json::Error),
    #[error("the conversion failed on this object; Crossplane's log has the cause")]
    Panicked,
    #[error("the conversion did not end within {0:?}")]
    TimedOut(Duration),
}
