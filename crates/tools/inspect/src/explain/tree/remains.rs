//! The claims and XRs that an XRD's deletion waits for.

use crossplane_api::names::finalizers;
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::node::{Cause, Finding};
use crate::explain::facts::{Facts, XRD};

/// How many objects of each kind get a tree. Each tree takes reads of its own.
const FOLLOWED: usize = 10;

/// Each finalizer of an XRD, the field that names the kind which it waits for, and that kind in words.
const AWAITED: [(&str, &str, &str); 2] = [
    (finalizers::OFFERED, "claimNames", "claims"),
    (finalizers::DEFINED, "names", "composite resources"),
];

/// The objects of the kind that an XRD names in this field, if they can be seen.
fn objects<'a>(facts: &'a Facts, xrd: &Value, names: &str) -> Option<&'a [Value]> {
    let group = xrd.text(&["spec", "group"]).unwrap_or_default();
    let kind = xrd.text(&["spec", names, "kind"]).unwrap_or_default();
    match facts.kind(&format!("{group}/"), kind) {
        Some(known) => facts.list(&known.api_version, kind, "", &[]),
        None => Some(&[]),
    }
}

/// The first few claims and XRs of an XRD that is being deleted.
pub(super) fn of(facts: &Facts, object: &Value) -> Vec<Reference> {
    if object.kind() != XRD || !object.is_deleting() {
        return Vec::new();
    }
    let lists = AWAITED.map(|(_, names, _)| objects(facts, object, names).unwrap_or_default());
    let followed = lists.into_iter().flat_map(|it| it.iter().take(FOLLOWED));
    followed.map(Reference::to).collect()
}

/// What one of an XRD's finalizers waits for, unless nothing of its kind remains.
pub(crate) fn awaited_by(facts: &Facts, xrd: &Value, finalizer: &str) -> Option<Finding> {
    let (_, names, what) = AWAITED.into_iter().find(|it| it.0 == finalizer)?;
    let Some(remaining) = objects(facts, xrd, names) else {
        let message = format!("it waits for its {what} to go, which you cannot list");
        return Some(Cause::Waiting.because(message));
    };
    let titles = remaining.iter().map(|it| Reference::to(it).to_string());
    let titles: Vec<_> = titles.collect();
    (!titles.is_empty()).then(|| {
        let titles = enumerate(titles.iter().map(String::as_str).collect());
        Cause::Waiting.because(format!(
            "it waits for the {what} that remain to go: {titles}"
        ))
    })
}
