//! The steps that take a revision from its image to its objects.
//!
//! The controller fetches the package and asks for the [`next_step`]. It carries that out, and asks
//! again with what it has [`Observed`] in doing so.

#[cfg(test)]
mod tests;

use crossplane_object::Unstructured;
use serde_json::Value;

use crate::conditions::{was_established, was_installed_by_version_1};
use crate::contents::Contents;
use crate::revision::State;

/// A package that Crossplane 1 installed may go on taking us for this version.
const VERSION_1: &str = "v1.20.11";
/// A package that is installed already may go on taking us for whichever of these installed it.
const EARLIER_VERSIONS: [&str; 2] = ["v2.3.4", "v2.4.0"];

/// Why a package is not at hand. Every reconcile that waits for one fetch gets a copy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    #[error("the package is still being fetched")]
    Pending,
    /// The package cannot be fetched for now, which says nothing against it.
    #[error("{0}")]
    Unavailable(String),
    /// The package is not signed as it must be.
    #[error("{0}")]
    Unsigned(String),
    /// The package cannot be read, and never will be.
    #[error("{0}")]
    Invalid(String),
}

/// A revision that is active, or waits to be activated.
#[derive(Clone, Copy, Debug)]
pub struct Revision<'a> {
    pub object: &'a Value,
    /// The image to pull, as ImageConfigs have rewritten it.
    pub image: &'a str,
    pub crossplane_version: &'a str,
}

/// The outcome of the fetch, or of the last step.
#[derive(Clone, Debug)]
pub enum Observed<'a> {
    Fetched(&'a Contents),
    FetchFailed(&'a FetchError),
    MetadataCopied(&'a Contents),
    LockJoined {
        contents: &'a Contents,
        /// The dependencies that are missing or do not fit.
        problems: Vec<String>,
    },
    /// The reconcile ran out of time before all objects were written.
    SomeObjectsWritten,
    AllObjectsWritten,
    DroppedObjectsDeleted,
    ObjectsRefreshed {
        error: &'a FetchError,
        /// Whether the revision has installed all its objects, and controls those that still exist.
        is_in_control: bool,
    },
}

/// What the controller does next. [`Self::Finish`] and the steps after it end the install.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    /// Copy what the package says about itself onto the revision.
    CopyMetadata(&'a Contents),
    JoinLock(&'a Contents),
    WriteObjects(&'a Contents),
    /// Delete the webhooks and the parents of Operations that only earlier revisions have.
    DeleteDroppedObjects,
    /// Keep the installed objects' webhooks and verdicts current, which needs no package.
    RefreshObjects(&'a FetchError),
    /// The objects are in place, so report the revision's health and run its pods.
    Finish,
    /// Report this message, and go on in a moment.
    RetrySoon(String),
    /// Report this message, and go on when the revision or the Lock changes.
    WaitForChange(String),
    Fail(&'a FetchError),
}

pub fn next_step<'a>(revision: Revision<'_>, observed: Observed<'a>) -> Step<'a> {
    match observed {
        Observed::Fetched(contents) => Step::CopyMetadata(contents),
        Observed::MetadataCopied(contents) => match revision.unmet_version(contents) {
            Some(problem) => Step::WaitForChange(problem),
            None => Step::JoinLock(contents),
        },
        Observed::LockJoined { contents, problems } if problems.is_empty() => {
            Step::WriteObjects(contents)
        }
        Observed::LockJoined { problems, .. } => Step::WaitForChange(problems.join("; ")),
        Observed::SomeObjectsWritten => Step::RetrySoon("Still installing its objects".to_owned()),
        Observed::AllObjectsWritten if State::of(revision.object) == State::Active => {
            Step::DeleteDroppedObjects
        }
        Observed::AllObjectsWritten
        | Observed::DroppedObjectsDeleted
        | Observed::ObjectsRefreshed {
            is_in_control: true,
            ..
        } => Step::Finish,
        // A registry's outage says nothing against what was installed from that registry.
        Observed::FetchFailed(error @ (FetchError::Pending | FetchError::Unavailable(_)))
            if revision.was_installed_from_image() =>
        {
            Step::RefreshObjects(error)
        }
        Observed::FetchFailed(error) | Observed::ObjectsRefreshed { error, .. } => match error {
            FetchError::Pending => Step::RetrySoon(format!("Still fetching {}", revision.image)),
            _ => Step::Fail(error),
        },
    }
}

impl Revision<'_> {
    fn was_installed_from_image(self) -> bool {
        let pulled = self.object.text(&["status", "resolvedImage"]);
        let pulled = pulled.or(self.object.text(&["spec", "image"]));
        was_established(self.object) && pulled == Some(self.image)
    }

    /// What to report if the package asks for another version of Crossplane.
    fn unmet_version(self, contents: &Contents) -> Option<String> {
        if self.object["spec"]["ignoreCrossplaneConstraints"] == true {
            return None;
        }
        let ours = self.crossplane_version;
        let mut versions = vec![ours];
        versions.extend(was_installed_by_version_1(self.object).then_some(VERSION_1));
        let has_objects = !self.object.items(&["status", "objectRefs"]).is_empty();
        if has_objects || was_established(self.object) {
            versions.extend(EARLIER_VERSIONS);
        }
        let range = contents.meta.unmet_requirement(&versions)?;
        Some(format!(
            "The package asks for Crossplane {range:?}, and this counts as {ours}"
        ))
    }
}
