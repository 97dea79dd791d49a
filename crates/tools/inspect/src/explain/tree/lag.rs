//! Why an object's present spec has yet to take effect, whatever its readiness says.

use crossplane_engine::{Error, select};
use crossplane_object::{Unstructured, generation};
use futures::FutureExt;
use serde_json::Value;

use super::choice::{Choice, RevisionRule};
use super::health;
use crate::explain::facts::{EXTENSIONS, Facts, Role, reference};
use crate::explain::reader::FactsReader;

/// What an object's status says.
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
        RevisionRule::Pinned | RevisionRule::Staged => return None,
        RevisionRule::Behind => return Some(format!("it has yet to take up an edit of {name}")),
        _ => {}
    }
    // A Composition that is being deleted brings no further edit.
    let all = facts.list(EXTENSIONS, "Composition", "", &[])?;
    all.iter()
        .find(|it| it.name() == name && !it.is_deleting())?;
    match select::check_settled(&FactsReader(facts), name).now_or_never()? {
        Err(Error::Selection(unsettled)) => Some(unsettled.to_string()),
        _ => None,
    }
}
