//! What a person should know beside the changes.

use std::fmt;

use crossplane_engine::{StoreError, StoreErrorKind};
use crossplane_object::text::Tone;
use serde::Serialize;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something could not be read or called, so the preview is incomplete.
    Unknown,
    /// Admission would refuse an object, or an XR would fail.
    Error,
    /// Nothing would fail for it.
    Warning,
}

impl Severity {
    /// Whether a request would fail in the cluster too, or only cannot be made from here.
    pub(crate) fn of(error: &StoreError) -> Self {
        match error.kind {
            StoreErrorKind::Invalid | StoreErrorKind::Refused => Self::Error,
            StoreErrorKind::Conflict | StoreErrorKind::Unavailable => Self::Unknown,
        }
    }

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

/// One thing that a person should know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    #[serde(rename = "gravity")]
    pub severity: Severity,
    /// `FILE:LINE`, if a file is to blame.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The object that the finding is about.
    pub subject: String,
    pub message: String,
}

impl Finding {
    /// Why nothing can be told of a file.
    pub(crate) fn unknown(file: &std::path::Path, message: String) -> Self {
        Self {
            severity: Severity::Unknown,
            location: None,
            subject: file.display().to_string(),
            message,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.severity.word())?;
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{}: {}", self.subject, self.message)
    }
}

/// The severity of the worst finding.
pub(crate) fn worst(findings: &[Finding]) -> Option<Severity> {
    findings.iter().map(|it| it.severity).min()
}
