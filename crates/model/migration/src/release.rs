//! The cores that a cluster can run.

use std::fmt;

use serde::{Serialize, Serializer};

/// A core that a cluster runs, or is to run. Upstream's releases are ordered by age, and ours, which
/// has the fields of them all, comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    V1_20,
    V2_3,
    V2_4,
    V2_5,
    /// This implementation.
    Ours,
}

impl Release {
    pub const ALL: [Self; 5] = [Self::Ours, Self::V2_5, Self::V2_4, Self::V2_3, Self::V1_20];
    /// The newest of upstream's releases that is known here.
    pub const NEWEST: Self = Self::V2_5;

    /// The value of `--to` that names this release.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::V2_5 => "v2.5",
            Self::V2_4 => "v2.4",
            Self::V2_3 => "v2.3",
            Self::V1_20 => "v1.20",
        }
    }

    /// Whether this is a release of upstream's v2.
    pub fn is_v2(self) -> bool {
        !matches!(self, Self::V1_20 | Self::Ours)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ours => f.write_str("this implementation"),
            _ => write!(f, "upstream {}", self.name()),
        }
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
