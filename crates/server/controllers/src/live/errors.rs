//! Errors, between the runtime's terms and the engine's.

use crossplane_engine::{StoreError, StoreErrorKind};
use crossplane_runtime::{Error, Failure, describe};

pub fn store_error(error: &Error) -> StoreError {
    let kind = match error {
        _ if error.is_conflict() || error.is_fenced() => StoreErrorKind::Conflict,
        Error::BadName { .. } => StoreErrorKind::Invalid,
        Error::Refused { .. } if error.has_code(422) => StoreErrorKind::Invalid,
        Error::Refused { .. } | Error::NotServed { .. } => StoreErrorKind::Refused,
        _ => StoreErrorKind::Unavailable,
    };
    StoreError::new(kind, describe(error))
}

/// Turns the runtime's result into the engine's.
pub trait ForEngine<T> {
    fn for_engine(self) -> Result<T, StoreError>;
}

impl<T> ForEngine<T> for Result<T, Error> {
    fn for_engine(self) -> Result<T, StoreError> {
        self.map_err(|error| store_error(&error))
    }
}

impl<T> ForEngine<T> for Result<T, Failure> {
    fn for_engine(self) -> Result<T, StoreError> {
        self.map_err(|failure| match failure {
            Failure::Conflict => StoreError::outdated("an input"),
            Failure::Error { message, .. } => StoreError::unavailable(message),
        })
    }
}

/// What the engine's failure means to the driver.
pub fn driver_failure(failure: &crossplane_engine::Failure) -> Failure {
    if failure.is_conflict() {
        return Failure::Conflict;
    }
    Failure::because(failure.reason, failure.message())
}
