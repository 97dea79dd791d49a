//! The fields that choose a Composition and its revision. Both a claim and its XR write them.

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, UpdatePolicy,
};
use crossplane_api::names::field_managers::{CLAIM, CROSSPLANE};
use crossplane_object::{Unstructured, managers};
use serde::Deserialize;
use serde_json::{Value, json};

use super::composite_name;

type Path = &'static [&'static str];

pub(super) const COMPOSITION_REF: Path = &["spec", "compositionRef"];
const COMPOSITION_SELECTOR: Path = &["spec", "compositionSelector"];
pub(super) const REVISION_REF: Path = &["spec", "compositionRevisionRef"];
pub(super) const REVISION_SELECTOR: Path = &["spec", "compositionRevisionSelector"];

/// What becomes of those fields in the XR.
#[derive(Debug, Default)]
pub(super) struct Choices {
    /// The XR's to decide, so the claim's are not passed on.
    pub left_out: Vec<Path>,
    /// To be removed from the XR, although it has written them too.
    pub withdrawn: Vec<Path>,
}

/// Copies to a claim what its XR has chosen, unless the claim's author has just removed it.
pub(super) fn settle(claim: &mut Value, definition: &Definition, live: Option<&Value>) -> Choices {
    let xr = live.unwrap_or(&Value::Null);
    let is_enforced = definition.enforced_composition_ref.is_some();
    let policy_of =
        |object: &Value| UpdatePolicy::deserialize(&object["spec"]["compositionUpdatePolicy"]).ok();
    let default_policy = (definition.default_composition_update_policy).filter(|_| live.is_none());
    let policy = policy_of(claim).or(policy_of(xr)).or(default_policy);
    let was_removed =
        |claim: &Value, path| claim.at(path).is_null() && managers::has(xr, CLAIM, path);
    let mut choices = Choices::default();

    if was_removed(claim, REVISION_SELECTOR) {
        match &definition.default_composition_revision_selector {
            Some(default) => {
                let labels = default.match_labels.clone().unwrap_or_default();
                claim.put(REVISION_SELECTOR, json!({ "matchLabels": labels }));
            }
            None => choices.withdrawn.push(REVISION_SELECTOR),
        }
    }
    // Another Composition can delete resources. So the claim must say what to choose, and must not
    // have been replaced by a manifest that lacks all that was copied to it.
    let chooses_again = !is_enforced
        && was_removed(claim, COMPOSITION_REF)
        && !claim.at(COMPOSITION_SELECTOR).is_null()
        && composite_name(claim).is_some();
    if chooses_again {
        choices.withdrawn.push(COMPOSITION_REF);
    }
    let names_another = !is_enforced
        && !claim.at(COMPOSITION_REF).is_null()
        && managers::has(xr, CLAIM, COMPOSITION_REF)
        && claim.at(COMPOSITION_REF) != xr.at(COMPOSITION_REF);
    // The revision is of the old Composition. One that the claim's author has pinned is theirs to change.
    let is_copy = claim.at(REVISION_REF) == xr.at(REVISION_REF)
        && managers::has_alone(claim, CROSSPLANE, REVISION_REF);
    if (chooses_again || names_another)
        && policy == Some(UpdatePolicy::Manual)
        && (is_copy || claim.at(REVISION_REF).is_null())
    {
        claim.unset(REVISION_REF);
        choices.withdrawn.push(REVISION_REF);
    }

    for (path, composite_decides) in [
        (
            COMPOSITION_REF,
            is_enforced || claim.at(COMPOSITION_REF).is_null(),
        ),
        (REVISION_SELECTOR, claim.at(REVISION_SELECTOR).is_null()),
        (REVISION_REF, policy == Some(UpdatePolicy::Automatic)),
    ] {
        if composite_decides && !xr.at(path).is_null() && !choices.withdrawn.contains(&path) {
            claim.copy_from(xr, path);
        }
    }
    choices
        .left_out
        .extend(is_enforced.then_some(COMPOSITION_REF));
    (choices.left_out).extend((policy != Some(UpdatePolicy::Manual)).then_some(REVISION_REF));
    choices
}
