//! The cores that a cluster can run.

use std::fmt;

use serde::{Serialize, Serializer};

/// A core that a cluster runs, or is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// This implementation.
    Ours,
    /// Upstream v2.3.
    V2,
    /// Upstream v1.20.
    V1,
}

impl Release {
    pub const ALL: [Self; 3] = [Self::Ours, Self::V2, Self::V1];

    /// The value of `--to` that names this release.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::V2 => "v2.3",
            Self::V1 => "v1.20",
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours => f.write_str("this implementation"),
            Self::V2 | Self::V1 => write!(f, "upstream {}", self.name()),
        }
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
