//! Why a store did not do what was asked.

use std::time::Duration;

use crossplane_composition::secret::Details;
use crossplane_runtime::describe;

/// How long a store may take to read, write or delete an entry.
pub(crate) const LIMIT: Duration = Duration::from_secs(10);

/// A shorter value is more likely to be part of a message by chance than to be quoted in it.
const SHORTEST_WITHHELD: usize = 4;

/// Why a store did not do what was asked. No message has a secret value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another writer came first.
    #[error("it has changed since it was read")]
    Outdated,
    /// The store or the entry is taken up by others. Nothing is known to be wrong.
    #[error("the store is busy with other requests")]
    Busy,
    /// The term ended before the write did.
    #[error("this replica no longer leads")]
    Deposed,
    #[error("the store did not answer within {LIMIT:?}")]
    Silent,
    /// The store is set up wrongly, cannot be reached, or has refused.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether trying again is all that it takes, so that nobody needs to be told.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Outdated | Self::Busy | Self::Deposed)
    }

    pub(crate) fn of(error: impl std::error::Error + 'static) -> Self {
        Self::Failed(describe(&error))
    }

    pub(crate) fn because(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }

    /// Masks the values of `data`, since a store may quote what it refuses.
    pub(crate) fn withholding(self, data: &Details) -> Self {
        let Self::Failed(message) = self else {
            return self;
        };
        let mut values: Vec<_> = data
            .values()
            .map(|it| String::from_utf8_lossy(it))
            .collect();
        values.retain(|value| value.len() >= SHORTEST_WITHHELD);
        // One value may be part of another.
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self::Failed((values.iter()).fold(message, |text, value| text.replace(&**value, "***")))
    }
}

impl From<crossplane_runtime::Error> for Error {
    fn from(error: crossplane_runtime::Error) -> Self {
        if error.is_conflict() {
            Self::Outdated
        } else if error.is_fenced() {
            Self::Deposed
        } else {
            Self::of(error)
        }
    }
}
