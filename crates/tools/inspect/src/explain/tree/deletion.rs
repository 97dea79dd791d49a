//! What keeps an object that is to go.

use crossplane_admission::usage;
use crossplane_admission::usage::{Identity, Usage};
use crossplane_api::names::{annotations, finalizers, labels};
use crossplane_object::Unstructured;
use serde_json::Value;

use super::node::{Cause, Finding};
use crate::explain::Facts;

const USAGE_KINDS: [(&str, &str); 3] = [
    ("protection.crossplane.io/v1beta1", "Usage"),
    ("protection.crossplane.io/v1beta1", "ClusterUsage"),
    ("apiextensions.crossplane.io/v1beta1", "Usage"),
];

/// The Usages that protect it. They are a problem once somebody wants it gone.
pub(super) fn protection(facts: &Facts, object: &Value, is_leaving: bool) -> Option<Finding> {
    // Without the label, the API server does not ask.
    if object.label(labels::IN_USE) != Some("true") || object.is_deleting() {
        return None;
    }
    let identity = Identity::of(object);
    let lists = USAGE_KINDS.map(|(api_version, kind)| facts.list(api_version, kind, "", &[]));
    let usages: Vec<_> = (lists.iter().flatten().copied().flatten())
        .filter_map(|it| Some((Usage::read(it).ok()?, it.is_deleting())))
        .filter(|(usage, _)| usage.protects(object))
        .collect();
    let message = match usage::refusal(identity, usages.iter().map(|(usage, _)| usage)) {
        Some(refusal) => refusal.replacen(&identity.to_string(), "it", 1),
        None if lists.contains(&None) => {
            "it is in use, and is protected by a Usage that you cannot see".into()
        }
        None => return None,
    };
    let are_going = !usages.is_empty() && usages.iter().all(|(_, is_deleting)| *is_deleting);
    Some(match (is_leaving, are_going) {
        (true, true) => Cause::Waiting.because(message),
        (true, false) => Cause::InUse.because(message),
        _ if object.annotation(annotations::DELETION_ATTEMPT).is_some() => {
            Cause::Note.because(format!("a deletion has been refused: {message}"))
        }
        _ => Cause::Note.because(message),
    })
}

/// What each finalizer of an object that is being deleted waits for. With `has_remains`, some of
/// what it is made of may still exist.
pub(super) fn finalizers(object: &Value, has_remains: bool) -> Vec<Finding> {
    let user = || Usage::read(object).ok().filter(|it| it.outlasts_user)?.by;
    let describe = |finalizer: &str| {
        let (cause, awaited) = match finalizer {
            "foregroundDeletion" if has_remains => {
                (Cause::Waiting, "waits for what it is made of to go".into())
            }
            "foregroundDeletion" => (
                Cause::Finalizer,
                "waits for the objects that it owns to go".into(),
            ),
            finalizers::CLAIM if has_remains => (
                Cause::Waiting,
                "waits for its composite resource to go".into(),
            ),
            finalizers::USAGE if let Some(user) = user() => (
                Cause::Waiting,
                format!(
                    "waits for {} {} to go",
                    user.kind,
                    user.name.unwrap_or_default()
                ),
            ),
            finalizers::CLAIM
            | finalizers::COMPOSITE
            | finalizers::USAGE
            | finalizers::REVISION => (
                Cause::Finalizer,
                "is for Crossplane's leader to remove".into(),
            ),
            "finalizer.managedresource.crossplane.io" => (
                Cause::Finalizer,
                "stays until its provider has deleted the external resource".to_owned(),
            ),
            _ => (Cause::Finalizer, "has not been removed".into()),
        };
        cause.because(format!("the finalizer {finalizer} {awaited}"))
    };
    // A namespace has its own in its spec.
    let held = ["metadata", "spec"]
        .into_iter()
        .flat_map(|it| object.items(&[it, "finalizers"]));
    held.filter_map(Value::as_str).map(describe).collect()
}
