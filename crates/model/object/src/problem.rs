//! The vocabulary of validation: a problem at a field, and lists of them.

use std::fmt;
use std::fmt::Display;

/// A message lists no more problems than this. It may end up in a condition or an event.
const LISTED: usize = 10;
/// A message quotes no more characters of a value than this.
const QUOTED: usize = 200;
/// Longer names get no suggestion, because comparing two names costs the product of their lengths.
const LONGEST_COMPARED: usize = 100;

/// The sort of a problem, as Kubernetes classifies it.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Reason {
    /// The field must be set.
    Required,
    /// The field's value cannot work.
    Invalid,
    /// The field repeats a value that must be unique.
    Duplicate,
}

impl Reason {
    /// The `reason` of a cause in a Kubernetes `Status`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Required => "FieldValueRequired",
            Self::Invalid => "FieldValueInvalid",
            Self::Duplicate => "FieldValueDuplicate",
        }
    }
}

/// One thing that is wrong with one field.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Problem {
    /// The path to the field, such as `spec.resources[0].name`.
    pub field: String,
    pub reason: Reason,
    pub message: String,
}

impl Problem {
    /// A field that must be set, and is not.
    pub fn required(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            reason: Reason::Required,
            message: message.into(),
        }
    }

    /// A field whose value cannot work.
    pub fn invalid(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            reason: Reason::Invalid,
            message: message.into(),
        }
    }

    /// Turns a field that is relative to `parent` into one that includes it.
    #[must_use]
    pub fn under(mut self, parent: impl Display) -> Self {
        self.field = format!("{parent}.{}", self.field);
        self
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

/// The problems that make an object unusable. There is at least one.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Invalid(Vec<Problem>);

impl Invalid {
    /// Fails if there are any problems.
    pub fn check(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() {
            Ok(())
        } else {
            Err(Self(problems))
        }
    }

    /// Every problem.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }

    /// The first few problems: as many as a message should hold.
    pub fn listed(&self) -> impl Iterator<Item = &Problem> {
        self.0.iter().take(LISTED)
    }
}

impl From<Problem> for Invalid {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.listed().enumerate() {
            write!(f, "{}{problem}", if index == 0 { "" } else { "; " })?;
        }
        match self.0.len().saturating_sub(LISTED) {
            0 => Ok(()),
            more => write!(f, "; and {more} more"),
        }
    }
}

impl std::error::Error for Invalid {}

/// The outcome of checks that can warn as well as refuse.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Report {
    /// Reasons to refuse the object.
    pub errors: Vec<Problem>,
    /// What the author should know even if the object is accepted.
    pub warnings: Vec<Problem>,
}

impl Report {
    /// Turns every error into a warning.
    #[must_use]
    pub fn lenient(mut self) -> Self {
        self.errors.append(&mut self.warnings);
        Self {
            errors: Vec::new(),
            warnings: self.errors,
        }
    }
}

impl From<Invalid> for Report {
    fn from(invalid: Invalid) -> Self {
        Self {
            errors: invalid.0,
            warnings: Vec::new(),
        }
    }
}

/// A user's text as it appears in a message: in quotes, escaped, and of bounded length.
pub fn quote(text: &str) -> String {
    let shown: String = text.chars().take(QUOTED).collect();
    let cut = if shown.len() < text.len() { "..." } else { "" };
    format!("{shown:?}{cut}")
}

/// The candidate that `typed` is most likely a slip for, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if typed.len() > LONGEST_COMPARED {
        return None;
    }
    let typed = typed.to_lowercase();
    let tolerance = typed.len().div_ceil(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= tolerance)
        .map(|candidate| {
            (
                strsim::osa_distance(&typed, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message that offers a suggestion, or nothing.
pub fn did_you_mean(suggestion: Option<&str>) -> String {
    suggestion.map_or_else(String::new, |text| {
        format!(" (did you mean {}?)", quote(text))
    })
}
