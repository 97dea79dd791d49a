//! Tells an XR's status of the objects below it that are marked to be protected or kept. The webhook
//! goes by that, and so do the XRs and the claim above.

use crossplane_composition::lifecycle::marked_below;
use serde_json::Value;

use crate::engine::Engine;
use crate::observe::cached_resources;
use crate::store::{Store, Subject};

/// Records what is marked among the XR's `resources`, and below them.
pub fn record<'a, S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    resources: impl IntoIterator<Item = &'a Value>,
) {
    let marked = marked_below(subject.object(), resources);
    engine.status(subject).edit_state(|state| {
        state.protected_resources = marked.protected;
        state.protected_kept_resources = marked.protected_kept;
        state.kept_resources = marked.kept;
    });
}

/// The same for an XR that is not composed at present. Its resources need their protection all the same.
pub async fn record_cached<S: Store>(engine: &Engine<'_, S>, subject: &mut S::Subject) {
    if engine.options.status_schema.has_state {
        let resources = cached_resources(engine.store, subject.object()).await;
        record(engine, subject, resources.iter().map(|it| &**it));
    }
}
