//! What a person should know beside the changes.

use std::fmt;

use crossplane_object::text::Tone;
use serde::Serialize;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Gravity {
    /// Something could not be read or called, so the preview is incomplete.
    Unknown,
    /// Admission would refuse an object, or an XR would fail.
    Error,
    /// Nothing would fail for it.
    Warning,
}

impl Gravity {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Unknown => "cannot tell",
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }

    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Unknown | Self::Error => Tone::Bad,
            Self::Warning => Tone::Warning,
        }
    }
}

/// One such thing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub gravity: Gravity,
    /// `FILE:LINE`, if a file is to blame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The object that it is about.
    pub subject: String,
    /// What it is.
    pub message: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.gravity.word())?;
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}: {}", self.subject, self.message)
    }
}

/// The gravity of the worst of them.
pub(crate) fn worst(findings: &[Finding]) -> Option<Gravity> {
    findings.iter().map(|it| it.gravity).min()
}
