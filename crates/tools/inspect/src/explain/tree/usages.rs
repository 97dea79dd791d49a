//! The Usages that protect an object, and whether they keep it for good or only until its user has gone.

use crossplane_admission::usage::{self, Identity, Usage};
use crossplane_api::names::{annotations, labels};
use crossplane_composition::lifecycle::is_kept;
use crossplane_composition::state::{Operation, State};
use crossplane_engine::teardown::ORPHAN;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::node::{Cause, Finding};
use crate::explain::facts::{Facts, Lookup, Role, reference};

const USAGE_KINDS: [(&str, &str); 3] = [
    ("protection.crossplane.io/v1beta1", "Usage"),
    ("protection.crossplane.io/v1beta1", "ClusterUsage"),
    ("apiextensions.crossplane.io/v1beta1", "Usage"),
];

/// Owner references may form a circle.
const MOST_OWNERS: usize = 32;

/// What Usages mean for an object.
pub(super) struct Protection {
    pub finding: Finding,
    /// The users that are on their way out, and that the object's deletion waits for.
    pub users: Vec<Reference>,
}

impl From<Finding> for Protection {
    fn from(finding: Finding) -> Self {
        let users = Vec::new();
        Self { finding, users }
    }
}

/// Without the label, the API server does not ask whether the object may be deleted.
pub(super) fn is_in_use(object: &Value) -> bool {
    object.label(labels::IN_USE) == Some("true") && !object.is_deleting()
}

/// The Usages that protect an object. They are a problem once somebody wants it gone.
pub(super) fn protection(facts: &Facts, object: &Value, is_leaving: bool) -> Option<Protection> {
    if !is_in_use(object) {
        return None;
    }
    let lists = USAGE_KINDS.map(|(api_version, kind)| facts.list(api_version, kind, "", &[]));
    let usages: Vec<_> = (lists.iter().flatten().copied().flatten())
        .filter_map(|it| Some((Usage::read(it).ok()?, it)))
        .filter(|(usage, _)| usage.protects(object))
        .collect();
    let message = match refusal(object, &usages) {
        Some(message) => message,
        None if lists.contains(&None) => {
            "it is in use, and is protected by a Usage that you cannot see".into()
        }
        None => return None,
    };
    if !is_leaving {
        let message = match object.annotation(annotations::DELETION_ATTEMPT) {
            Some(_) => format!("a deletion has been refused: {message}"),
            None => message,
        };
        return Some(Cause::Note.because(message).into());
    }

    let (passing, lasting): (Vec<_>, Vec<_>) = usages
        .into_iter()
        .partition(|(usage, stored)| ends_by_itself(facts, usage, stored));
    let users: Vec<_> = passing.iter().filter_map(|(it, _)| user(it)).collect();
    let finding = match (lasting.as_slice(), passing.is_empty()) {
        ([], true) => Cause::InUse.because(message),
        ([], false) => Cause::Waiting.because(wait_for(&users)),
        (_, _) => Cause::InUse
            .because(refusal(object, &lasting).unwrap_or(message))
            .remedied(remedy(&lasting)),
    };
    Some(Protection { finding, users })
}

fn refusal(object: &Value, usages: &[(Usage, &Value)]) -> Option<String> {
    let identity = Identity::of(object);
    let refusal = usage::refusal(identity, usages.iter().map(|(usage, _)| usage))?;
    Some(refusal.replacen(&identity.to_string(), "it", 1))
}

fn wait_for(users: &[Reference]) -> String {
    match users {
        [] => "it waits for its Usage, which goes too".to_owned(),
        [user] => format!("it waits for {user}, which uses it, to go"),
        [user, others @ ..] => {
            format!(
                "it waits for {user} and {} more of its users to go",
                others.len()
            )
        }
    }
}

/// A Usage that has a user stands for an order, so its removal is never the remedy.
fn remedy(lasting: &[(Usage, &Value)]) -> String {
    match lasting.iter().find_map(|(it, _)| user(it)) {
        Some(user) => format!("Delete {user} first, if that is no longer needed"),
        None => "Delete the Usage, if its reason no longer holds".to_owned(),
    }
}

/// The object of a Usage's `spec.by`.
pub(super) fn user(usage: &Usage) -> Option<Reference> {
    let by = usage.by.as_ref()?;
    let namespace = by.namespace.as_deref().unwrap_or_default();
    let name = by.name.as_deref()?;
    Some(reference(&by.api_version, &by.kind, namespace, name))
}

/// Whether deletions that are under way take a Usage along, so that it only puts them in order.
fn ends_by_itself(facts: &Facts, usage: &Usage, stored: &Value) -> bool {
    let is_going = is_doomed(facts, stored);
    let Some(user) = user(usage) else {
        return is_going;
    };
    // A Usage is owned by its user, and is collected after that unless an XR has it too.
    let follows_user = is_going || stored.controller().is_none();
    match facts.get(&user) {
        Lookup::Absent => follows_user,
        Lookup::Found(user) if is_doomed(facts, user) => follows_user,
        Lookup::Found(_) => is_going && !usage.outlasts_user,
        Lookup::Hidden | Lookup::Failed(_) => is_going,
    }
}

/// Whether an object is being deleted, or will be as soon as nothing refuses that.
pub(super) fn is_doomed<'a>(facts: &'a Facts, mut object: &'a Value) -> bool {
    for _ in 0..MOST_OWNERS {
        if object.is_deleting() {
            return true;
        }
        let claim = &object["spec"]["claimRef"];
        let is_claimed = facts.role(object) == Role::Composite && claim.is_object();
        let controller = object.controller().filter(|_| !is_kept(object));
        let Some(link) = controller.or(is_claimed.then_some(claim)) else {
            return false;
        };
        let namespace = link.text(&["namespace"]).or(object.namespace());
        let owner = reference(
            link.api_version(),
            link.kind(),
            namespace.unwrap_or_default(),
            link.text(&["name"]).unwrap_or_default(),
        );
        // The garbage collector leaves an object alone if it cannot ask for its owner.
        let is_collected =
            controller.is_some() && facts.kind(&owner.api_version, &owner.kind).is_some();
        object = match facts.get(&owner) {
            Lookup::Found(owner) if controller.is_none() => owner,
            Lookup::Found(owner) if !object.is_controlled_by(owner) => return is_collected,
            Lookup::Found(owner) if owner.has_finalizer(ORPHAN) => return false,
            Lookup::Found(owner) if is_dropped_by(owner, object) => return true,
            Lookup::Found(owner) => owner,
            Lookup::Absent => return is_collected,
            Lookup::Hidden | Lookup::Failed(_) => return false,
        };
    }
    false
}

/// Whether an XR is deleting one of its resources, and needs no person for that.
fn is_dropped_by(xr: &Value, resource: &Value) -> bool {
    let resource = Reference::to(resource);
    State::of(&xr["status"]).pending_resources.iter().any(|it| {
        it.operation == Operation::Delete
            && it.resource.identity() == resource.identity()
            && it.held_by.is_none()
            && !it.deadlocked
    })
}
