//! Which rules a path applies.

use crossplane_admission::configuration::{COMPOSITION_PATH, DELETION_PATH, LABELS_PATH, XRD_PATH};
use crossplane_admission::{Rule, deletion};
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_object::Unstructured;

use super::Submission;
use crate::{Handler, Request, Routes, Rules, Verdict};

/// The handlers of the rules that can be staged. They store nothing.
pub fn routes(rules: &Rules) -> Routes {
    let applying = |select| Staged {
        rules: rules.clone(),
        select,
    };
    Routes::default()
        .with(
            XRD_PATH,
            applying(|it| Vec::from_iter(it.changes_spec().then_some(Rule::XrdValidation))),
        )
        .with(COMPOSITION_PATH, applying(of_composition))
        .with(LABELS_PATH, applying(|_| vec![Rule::AmbiguousSelector]))
        .with(
            DELETION_PATH,
            applying(|it| Vec::from_iter(deletion::guard(&it.request.old_object))),
        )
}

fn of_composition(submission: &Submission) -> Vec<Rule> {
    let Request {
        object, old_object, ..
    } = &submission.request;
    let consent = object.annotation(ALLOW_REMOVAL);
    if submission.changes_spec() {
        vec![Rule::CompositionStructure, Rule::CompositionSchemas]
    } else if consent.is_some() && consent != old_object.annotation(ALLOW_REMOVAL) {
        vec![Rule::CompositionStructure]
    } else {
        Vec::new()
    }
}

struct Staged {
    rules: Rules,
    select: fn(&Submission) -> Vec<Rule>,
}

impl Handler for Staged {
    type Object = serde_json::Value;

    async fn review(&self, request: Request) -> Verdict {
        let (submission, mut all) = (Submission::new(request), Verdict::allow());
        for rule in (self.select)(&submission) {
            let Verdict {
                refusal, warnings, ..
            } = self.rules.apply(rule, &submission).await;
            all.warnings.extend(warnings);
            if refusal.is_some() {
                return Verdict { refusal, ..all };
            }
        }
        all
    }
}
