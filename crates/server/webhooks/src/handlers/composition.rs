//! Reviews Compositions: their structure, and their paths and types.

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::validation::schemas::Mode;
use crossplane_composition::validation::{consent, lifecycle, schemas};
use crossplane_object::problem::Invalid;
use crossplane_runtime::{Reader, off_thread};

use super::ask::ask;
use super::served::served;
use super::{Options, Submission, name_of, unchecked, verdict};
use crate::Verdict;

pub(super) struct Compositions {
    pub reader: Reader,
    pub options: Options,
}

/// Consent can be given to a Composition whose spec would no longer be accepted.
pub(super) async fn review_structure(submission: &Submission) -> Verdict {
    let check = async {
        if submission.changes_spec() {
            let composition = submission.composition().await?;
            off_thread(move || lifecycle(&composition.spec)).await?;
        }
        consent(&submission.request.object)
    };
    match check.await {
        Ok(()) => Verdict::allow(),
        Err(invalid) => verdict::<Composition>(&name_of(&submission.request), invalid.into()),
    }
}

impl Compositions {
    pub async fn review_paths(&self, submission: &Submission) -> Verdict {
        if !self.options.schema_validation {
            return Verdict::allow();
        }
        // A bad structure is the other rule's to object to.
        let Ok(composition) = submission.composition().await else {
            return Verdict::allow();
        };
        let name = &name_of(&submission.request);
        let mode = match Mode::of(&composition) {
            Ok(mode) => mode,
            Err(problem) => return verdict::<Composition>(name, Invalid::from(problem).into()),
        };
        let kinds = schemas::kinds(&composition.spec);
        if kinds.is_empty() {
            return Verdict::allow();
        }
        match ask(served(&self.reader, kinds)).await {
            Ok(served) => {
                let report = off_thread(move || schemas::check(&composition.spec, mode, &served));
                verdict::<Composition>(name, report.await)
            }
            Err(why) => unchecked::<Composition>(name, &why, mode != Mode::Warn),
        }
    }
}
