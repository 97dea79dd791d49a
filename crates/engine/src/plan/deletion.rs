//! The one place that decides whether a composed resource is deleted.
//!
//! Only a [`Dropped`] resource gets here: one that the XR controls, and that its Composition no
//! longer describes. `execute` carries out an [`Action::Delete`] after all other writes, and only
//! once the XR and its revision have been confirmed by live reads.

use crossplane_api::apiextensions::composition::Patch;
use crossplane_composition::rendered::Dropped;
use crossplane_object::Reference;

use super::action::{Action, Hold, Step};

/// What a plan's other steps mean for its deletions.
pub struct Circumstances<'a> {
    version_mismatch: Option<&'a str>,
    has_failure: bool,
    /// The kinds of the templates that wait, and that have a patch to their resource's name.
    renaming_kinds: Vec<&'a str>,
}

impl<'a> Circumstances<'a> {
    pub fn new(desired: &'a [Step], version_mismatch: Option<&'a str>) -> Self {
        let sets_name = |patch: &Patch| {
            matches!(
                patch.target(),
                Some("metadata" | "metadata.name" | "metadata[name]")
            )
        };
        let may_rename = |step: &&Step| {
            let template = step.origin.as_ref().and_then(|it| it.template());
            matches!(step.action, Action::Wait { .. })
                && template.is_some_and(|it| it.patches.iter().any(sets_name))
        };
        Self {
            version_mismatch,
            has_failure: desired
                .iter()
                .any(|it| matches!(it.action, Action::Fail(_))),
            renaming_kinds: desired
                .iter()
                .filter(may_rename)
                .map(|it| it.reference.kind.as_str())
                .collect(),
        }
    }

    fn hold(&self, resource: &Reference) -> Option<Hold> {
        if let Some(mismatch) = self.version_mismatch {
            Some(Hold::OtherVersion(mismatch.to_owned()))
        } else if self.has_failure {
            Some(Hold::OthersFail)
        } else if self.renaming_kinds.contains(&resource.kind.as_str()) {
            Some(Hold::MayBeRenamed)
        } else {
            None
        }
    }
}

/// A dropped resource is deleted, unless there is a reason to hold it.
pub fn decide(dropped: Dropped, circumstances: &Circumstances) -> Step {
    let action = match circumstances.hold(&dropped.reference) {
        Some(why) => Action::Hold { why },
        None => Action::Delete {
            why: dropped.reason,
        },
    };
    Step {
        reference: dropped.reference,
        origin: None,
        live: Some(dropped.object),
        action,
    }
}

/// Why a plan's deletions are held after all, now that its writes have been tried.
pub fn hold_after_writes(has_failure: bool) -> Option<Hold> {
    has_failure.then_some(Hold::OthersFail)
}
