//! The driver's subject, as the engine's.

use crossplane_composition::state::State;
use crossplane_engine::status::Editor;
use crossplane_engine::{Options, StatusSchema};
use crossplane_object::Unstructured;
use crossplane_runtime::Subject;
use serde_json::Value;

pub struct LiveSubject<'a>(pub &'a mut Subject);

impl crossplane_engine::Subject for LiveSubject<'_> {
    fn object(&self) -> &Value {
        self.0.object()
    }

    fn status(&self) -> &Value {
        &self.0.status
    }

    fn status_mut(&mut self) -> &mut Value {
        &mut self.0.status
    }

    fn feeds_back(&mut self) {
        self.0.feeds_back();
    }
}

/// Puts the failure of a whole reconcile into the status of an XR or a claim.
pub fn report_failure(subject: &mut Subject, message: &str) {
    // The failure may have come before the CRD was read. A user's field of that name has no such content.
    let has_state = State::of(&subject.status) != State::default();
    let options = Options {
        status_schema: StatusSchema {
            has_state,
            ..StatusSchema::default()
        },
        ..Options::default()
    };
    let generation = subject.object().generation();
    Editor::new(&mut subject.status, generation, options).set_failed(message);
}
