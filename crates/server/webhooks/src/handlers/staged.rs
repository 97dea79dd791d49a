//! Which rules a path applies.

use crossplane_admission::configuration::{COMPOSITION_PATH, DELETION_PATH, LABELS_PATH, XRD_PATH};
use crossplane_admission::{Rule, deletion};
use kube_core::admission::Operation;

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
            applying(|request| on_spec(request, &[Rule::XrdValidation])),
        )
        .with(
            COMPOSITION_PATH,
            applying(|request| {
                on_spec(
                    request,
                    &[Rule::CompositionStructure, Rule::CompositionSchemas],
                )
            }),
        )
        .with(LABELS_PATH, applying(|_| vec![Rule::AmbiguousSelector]))
        .with(
            DELETION_PATH,
            applying(|request| Vec::from_iter(deletion::guard(&request.old_object))),
        )
}

fn on_spec(request: &Request, rules: &[Rule]) -> Vec<Rule> {
    if changes_spec(request) {
        rules.to_vec()
    } else {
        Vec::new()
    }
}

/// An object that was stored before the checks existed, or whose kinds have gone, must still be
/// able to lose a finalizer or gain a label.
fn changes_spec(request: &Request) -> bool {
    match request.operation {
        Operation::Create => true,
        Operation::Update => request.object["spec"] != request.old_object["spec"],
        Operation::Delete | Operation::Connect => false,
    }
}

struct Staged {
    rules: Rules,
    select: fn(&Request) -> Vec<Rule>,
}

impl Handler for Staged {
    type Object = serde_json::Value;

    async fn review(&self, request: Request) -> Verdict {
        let (submission, mut all) = (Submission::new(request), Verdict::allow());
        for rule in (self.select)(&submission.request) {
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
