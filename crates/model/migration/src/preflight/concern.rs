//! What one object relies on that only this core does. It is noted as the object is read, so that
//! a long list need not be kept.

use crossplane_api::apiextensions::composition::DeletionPolicy;
use crossplane_api::condition::{reasons, types};
use crossplane_api::names::annotations::{ALLOW_ADOPTION, ALLOW_REMOVAL, DEPENDS_ON, RENAMED_FROM};
use crossplane_composition::lifecycle::{is_kept, is_protected, names};
use crossplane_composition::state::State;
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use super::report::{Subject, listed};

/// What a move to upstream would take from an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Concern {
    Held,
    Ordered,
    Protected,
    Kept,
    Policy,
    /// An annotation has no effect there, and nothing is lost by that alone.
    Ignored,
}

/// What the annotations of any object say.
pub(super) fn of_marks(object: &Value) -> Vec<(Concern, Subject)> {
    let subject = || Subject::of(object);
    let mut all = Vec::new();
    all.extend(is_protected(object).then(|| (Concern::Protected, subject())));
    all.extend(is_kept(object).then(|| (Concern::Kept, subject())));
    if let Some(others) = object
        .annotation(DEPENDS_ON)
        .and_then(|it| listed(names(it)))
    {
        all.push((
            Concern::Ordered,
            subject().with(format!("depends on {others}")),
        ));
    }
    let ignored = [ALLOW_ADOPTION, ALLOW_REMOVAL, RENAMED_FROM].into_iter();
    let ignored = listed(ignored.filter(|it| object.annotation(it).is_some()));
    all.extend(ignored.map(|it| (Concern::Ignored, subject().with(it))));
    all
}

/// What core has stored on a composite resource or a claim, which has these `resourceRefs`.
pub(super) fn of_state<'a>(
    instance: &Value,
    mut references: impl Iterator<Item = &'a Value>,
) -> Vec<(Concern, Subject)> {
    let state = State::of(&instance["status"]);
    let about = |concern, detail: String| (concern, Subject::of(instance).with(detail));
    let mut all = Vec::from_iter(hold(instance, &state).map(|it| about(Concern::Held, it)));

    let mut pending = state.pending_resources.iter();
    if references.any(|it| !it.items(&["dependsOn"]).is_empty())
        || pending.any(|it| !it.depends_on.is_empty())
    {
        all.push(about(
            Concern::Ordered,
            "its resources have an order".into(),
        ));
    }
    let policy = state
        .deletion_policy
        .filter(|it| *it != DeletionPolicy::Background);
    all.extend(policy.map(|it| about(Concern::Policy, format!("{it:?}"))));
    let protected = state.protected_resources.iter();
    all.extend(protected.map(|it| (Concern::Protected, Subject::at(it))));
    all
}

/// Which deletions are held, or may be in a moment.
fn hold(xr: &Value, state: &State) -> Option<String> {
    let pending = state.pending_resources.iter();
    let held = pending.filter(|it| it.needs_a_person());
    let brake = &state.removals;
    let synced = status::find(&xr["status"], types::SYNCED);
    if let Some(names) = listed(held.map(|it| &it.resource_name)) {
        Some(names)
    } else if brake.affected.is_some() || brake.held.is_some() {
        listed(&brake.unrequested)
    } else {
        // An XRD that declares `status.crossplane` itself leaves only the condition.
        synced
            .map(|it| it.reason)
            .filter(|it| it == reasons::DELETION_HELD)
    }
}
