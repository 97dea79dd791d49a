//! How a reconcile says that it did not get through.

use std::error::Error as StdError;

use crate::{Error, describe};

/// Conditions and events are for people, and share an object's size limit with all else in it.
const LONGEST_MESSAGE: usize = 4096;

/// Why a reconcile stopped short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The reconcile worked from an outdated object. It is retried at once, with no condition or Event.
    Conflict,
    /// Any other failure. It is reported in the object's status and as a warning, and the reconcile
    /// is retried with backoff.
    Error {
        /// The reason of the warning, which names the step.
        reason: &'static str,
        message: String,
    },
}

impl Failure {
    /// A failure with a message of the reconciler's own.
    pub fn because(reason: &'static str, message: impl Into<String>) -> Self {
        Self::Error {
            reason,
            message: shortened(message.into()),
        }
    }

    /// A failure caused by an error, which is a conflict if any of its causes is.
    pub fn of(reason: &'static str, error: &(dyn StdError + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| (*error).source());
        if causes.any(|cause| {
            cause
                .downcast_ref::<Error>()
                .is_some_and(|error| error.is_conflict() || error.is_fenced())
        }) {
            return Self::Conflict;
        }
        Self::because(reason, describe(error))
    }
}

/// Turns any error into a [`Failure`].
pub trait During<T> {
    /// Names the step that failed, as the reason of an event.
    fn during(self, reason: &'static str) -> Result<T, Failure>;
}

impl<T, E: StdError + 'static> During<T> for Result<T, E> {
    fn during(self, reason: &'static str) -> Result<T, Failure> {
        self.map_err(|error| Failure::of(reason, &error))
    }
}

pub(super) fn shortened(mut message: String) -> String {
    if message.len() > LONGEST_MESSAGE {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        message.push('…');
    }
    message
}
