//! Why an object's present spec has yet to take effect, whatever its readiness says.

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection;
use crossplane_composition::selection::{Candidate, Error};
use crossplane_object::{Unstructured, generation};
use serde::Deserialize;
use serde_json::Value;

use super::{Choice, RevisionRule, choice, health};
use crate::explain::facts::{EXTENSIONS, Facts, Role, reference};

/// What its status says.
pub(super) fn by_status(facts: &Facts, object: &Value, is_ready: bool) -> Option<String> {
    let present = object.generation()?;
    if facts.role(object) == Role::Other && !health::is_crossplanes(object) {
        let why = || format!("its controller has yet to carry out generation {present} of it");
        return generation::is_behind(object).then(why);
    }
    let judged = (health::decisive(object).into_iter())
        .filter_map(|it| health::condition(object, it)?.observed_generation)
        .find(|it| generation::is_outdated(Some(*it), object));
    if let Some(judged) = judged {
        return Some(format!(
            "its readiness was judged at generation {judged}, and its spec is at {present}"
        ));
    }
    let is_pending = is_ready && generation::is_pending(&object["status"], object);
    (is_pending && !has_users_field(facts, object))
        .then(|| format!("status.observedGeneration has yet to reach its generation, {present}"))
}

/// An XRD may declare `status.observedGeneration` itself, and mean anything by it.
fn has_users_field(facts: &Facts, object: &Value) -> bool {
    let known = facts.kind(object.api_version(), object.kind());
    known.is_some_and(|known| {
        let (api_version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let crd = || facts.get(&reference(api_version, kind, "", &known.full_name));
        known.role() != Role::Other && crd().found().is_some_and(|it| !generation::is_kept_in(it))
    })
}

/// An edit of its Composition that has not reached an XR, which therefore cannot tell of it.
pub(super) fn by_composition(facts: &Facts, chosen: &Choice) -> Option<String> {
    let name = chosen.composition.as_deref()?;
    match chosen.revision_rule? {
        RevisionRule::Pinned => return None,
        RevisionRule::Behind => return Some(format!("it has yet to take up an edit of {name}")),
        _ => {}
    }
    let all = facts.list(EXTENSIONS, "Composition", "", &[])?;
    let composition = all.iter().find(|it| it.name() == name)?;
    let hashes = Hashes::of(&Composition::deserialize(composition).ok()?);
    let own = Candidate::deserialize(composition).ok()?;
    let is_settled = selection::is_settled(&own, &hashes, &choice::revisions(facts, name)?);
    (!is_settled).then(|| Error::Unsettled(name.to_owned()).to_string())
}
